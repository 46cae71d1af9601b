// Lattices, types, velocities, and what `prepare` refuses.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/engine/simulation.hpp"
#include "tests/support/scratch.hpp"
#include "util/host.hpp"
#include "validate/oracle/oracle.hpp"

namespace mdmini::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Lattice, HasTheDensityAndTheNearestNeighborsOfItsKind) {
  struct Case {
    const char* kind;
    std::size_t per_cell;
    int nearest;
    double distance;  // in cells
  };
  for (const Case c :
       {Case{"sc", 1, 6, 1}, {"bcc", 2, 8, std::sqrt(0.75)}, {"fcc", 4, 12, std::sqrt(0.5)}}) {
    TestSimulation simulation(
        Target::Cpu,
        melt({fmt::format("system.lattice={{kind: {}, cells: [5,6,7], density: 0.5}}", c.kind)}));
    const Box& box = simulation.get_start().system.composition.box;
    const std::vector<Vec3d> sites = simulation.capture_frame().position;
    ASSERT_EQ(sites.size(), 210 * c.per_cell);
    EXPECT_NEAR(double(sites.size()) / box.length.product(), 0.5, 1e-15);
    for (const Vec3d& site : sites) {
      EXPECT_EQ(c.nearest, std::count_if(sites.begin(), sites.end(), [&](Vec3d other) {
                  const double r =
                      std::sqrt(validate::squared(validate::separation(box, site, other)));
                  return std::abs(r - c.distance * box.length.x / 5) < 1e-7;
                }));
    }
  }
}

TEST(Mixture, HasItsFractionsNoMomentumAndEqualTemperatures) {
  TestSimulation simulation(
      Target::Cpu,
      builtin("kob-andersen.yaml", {"system.masses={A: 1, B: 9}", "compute.precision=double"}));
  const std::vector<std::uint8_t>& type = simulation.get_start().system.composition.type;
  EXPECT_EQ(std::count(type.begin(), type.end(), 1), 800);
  EXPECT_NEAR(double(std::count(type.begin(), type.begin() + 2000, 1)), 400, 4 * std::sqrt(160.0));
  const std::vector<Vec3d> velocity = simulation.capture_frame().velocity;
  Vec3d momentum{};
  double heavy = 0;
  for (std::size_t i = 0; i < type.size(); ++i) {
    momentum = momentum + velocity[i] * (type[i] == 1 ? 9.0 : 1.0);
    if (type[i] == 1) heavy += 9 * validate::squared(velocity[i]) / 2400;
  }
  EXPECT_LT(validate::squared(momentum), 1e-20);
  EXPECT_NEAR(simulation.measure().temperature, 2, 1e-12);
  EXPECT_NEAR(heavy, 2, 4 * 2 * std::sqrt(2.0 / 2400));
}

TEST(Mixture, AMissingPairIsNamedAndAnEmptyTypeNeedsNone) {
  EXPECT_THAT([] { TestSimulation(Target::Cpu, melt({"system.fractions={A: 0.5, B: 0.5}"})); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("lj.yaml:"), HasSubstr("[A, B]"))));
  const Settings small{"system.lattice.cells=4"};
  EXPECT_EQ(TestSimulation(Target::Cpu, melt(small + Settings{"system.fractions={A: 1, B: 0}"}))
                .run_to(20)
                .compute_hash(),
            TestSimulation(Target::Cpu, melt(small)).run_to(20).compute_hash());
}

TEST(Prepare, RefusesNamesAndSizesThatCannotBe) {
  const auto refused = [](const Settings& settings) {
    return [=] { TestSimulation(Target::Cpu, melt(settings)); };
  };
  EXPECT_THAT(refused({"system.masses={a: 2}"}), ThrowsMessage<InputError>(HasSubstr("no type a")));
  EXPECT_THAT(refused({"field={shape: slit, axis: z, width: 99}"}),
              ThrowsMessage<InputError>(HasSubstr("field.width")));
  EXPECT_THAT(refused({"system.lattice.cells=100000"}),
              ThrowsMessage<MachineError>(HasSubstr("GB of memory")));
}

TEST(Prepare, SaysWhatItDoesNotUse) {
  const Settings small{"system.lattice.cells=4"};
  EXPECT_THAT(
      [&] {
        TestSimulation(Target::Cpu,
                       builtin("kob-andersen.yaml",
                               small + Settings{"system.fractions={A: 0.999, B: 0.001}"}));
      },
      ThrowsMessage<InputError>(HasSubstr("system.fractions.B: 0.001 of 256 particles rounds")));
  EXPECT_THAT(
      TestSimulation(
          Target::Cpu,
          melt(small + Settings{"pair.params.1={types: [A, C], epsilon: 1, sigma: 1, r_cut: 2}"}))
          .notes,
      ElementsAre(HasSubstr("names the type C, of which the system has no particles")));
  const auto get_notes = [](Vec3d velocity) {
    return TestSimulation(Target::Cpu, make_melt_config_from_file({"system.temperature=1"}),
                          make_input_files({{}, {6, 6, 6}}, {{1, 1, 1}}, {velocity}))
        .notes;
  };
  EXPECT_THAT(get_notes({1, 0, 0}), ElementsAre(HasSubstr("replaces the file's velocities")));
  EXPECT_THAT(get_notes({}), ElementsAre());
}

TEST(MemoryLimit, IsTheLowestOfEitherCgroupVersion) {
  TemporaryDirectory root;
  const auto write = [&](const std::filesystem::path& file, const std::string& text) {
    std::filesystem::create_directories(root.path() / file.parent_path());
    root.write(file, text);
  };
  write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/slurm/job:7/step\n0::/user/session\n");
  EXPECT_EQ(read_cgroup_memory_limit(root.path()), UINT64_MAX);
  write("sys/fs/cgroup/user/session/memory.max", "max\n");
  write("sys/fs/cgroup/user/memory.max", "3000\n");
  EXPECT_EQ(read_cgroup_memory_limit(root.path()), 3000);
  write("sys/fs/cgroup/memory/slurm/job:7/step/memory.limit_in_bytes", "9223372036854771712\n");
  write("sys/fs/cgroup/memory/slurm/job:7/memory.limit_in_bytes", "2000\n");
  EXPECT_EQ(read_cgroup_memory_limit(root.path()), 2000);
}

TEST(Thermostat, HeatsAStartAtRest) {
  for (const char* thermostat : {"{kind: bussi, kT: 1, tau: 0.1}", "{kind: mttk, kT: 1, tau: 0.1}",
                                 "{kind: langevin, kT: 1, gamma: 5}"}) {
    TestSimulation simulation(
        Target::Cpu, melt({"system.lattice.cells=5", "system.temperature=null", "pair.mode=shift",
                           fmt::format("integrate.thermostat={}", thermostat)}));
    const double conserved = simulation.measure().conserved;
    const Thermo end = simulation.run_to(1000).measure();
    EXPECT_NEAR(end.temperature, 1, 0.25) << thermostat;
    EXPECT_NEAR(end.conserved, conserved, 0.01 * end.kinetic_energy) << thermostat;
  }
}

}  // namespace
}  // namespace mdmini::testing
