// The keys of protocols, ramps, the barostat and random starts.
#include "tests/config/sample.hpp"

namespace mdmini::testing {
namespace {

const std::string kProtocol = R"(system: {random: {count: 100, density: 0.5}}
pair:
  r_cut: 2.5
  params:
    - {types: [A, A], epsilon: 1, sigma: 1}
    - {types: [A, B], epsilon: 1, sigma: 1, r_cut: 2}
integrate: {dt: 0.005}
output: {thermo: {every: 7}, trajectory: {every: 50, format: gsd}}
protocol:
  - minimize: {force_tolerance: 0.5}
  - name: cool
    steps: 30
    thermostat: {kind: bussi, kT: [2, 0.5]}
    barostat: {pressure: [-1, 3], tau: 2, compressibility: 0.1, every: 4}
    output: {trajectory: {spacing: log2}}
  - {steps: 5, output: {thermo: {every: 1}, trajectory: false}}
)";

TEST(ProtocolConfig, ReadsEachKeyAlsoFromTheResolvedForm) {
  const Config parsed = parse_sample(kProtocol);
  for (const Config& config : {parsed, parse_sample(dump_resolved_config(parsed))}) {
    EXPECT_EQ(config.system.random->count, 100);
    EXPECT_EQ(config.pair.params.at(0).params.r_cut, 2.5);
    EXPECT_EQ(config.pair.params.at(1).params.r_cut, 2);
    ASSERT_EQ(config.protocol.size(), 3);
    EXPECT_EQ(config.protocol[0].minimize->force_tolerance, 0.5);
    EXPECT_EQ(config.get_max_steps(), 10'035);
    const Segment& cool = config.protocol[1];
    EXPECT_EQ(cool.name, "cool");
    EXPECT_EQ(cool.thermostat->kT, 2);
    EXPECT_EQ(cool.thermostat->last_kT, 0.5);
    EXPECT_EQ(cool.barostat->pressure, -1);
    EXPECT_EQ(cool.barostat->last_pressure, 3);
    EXPECT_EQ(cool.barostat->compressibility, 0.1);
    EXPECT_EQ(cool.barostat->every, 4);
    EXPECT_EQ(cool.output.thermo_every, 7);
    EXPECT_EQ(cool.output.trajectory->every, 50);
    EXPECT_EQ(cool.output.trajectory->format, TrajectoryFormat::Gsd);
    EXPECT_EQ(cool.output.trajectory->spacing, TrajectorySpacing::Log2);
    const Segment& last = config.protocol[2];
    EXPECT_EQ(last.name, "run2");
    EXPECT_FALSE(last.thermostat || last.barostat || last.output.trajectory);
    EXPECT_EQ(last.output.thermo_every, 1);
  }
}

TEST(ProtocolConfig, NamesTheKeyAndCauseOfEachError) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"protocol=[]", "protocol: needs at least one segment"},
      {"protocol.2.steps=null", "my.yaml:16: protocol.2: needs steps or minimize"},
      {"protocol.0.steps=3", "give steps or minimize, not both (--set protocol.0.steps=null"},
      {"protocol.0.thermostat={kind: bussi, kT: 1}", "does not belong to a minimization"},
      {"protocol.0.minimize={max_steps: 5}", "protocol.0.minimize.force_tolerance: is missing"},
      {"protocol.0.minimize.force_tolerance=0", "expected a number above 0"},
      {"protocol.0.minimize.max_steps=0", "max_steps: expected an integer from 1"},
      {"protocol.0.minimize.ftol=1", "use \"force_tolerance\""},
      {"integrate.steps=5", "integrate.steps: with a protocol, each segment states its own"},
      {"integrate.barostat={pressure: 1, tau: 1}", "each segment states its own"},
      {"protocol.1.thermostat.kT=[1, 2, 3]", "kT: expected a number, or [first, last]"},
      {"protocol.1.thermostat.kT=[1, 0]", "kT.1: expected a number above 0"},
      {"protocol.1.barostat.pressure=[1]", "pressure: expected a number, or [first, last]"},
      {"protocol.1.barostat.tau=null", "protocol.1.barostat.tau: is missing"},
      {"protocol.1.barostat.compressibility=0", "expected a number above 0"},
      {"protocol.1.barostat.every=81", "tau: must be at least 5 times the time between rescalings"},
      {"protocol.1.thermostat=null", "my.yaml:14: protocol.1.barostat: needs a thermostat"},
      {"field={shape: slit, width: 3}", "protocol.1.barostat: cannot be combined with a field"},
      {"protocol.1.output.checkpoint=false", "only the top-level output switches checkpoints"},
      {"protocol.1.output.trajectory.format=h5md", "need the same format and fields"},
      {"output.trajectory=null", "protocol.1.output.trajectory.every: is missing"},
      {"output.trajectory=true", "expected a map of its settings, or false"},
      {"output.trajectory.spacing=log", "the nearest is \"log2\""},
      {"system.random.count=0", "system.random.count: expected an integer from 1"},
      {"system.random.density=null", "system.random.density: is missing"},
      {"system.file=a.gsd", "give random or file, not both"},
      {"system.density=1", "system.density: applies only to system.file"},
      {"pair.r_cut=null", "my.yaml:5: pair.params.0.r_cut: is missing"},
      {"pair.r_cut=-1", "pair.r_cut: expected a number of at least 0"},
  };
  for (const auto& [override, message] : cases)
    EXPECT_THAT(get_parse_error(kProtocol, {override}), ::testing::HasSubstr(message));
  EXPECT_THAT(get_parse_error(kProtocol, {"pair.mode=force_shift", "pair.tail_correction=true"}),
              ::testing::HasSubstr("only to pair.mode none"));
  EXPECT_THAT(get_parse_error(kProtocol, {"protocol.2.steps=1000000000000000"}),
              ::testing::HasSubstr("protocol.2: makes more than"));
}

}  // namespace
}  // namespace mdmini::testing
