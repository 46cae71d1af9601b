// The parts of `matrix` and `doctor` that start no program.
#include "perf/matrix/matrix.hpp"

#include <gmock/gmock.h>

#include <random>

#include "cuda/device/diagnosis.hpp"
#include "perf/doctor/doctor.hpp"
#include "tests/support/scratch.hpp"

namespace mdmini::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

MatrixConfig load(const std::string& text) {
  return load_matrix(TemporaryDirectory().write("m.yaml", text));
}

TEST(MatrixFile, AGroupGivesEveryCombinationAndACellComesOnce) {
  const MatrixConfig matrix = load(R"(
flag_sets: {cap: [-maxrregcount=32, --ftz=true]}
cells:
  - {toolkits: [12.0, 12.10], targets: sm_90+compute_75, flags: [default, cap], build: kernels}
  - {toolkits: 12.0, targets: [compute_120, sm_90+compute_75]}
  - {toolkits: default, targets: sm_80, host_compilers: /opt/bin/g++-11}
)");
  std::vector<std::string> names(matrix.cells.size());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = matrix.cells[i].name;
  EXPECT_THAT(names, ElementsAre("12.0-sm_90+compute_75", "12.0-sm_90+compute_75-cap",
                                 "12.10-sm_90+compute_75", "12.10-sm_90+compute_75-cap",
                                 "12.0-compute_120", "default-sm_80-g++-11"));
  EXPECT_FALSE(matrix.cells[0].kernels_only);
  EXPECT_TRUE(matrix.cells[1].kernels_only);
  EXPECT_THAT(matrix.cells[1].flags, ElementsAre("-maxrregcount=32", "--ftz=true"));
  EXPECT_EQ(matrix.cells[1].sass, 90);
  EXPECT_EQ(matrix.cells[1].ptx, 75);
  EXPECT_EQ(matrix.cells[4].sass, std::nullopt);
  ASSERT_EQ(matrix.workloads.size(), 1);
  EXPECT_EQ(matrix.workloads[0].name, "lj");
}

TEST(MatrixFile, TheShippedOnesLoad) {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator("configs/matrix")) {
    EXPECT_NO_THROW(load_matrix(entry.path())) << entry;
    ++files;
  }
  EXPECT_GE(files, 3);
}

TEST(MatrixFile, AFaultIsRefusedWithItsLineAndCause) {
  const std::string cell = "cells: {toolkits: 12.0, targets: sm_90}\n";
  std::string many = "[sm_10";
  for (int i = 11; i < 80; ++i) many += ", sm_" + std::to_string(i);
  std::string toolkits = "[10.0";
  for (int i = 11; i < 80; ++i) toolkits += ", " + std::to_string(i) + ".0";
  for (const auto& one : std::vector<std::pair<std::string, std::string>>{
           {"\ncells: {toolkits: 12, targets: sm_90}", "expected a CUDA version"},
           {"\ncells: {toolkits: 12.0, targets: 90}", "expected sm_90"},
           {"\ncells: {toolkits: 12.0, targets: []}", "is empty"},
           {"\ncells: {toolkits: 12.0, targets: sm_90, flags: quick}", "flag_sets has no"},
           {"\ncells: {toolkits: " + toolkits + "], targets: " + many + "]}", "more than 4096"},
           {cell + "version: 2", "version"},
           {cell + "cell: 1", "cell"},
           {cell + "flag_sets: {../up: -O1}", "a name may have"},
           {cell + "flag_sets: {x: '-O1;touch$IFS/tmp/x'}", "a flag may have"},
           {cell + "workloads: {w: {config: lj.yaml, set: integrate.steps=0}}", "no steps"},
           {cell + "workloads: {w: {config: nowhere.yaml}}", "nowhere.yaml"}}) {
    EXPECT_THAT([&] { load(one.first); },
                ThrowsMessage<InputError>(AllOf(HasSubstr("m.yaml:2"), HasSubstr(one.second))))
        << one.first;
  }
}

// The cubins and logs are project/kernels/sample.cu after
//   nvcc -cubin -arch=TARGET -maxrregcount=32 -Xptxas=-v
// The instructions, registers and stack are those of cuobjdump 12.9 (-sass less NOPs, -res-usage).
TEST(Compiled, CountsAreThoseOfCuobjdump) {
  struct Expected {
    std::string name;
    int target, reverse_instructions, hungry_instructions, stack, spill_stores, spill_loads;
  };
  std::set<std::string> hashes;
  for (const Expected& one : {Expected{"12.0-sm_50", 50, 16, 478, 488, 712, 924},
                              {"12.0-sm_90", 90, 18, 442, 448, 672, 820},
                              {"13.2-sm_120", 120, 17, 345, 0, 0, 0}}) {
    SCOPED_TRACE(one.name);
    const std::string stem = "tests/perf/cubins/" + one.name;
    auto kernels = cuda::parse_ptxas_log(contents(stem + ".log"));
    cuda::find_machine_code(stem + ".cubin", kernels);
    ASSERT_EQ(kernels.size(), 2);
    EXPECT_EQ(cuda::parse_kernel_name(kernels[0].mangled), "reverse_kernel<128>");
    EXPECT_EQ(kernels[0].instructions, one.reverse_instructions);
    EXPECT_EQ(kernels[0].shared_bytes, 512);
    EXPECT_EQ(kernels[1].target, one.target);
    EXPECT_EQ(kernels[1].registers, 32);
    EXPECT_EQ(kernels[1].instructions, one.hungry_instructions);
    EXPECT_EQ(kernels[1].stack_bytes, one.stack);
    EXPECT_EQ(kernels[1].spill_store_bytes, one.spill_stores);
    EXPECT_EQ(kernels[1].spill_load_bytes, one.spill_loads);
    hashes.insert({kernels[0].code_hash, kernels[1].code_hash});
  }
  EXPECT_EQ(hashes.size(), 6);
}

TEST(Compiled, TheHashIgnoresWhereTheCodeLiesAndOtherTargets) {
  const std::string stem = "tests/perf/cubins/12.0-sm_90";
  const auto hash_in = [&](const std::string& bytes) {
    auto kernels = cuda::parse_ptxas_log(contents(stem + ".log"));
    cuda::find_machine_code(TemporaryDirectory().write("binary", bytes), kernels);
    return kernels.at(1).code_hash;
  };
  const std::string cubin = contents(stem + ".cubin");
  const std::string other = contents("tests/perf/cubins/13.2-sm_120.cubin");
  EXPECT_EQ(hash_in(cubin).size(), 16);
  EXPECT_EQ(hash_in("odd" + cubin + other), hash_in(cubin));
  EXPECT_EQ(hash_in(other), "");
  EXPECT_EQ(hash_in(cubin.substr(0, 100)), "");
}

TEST(Baseline, CatchesEachChangedResourceAndNothingElse) {
  using cuda::CompiledKernel;
  std::mt19937 random(1);
  const std::vector<int CompiledKernel::*> resources{
      &CompiledKernel::registers, &CompiledKernel::spill_store_bytes,
      &CompiledKernel::spill_load_bytes, &CompiledKernel::stack_bytes,
      &CompiledKernel::shared_bytes};
  for (int draw = 0; draw < 50; ++draw) {
    perf::Matrix matrix;
    perf::BuiltCell& cell = matrix.cells.emplace_back();
    cell.config.name = "cell";
    for (const char* name : {"a_kernel<Fixed,true>", "b_kernel"}) {
      for (const auto member : resources) cell.kernels[name].*member = int(random() % 300);
      cell.kernels[name].code_hash = "same";
    }
    const perf::Baseline baseline = perf::read_baseline(
        TemporaryDirectory().write("b", perf::to_baseline_text({{"cell", cell}})));
    cell.kernels["b_kernel"].code_hash = "other";
    perf::check_baseline(baseline, matrix);
    ASSERT_THAT(cell.changes, IsEmpty());
    ASSERT_EQ(cell.recompiled, 1);
    cell.kernels["b_kernel"].*resources[draw % 5] += draw % 2 == 0 ? 1 : -1;
    perf::check_baseline(baseline, matrix);
    ASSERT_THAT(cell.changes, ElementsAre(HasSubstr("b_kernel: ")));
    ASSERT_TRUE(matrix.has_failed());
  }
}

TEST(Baseline, AMissingCodeHashIsUnknownAndNotUnchanged) {
  perf::Matrix matrix;
  matrix.cells.emplace_back().config.name = "cell";
  matrix.cells[0].kernels["k"] = {};
  perf::check_baseline(perf::read_baseline(TemporaryDirectory().write(
                           "b", "mdmini-baseline/1\ncell compiled\ncell k 0 0 0 0 0 0 -\n")),
                       matrix);
  EXPECT_THAT(perf::to_document(matrix, perf::Detail::Summary).to_text(),
              HasSubstr("code unknown in 1"));
}

TEST(Baseline, OldKernelNamesAreMigrated) {
  std::string text = "mdmini-baseline/1\ncell compiled\n";
  for (const char* name :
       {"flat_force_kernel<Single,Mixture0,false>", "lookout_kernel<Fixed>",
        "tiled_step_kernel<Double,Mixture1,true>", "verlet_list_kernel<Fixed>"}) {
    text += std::string("cell ") + name + " 32 0 0 0 0 10 -\n";
  }
  using ::testing::Key;
  EXPECT_THAT(perf::read_baseline(TemporaryDirectory().write("b", text)).at("cell").kernels,
              ElementsAre(Key("pair_check_kernel<Fixed>"),
                          Key("tiled_step_kernel<Double,CoefficientStorage1,true>"),
                          Key("verlet_force_kernel<Single,CoefficientStorage0,false>"),
                          Key("verlet_list_kernel<Fixed>")));
}

TEST(Baseline, AnotherFileIsRefused) {
  const auto read = [](const char* text) {
    return [text] { perf::read_baseline(TemporaryDirectory().write("b", text)); };
  };
  EXPECT_THAT(read("mdmini-baseline/2\n"), ThrowsMessage<InputError>(HasSubstr("does not begin")));
  EXPECT_THAT(read("mdmini-baseline/1\ncell compiled\ncell k 1 2 x\n"),
              ThrowsMessage<InputError>(HasSubstr("b:3: expected")));
}

std::string diagnose(const CudaBuild& build, int capability, const std::string& driver_cuda) {
  GpuProperties gpu;
  gpu.compute_capability = capability;
  gpu.driver_cuda = driver_cuda;
  gpu.jit = cuda::needs_jit(build, capability);
  return perf::CompatibilityReport{
      build, driver_cuda, {perf::predict_fit(build, {"Card", 0, gpu})}, "", false}
      .message();
}

TEST(Doctor, SaysHowABuildWouldRunAndTheFix) {
  const CudaBuild build{"12.10.3", "", "", {80}, {75}};
  EXPECT_THAT(diagnose(build, 86, "12.2"),
              HasSubstr("runs natively (by the versions; no kernel was tried)."));
  EXPECT_THAT(diagnose(build, 120, "13.0"),
              AllOf(HasSubstr("runs by JIT"), HasSubstr("-DCMAKE_CUDA_ARCHITECTURES=120")));
  EXPECT_THAT(diagnose(build, 90, "12.9"),
              AllOf(HasSubstr("does not run"), HasSubstr("too new for the driver")));
  EXPECT_THAT(diagnose(build, 70, "13.0"),
              AllOf(HasSubstr("does not run"), HasSubstr("no code for Card (sm_70)")));
}

}  // namespace
}  // namespace mdmini::testing
