// Valid configs: keys, defaults, overrides and equivalent spellings.
#include "tests/config/sample.hpp"
#include "tests/support/scratch.hpp"

namespace mdmini::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::ThrowsMessage;

void expect_every_key(const Config& c) {
  EXPECT_EQ(c.system.lattice->kind, LatticeKind::Bcc);
  EXPECT_EQ(c.system.lattice->cells, (Vec3i{3, 4, 5}));
  EXPECT_EQ(c.system.lattice->density, 1.2);
  EXPECT_EQ(c.system.lattice->box_scale, (Vec3d{1, 1.5, 2}));
  EXPECT_EQ(c.system.temperature, 0.7);
  EXPECT_EQ(c.system.seed, ~std::uint64_t{0});
  EXPECT_THAT(c.system.fractions, ElementsAre(Pair("A", 0.8), Pair("B", 0.2)));
  EXPECT_THAT(c.system.masses, ElementsAre(Pair("A", 1.5), Pair("B", 2.5)));
  EXPECT_EQ(c.pair.mode, PairMode::Xplor);
  ASSERT_EQ(c.pair.params.size(), 3);
  const auto& [types, mixed] = c.pair.params[1];
  EXPECT_THAT(types, ElementsAre("A", "B"));
  EXPECT_EQ(std::tie(mixed.epsilon, mixed.sigma, mixed.r_cut, mixed.r_on),
            std::tuple(1.1, 0.9, 2.5, 1.5));
  EXPECT_EQ(c.pair.params[0].params.r_on, 2.0);
  EXPECT_FALSE(c.pair.params[2].params.interacts());
  const PoreConfig& pore = *c.field->pore;
  EXPECT_EQ(std::tie(pore.shape, pore.axis, pore.width, pore.epsilon, pore.sigma, *pore.spacing),
            std::tuple(FieldShape::Cylinder, 1, 6.5, 2.0, 0.8, 0.1));
  EXPECT_THAT(c.field->strength, ElementsAre(Pair("B", -0.5)));
  EXPECT_EQ(c.field->exclude_above, 3.0);
  EXPECT_EQ(c.field->filter, FieldFilter::Hardware);
  EXPECT_EQ(std::tie(c.integrate.dt, c.integrate.steps, *c.integrate.max_seconds),
            std::tuple(0.002, 5000, 90.5));
  const ThermostatConfig& thermostat = *c.integrate.thermostat;
  EXPECT_EQ(std::tie(thermostat.kind, thermostat.kT, thermostat.tau),
            std::tuple(ThermostatKind::Mttk, 1.2, 0.5));
  EXPECT_EQ(std::tie(c.compute.precision, c.compute.kernels, *c.compute.skin, *c.compute.threads),
            std::tuple(Precision::Single, KernelSet::Atomic, 0.3, 3));
  const LaunchConfig& launch = c.compute.launch;
  EXPECT_EQ(launch.tiles, (Vec3i{2, 3, 4}));
  EXPECT_EQ(std::tie(*launch.block, *launch.threads_per_atom, *launch.batch),
            std::tuple(256, 4, 12));
  EXPECT_EQ(launch.pair_check, false);
  EXPECT_EQ(c.output.thermo_every, 10);
  const TrajectoryConfig& frames = *c.output.trajectory;
  EXPECT_EQ(std::tie(frames.every, frames.format, frames.velocity, frames.force),
            std::tuple(20, TrajectoryFormat::Gsd, false, true));
  EXPECT_EQ(c.output.checkpoint->every, 30);
}

TEST(Config, ReadsEveryKey) { expect_every_key(parse_sample(kEveryKey)); }

TEST(Config, ResolvedFormKeepsEveryKey) {
  expect_every_key(parse_sample(dump_resolved_config(parse_sample(kEveryKey))));
}

TEST(Config, HasTheDocumentedDefaults) {
  const Config c =
      parse_sample(kMelt, {"field={shape: slit, width: 5, sigma: 2}", "output.trajectory.every=5",
                           "integrate.thermostat={kind: langevin, kT: 1}"});
  EXPECT_EQ(c.system.seed, 1);
  EXPECT_EQ(c.system.lattice->cells, (Vec3i{20, 20, 20}));
  EXPECT_EQ(c.pair.mode, PairMode::None);
  EXPECT_FALSE(c.pair.tail_correction);
  EXPECT_EQ(c.field->pore->axis, 2);
  EXPECT_EQ(c.field->pore->spacing, 0.125);
  EXPECT_EQ(c.field->exclude_above, 0.0);
  EXPECT_EQ(c.integrate.thermostat->gamma, 1);
  EXPECT_EQ(c.compute.precision, Precision::Fixed);
  EXPECT_FALSE(c.compute.kernels);
  EXPECT_FALSE(c.compute.skin || c.compute.threads || c.output.checkpoint->every);
  EXPECT_EQ(c.output.checkpoint->seconds, 600);
  EXPECT_EQ(c.output.thermo_every, 100);
  EXPECT_TRUE(c.output.trajectory->velocity && !c.output.trajectory->force);
}

TEST(Config, CheckpointIsABooleanOrAMap) {
  const std::string disabled = dump_resolved_config(parse_sample(kMelt, {"output.checkpoint=no"}));
  EXPECT_THAT(disabled, HasSubstr("\"checkpoint\": false"));
  EXPECT_FALSE(parse_sample(disabled).output.checkpoint);
  EXPECT_EQ(parse_sample(kMelt, {"output.checkpoint=true"}).output.checkpoint->seconds, 600);
}

TEST(Config, RecordsSourceLocations) {
  const Config c = parse_sample(kEveryKey, {"integrate.dt=0.001"});
  EXPECT_EQ(c.source_locations.at("pair.params.2.r_cut"), "my.yaml:17");
  EXPECT_EQ(c.source_locations.at("pair.params.1.r_cut"), "my.yaml:12");
  EXPECT_EQ(c.source_locations.at("system.masses.B"), "my.yaml:6");
  EXPECT_EQ(c.source_locations.at("integrate.dt"), "--set");
}

TEST(Config, PathsAreRelativeToWhereTheyAreWritten) {
  const std::string text = replace_all(kMelt, "lattice: {kind: fcc, cells: 20, density: 0.8442}",
                                       "file: état 1.gsd\n  frame: -2");
  EXPECT_EQ(parse_sample(text).system.file, "/data/état 1.gsd");
  EXPECT_EQ(parse_sample(text).system.frame, -2);
  EXPECT_EQ(parse_sample(text, {"system.file=a/b.gsd"}).system.file, "a/b.gsd");
  EXPECT_EQ(parse_sample(text + "field: {file: /pore.h5}").field->file, "/pore.h5");
}

TEST(Config, EquivalentSpellingsResolveEqually) {
  const std::string expected = dump_resolved_config(parse_sample(kMelt));
  std::string utf16 = "\xFF\xFE";
  for (const char c : replace_all(kMelt, "\n", "\r\n")) utf16 += {c, '\0'};
  for (const std::string& text : {
           replace_all(kMelt, "\n", "\r\n"),
           "\xEF\xBB\xBF" + kMelt,
           replace_all(kMelt, "\n", "\r"),
           utf16,
           replace_all(kMelt, "\n", "  # déjà vu: [\n\n"),
           replace_all(kMelt, "\n", " \t\n"),
           replace_all(kMelt, ": ", ":\t"),
           replace_all(kMelt, "pair:\n", "\t\n\t# a note\npair:\n"),
           kMelt.substr(0, kMelt.size() - 1),
           "%YAML 1.2\n---\n" + kMelt + "...\n",
           "---\n# nothing\n---\n" + kMelt + "---\n",
           kMelt + "compute:\n  # skin: 0.3\noutput:\n",
           kMelt + "compute: {skin: Auto, threads: auto, launch: {tiles: auto, block: auto}}\n",
           replace_all(kMelt, "1000", "1e3"),
           replace_all(kMelt, "1000", "1_000"),
           replace_all(kMelt, "1000", "1000.0"),
           replace_all(kMelt, "1000", "+1.0E+03"),
           replace_all(kMelt, "1000", "\"1000\""),
           replace_all(kMelt, "20", "020"),
           replace_all(kMelt, "0.005", "5e-3"),
           replace_all(kMelt, "0.005", "!!float .005"),
           replace_all(kMelt, "fcc", "FCC"),
           replace_all(kMelt, "pair:\n", "pair:\n  tail_correction: No\n"),
       }) {
    ASSERT_EQ(get_parse_error(text), "accepted") << text;
    EXPECT_EQ(dump_resolved_config(parse_sample(text)), expected) << text;
  }
}

TEST(Config, TypeNamesStayAsTyped) {
  for (const std::string name : {"1", "01", "N", "No", "on", "1e3", "Cα"}) {
    const Config c = parse_sample(replace_all(kMelt, "A", name), {"system.masses." + name + "=2"});
    EXPECT_THAT(c.pair.params[0].types, ElementsAre(name, name));
    EXPECT_THAT(c.system.masses, ElementsAre(Pair(name, 2.0)));
  }
}

TEST(Config, RoundedFractionsAreScaledToOne) {
  for (const std::string third : {"0.33", "0.333", "0.3333333333"}) {
    const Config c =
        parse_sample(kMelt, {replace_all("system.fractions={A: x, B: x, C: x}", "x", third)});
    EXPECT_DOUBLE_EQ(c.system.fractions.at("C"), 1.0 / 3);
  }
}

TEST(Config, EarlierMergedMapsWin) {
  const Config c =
      parse_sample(replace_all(kMelt, "r_cut: 2.5", "<<: [{r_cut: 3, sigma: 7}, {r_cut: 4}]"));
  EXPECT_EQ(c.pair.params[0].params.r_cut, 3);
  EXPECT_EQ(c.pair.params[0].params.sigma, 1);
}

TEST(Override, SetsCreatesAppendsAndRemoves) {
  const Config c =
      parse_sample(kEveryKey, {"system.lattice.cells.1=9", "field=null", "pair.params.0=null",
                               "pair.params.2={types: [C, C], epsilon: 1, sigma: 1, r_cut: 3}",
                               "system.masses.A=null", "output=null", "output.checkpoint.every=1",
                               "output.checkpoint.every=7", "compute.launch=auto"});
  EXPECT_EQ(c.system.lattice->cells, (Vec3i{3, 9, 5}));
  EXPECT_FALSE(c.field || c.output.trajectory || c.compute.launch.block);
  ASSERT_EQ(c.pair.params.size(), 3);
  EXPECT_EQ(c.pair.params[0].types[1], "B");
  EXPECT_EQ(c.pair.params[2].types[1], "C");
  EXPECT_THAT(c.system.masses, ElementsAre(Pair("B", 2.5)));
  EXPECT_EQ(c.output.checkpoint->every, 7);
}

TEST(Override, RemovingAnAbsentKeyChangesNothing) {
  EXPECT_EQ(
      dump_resolved_config(parse_sample(kMelt, {"integrate.thermostat=null", "field.axis=null"})),
      dump_resolved_config(parse_sample(kMelt)));
}

TEST(Override, DoesNotWriteThroughAnAlias) {
  const Config c = parse_sample(kMelt + "output: {thermo: &often {every: 5}, checkpoint: *often}",
                                {"output.thermo.every=1"});
  EXPECT_EQ(c.output.thermo_every, 1);
  EXPECT_EQ(c.output.checkpoint->every, 5);
  EXPECT_EQ(parse_sample(kEveryKey, {"pair.params.0.r_cut=3"}).pair.params[1].params.r_cut, 2.5);
}

TEST(Load, EachBuiltInConfigIsValidAndLogged) {
  ASSERT_EQ(get_builtin_configs().count("lj.yaml"), 1);
  for (const auto& [name, text] : get_builtin_configs()) {
    std::string log_line;
    load_config(std::string(name), {}, [&](const std::string& line) { log_line = line; });
    EXPECT_THAT(log_line, HasSubstr("built-in " + std::string(name)));
  }
}

TEST(Load, ReadsAFileOrReportsTheCause) {
  TemporaryDirectory directory;
  const auto load = [](const std::string& file) {
    return load_config(file, {}, [](const std::string& line) { FAIL() << line; });
  };
  EXPECT_EQ(load(directory.write("lj.yaml", kMelt + "field: {file: f.h5}")).field->file,
            directory / "f.h5");
  EXPECT_THAT([&] { load(directory / "gone/lj.yaml"); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("no such file"), HasSubstr(" lj.yaml"))));
  EXPECT_THAT([&] { load(directory.path()); },
              ThrowsMessage<InputError>(HasSubstr("Is a directory")));
  EXPECT_THAT([&] { load("/dev/zero"); }, ThrowsMessage<InputError>(HasSubstr("8 MiB")));
}

}  // namespace
}  // namespace mdmini::testing
