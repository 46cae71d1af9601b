// `matrix`, `compare`, `probe` and `doctor` as a user calls them.
#include <fmt/format.h>

#include "tests/cli/fixture.hpp"
#include "util/process.hpp"

namespace mdmini::testing {
namespace {

using ::testing::Pair;

class Commands : public Program {
 protected:
  /// A shell script in place of an executable. It knows the real ones as $real and $faulty.
  void write_script(const std::string& file, const std::string& body) {
    fs::create_directories((temp_directory / file).parent_path());
    const std::string text = fmt::format("#!/bin/sh\nreal='{}'\nfaulty=${{real}}_faulty\n{}\n",
                                         executable().string(), body);
    fs::permissions(temp_directory.write(file, text), fs::perms::owner_all);
  }
};

TEST_F(Commands, CompareRunsTwoExecutablesInTurnWithOneTuning) {
  write_script("x", "echo $SIDE >>order; exec \"$real\" \"$@\"");
  const Arguments command{"compare",      "x",         "x",       "--config",    "small.yaml",
                          "--device",     "cpu",       "--env-a", "SIDE=A",      "--env-b",
                          "SIDE=B",       "--repeats", "3",       "--threshold", "1e6",
                          "--resolution", "1e9",       "--out",   "o u't"};
  EXPECT_TRUE(exits(0, mdmini(command)));
  EXPECT_EQ(contents(temp_directory / "order"), "A\nA\nB\nB\nA\nA\nB\n");
  EXPECT_EQ(record("o u't/runs/b/003")["config"]["compute"]["skin"],
            record("o u't/runs/tuning")["backend"]["skin"]);
  EXPECT_EQ(json("o u't/compare.json")["workloads"][0]["b"]["runs"], "3");

  EXPECT_TRUE(exits(2, mdmini(command), "already holds results"));
  EXPECT_TRUE(exits(2, mdmini(command + kForce + set("integrate.dt=-1")), "integrate.dt"));
  EXPECT_TRUE(exits(2, mdmini({"compare", "x", "o u't/runs/a"}), "one of A and B"));
  EXPECT_TRUE(fs::exists(temp_directory / "o u't/runs/a/001/record.json"));
  write_script("x", "kill -SEGV $$");
  EXPECT_TRUE(exits(3, mdmini(command + kForce), "Segmentation fault"));
}

TEST_F(Commands, CompareWritesNoCheckpointWithAnOldOrANewExecutable) {
  // As 0.1.0: it refuses `false`, and writes no checkpoint without the key.
  write_script("old", R"(case "$*" in *output.checkpoint=false*)
  echo 'error: --set: output.checkpoint: expected a map with the keys every, found "false"'; exit 2 ;;
*output.checkpoint=null) exec "$real" "$@" --set output.checkpoint=false ;;
esac; exit 1)");
  const Outcome outcome = mdmini(Arguments{"compare", "old", executable(), "--config", "small.yaml",
                                           "--device", "cpu", "--repeats", "2", "--threshold",
                                           "1e6", "--resolution", "1e9", "--out", "o"} +
                                 kCheckpoints);
  EXPECT_TRUE(exits(0, outcome, "output.checkpoint is ignored"));
  for (const char* directory : {"o/runs/tuning", "o/runs/a/002", "o/runs/b/002"}) {
    EXPECT_THAT(files(directory), ElementsAre(Key("record.json"), Key("thermo.csv")));
  }
}

TEST_F(Commands, CompareInACudaBuildRequiresAGpuByDefault) {
  ASSERT_TRUE(exits(0, mdmini({"doctor", "--device", "cpu", "--json", "d.json"})));
  if (!json("d.json")["build"].contains("cuda")) GTEST_SKIP() << "needs a build with CUDA";
  EXPECT_TRUE(exits(3,
                    execute({"env", "CUDA_VISIBLE_DEVICES=", executable(), "compare", executable(),
                             executable(), "--out", "o"}),
                    "pass --device cpu"));
  EXPECT_FALSE(fs::exists(temp_directory / "o"));
}

TEST_F(Commands, NoOutputReplacesAnInput) {
  write_script("o/runs/x", R"(exec "$real" "$@")");
  temp_directory.write("o/runs/.made-for-compare.json", "");
  fs::copy(temp_directory / "small.yaml", temp_directory / "o/overrides.txt");
  fs::create_symlink("o/runs/x", temp_directory / "link");
  ASSERT_TRUE(exits(0, run("r")));
  fs::copy(temp_directory / "r/record.json", temp_directory / "o/compare.md");
  fs::create_symlink("o/compare.md", temp_directory / "a.json");
  temp_directory.write("o/matrix.md", "cells: {toolkits: 99.9, targets: sm_90}");
  for (const Arguments& command : std::vector<Arguments>{
           {"compare", "o/runs/x", executable()},
           {"compare", executable(), "link"},
           {"compare", executable(), executable(), "--config", "r/../o/overrides.txt"},
           {"compare", "a.json", "r"},
           {"matrix", "build", "o/matrix.md"}}) {
    for (const char* output_directory : {"o", "./o/"}) {
      EXPECT_TRUE(exits(2, mdmini(command + Arguments{"--out", output_directory, "--force"}),
                        "would replace"))
          << command[2];
    }
  }
  EXPECT_TRUE(fs::exists(temp_directory / "link"));
  fs::copy(executable(), temp_directory / "copy");
  EXPECT_TRUE(exits(2, execute({temp_directory / "copy", "doctor", "--json", "copy"}),
                    "is this executable"));
}

TEST_F(Commands, ForceRemovesNoDirectoryThatMdminiDidNotMake) {
  fs::create_directories(temp_directory / "out/runs/mine");
  EXPECT_TRUE(exits(2, mdmini({"compare", executable(), executable(), "--out", "out", "--force"}),
                    "did not make it"));
  EXPECT_TRUE(fs::exists(temp_directory / "out/runs/mine"));
}

class MatrixRun : public Commands {
 protected:
  static constexpr const char* kValid = R"(exec "$real" "$@")";

  void add_cell(const std::string& name, const std::string& body,
                const std::string& status = "compiled only",
                const std::string& toolkit = "13.0.88") {
    write_script("m/cells/" + name + "/mdmini", body);
    cells_.push_back({{"name", name},
                      {"status", status},
                      {"toolkit", toolkit},
                      {"message", ""},
                      {"kernels_only", false},
                      {"sass_target", 90},
                      {"ptx_target", 90}});
  }

  /// A cell on a mock GPU, which logs how each process would treat PTX and then takes the CPU.
  void add_gpu_cell(const std::string& name, const std::string& why_not_sass,
                    const std::string& jit) {
    const Json doctor{{"schema", "mdmini-doctor/1"},
                      {"gpus", {{{"why_not_sass", why_not_sass}, {"why_not_jit", ""}}}}};
    add_cell(name, fmt::format(R"(case $1 in doctor) echo '{}' >"$6"; exit ;; validate) exit ;; esac
echo "disabled $CUDA_DISABLE_PTX_JIT, forced $CUDA_FORCE_PTX_JIT" >>{}.log
[ "$CUDA_DISABLE_PTX_JIT" ] || {}
exec "$real" $(echo "$@" | sed 's/--device gpu/--device cpu/'))",
                               doctor.dump(), name, jit));
  }

  Outcome run_matrix(const Arguments& more) {
    EXPECT_TRUE(exits(0, run("melt")));
    const Json matrix{{"schema", "mdmini-matrix/1"},
                      {"cells", cells_},
                      {"workloads", {{{"name", "melt"}, {"config", record("melt")["config"]}}}}};
    temp_directory.write("m/matrix.json", matrix.dump());
    return mdmini(Arguments{"matrix", "run", "m", "--out", "r", "--repeats", "2", "--checks",
                            "stages/melt/fixed"} +
                  more);
  }

  std::map<std::string, std::string> read_statuses() {
    std::map<std::string, std::string> found;
    const Json results = json("r/results.json");
    for (const Json& trial : results["trials"]) {
      found[trial["cell"].get<std::string>() + "/" + trial["code"].get<std::string>()] =
          trial["status"];
    }
    return found;
  }

 private:
  Json cells_;
};

TEST_F(MatrixRun, ACrashAHangOrAWrongResultIsOneCellsResult) {
  add_cell("crashes", R"([ $1 = validate ] || kill -SEGV $$)");
  add_cell("good", kValid);
  add_cell("hangs", "sleep 1000");
  add_cell("old", kValid, "unsupported");
  add_cell("sound", kValid);
  add_cell("wrong", R"(MDMINI_FAULT=dropped_neighbor exec "$faulty" "$@")");
  EXPECT_TRUE(exits(1, run_matrix({"--device", "cpu", "--timeout", "5", "--jobs", "2"})));
  EXPECT_THAT(read_statuses(),
              ElementsAre(Pair("crashes/cpu", "crashed"), Pair("good/cpu", "passed"),
                          Pair("hangs/cpu", "hung"), Pair("old/", "unsupported"),
                          Pair("sound/cpu", "passed"), Pair("wrong/cpu", "failed")));
  EXPECT_EQ(json("r/results.json")["hashes"]["melt"],
            Json({{record("melt")["state_hash"], {"good/cpu", "sound/cpu"}}}));
  EXPECT_TRUE(exits(6,
                    mdmini({"compare", "r/runs/good", "r/runs/sound", "--threshold", "1e6",
                            "--resolution", "1e-9", "--quiet"}),
                    "with 2 and 2 runs"));
  EXPECT_FALSE(fs::exists(temp_directory / "r/runs/good/cpu/melt/001/checkpoint.h5"));
}

TEST_F(MatrixRun, ADifferingHashFailsIt) {
  add_cell("good", kValid);
  add_cell("subtle", R"([ $1 = validate ] || MDMINI_FAULT=dropped_neighbor exec "$faulty" "$@")");
  EXPECT_TRUE(exits(1, run_matrix({"--device", "cpu", "--quiet"}), "the fixed hashes DIFFER"));
  EXPECT_EQ(json("r/results.json")["hashes_agree"], false);
}

TEST_F(MatrixRun, JitCountsOnlyIfTheDriverFilledTheCache) {
  const std::string compile = R"(echo code >"$CUDA_CACHE_PATH/entry")";
  add_gpu_cell("both", "", compile);
  add_gpu_cell("ignores", "", "true");
  add_gpu_cell("ptx", "no machine code", compile);
  EXPECT_TRUE(exits(1, run_matrix({})));
  EXPECT_THAT(read_statuses(),
              ElementsAre(Pair("both/jit", "passed"), Pair("both/sass", "passed"),
                          Pair("ignores/jit", "failed"), Pair("ignores/sass", "passed"),
                          Pair("ptx/jit", "passed"), Pair("ptx/sass", "compiled only")));
  EXPECT_THAT(contents(temp_directory / "both.log"),
              AllOf(HasSubstr("disabled 1, forced \n"), HasSubstr("disabled , forced 1\n")));
  EXPECT_EQ(contents(temp_directory / "ptx.log"), "disabled , forced \ndisabled , forced \n");
}

TEST_F(MatrixRun, WithNoGpuEachCellStaysCompiledOnly) {
  add_cell("good", R"(CUDA_VISIBLE_DEVICES= exec "$real" "$@")");
  EXPECT_TRUE(exits(3, run_matrix({}), "no cell can run here"));
  EXPECT_THAT(read_statuses(), ElementsAre(Pair("good/", "compiled only")));
}

TEST_F(MatrixRun, AToolkitThatNeverRanIsNoPass) {
  add_cell("good", kValid);
  add_cell("old", kValid, "unsupported", "12.0.76");
  EXPECT_TRUE(exits(3, run_matrix({"--device", "cpu"}), "no cell of CUDA 12.0.76 can run here"));
  EXPECT_EQ(json("r/results.json")["status"], "incomplete");
  EXPECT_THAT(contents(temp_directory / "r/junit.xml"), HasSubstr("failures=\"1\""));
}

TEST_F(MatrixRun, AnEmptySelectionIsBadInput) {
  add_cell("good", kValid);
  EXPECT_TRUE(exits(2, run_matrix({"--only", "good", "--only", "typo"}), "--only typo"));
  const Arguments command{"matrix", "run", "m", "--device", "cpu", "--out", "r", "--force"};
  EXPECT_TRUE(exits(2, mdmini(command + Arguments{"--checks", "typo"}), "--checks typo"));
  Json matrix = json("m/matrix.json");
  matrix["workloads"].clear();
  temp_directory.write("m/matrix.json", matrix.dump());
  EXPECT_TRUE(exits(2, mdmini(command), "has no workloads"));
  fs::rename(temp_directory / "m", temp_directory / "r/runs/m");
  EXPECT_TRUE(
      exits(2, mdmini({"matrix", "run", "r/runs/m", "--out", "r", "--force"}), "would replace"));
}

TEST_F(MatrixRun, ANameThatLeavesTheDirectoryIsRefused) {
  add_cell("../up", kValid);
  EXPECT_TRUE(exits(2, run_matrix({}), "matrix.json: the name \"../up\""));
}

class MatrixBuild : public Commands {
 protected:
  void SetUp() override {
    if (!find_program("nvcc")) GTEST_SKIP() << "needs nvcc on the PATH";
    fs::copy("tests/perf/project", temp_directory / "source", fs::copy_options::recursive);
    fs::copy("cmake/keep_ptxas_log.sh", temp_directory / "source");
    write_script(
        "source/.ci/cuda-host-compiler",
        fmt::format(R"(echo "$1" >>search.log; [ "$1" != --install ] || shift; exec '{}' "$@")",
                    fs::absolute(".ci/cuda-host-compiler").string()));
  }

  Outcome build_matrix(const std::string& text, const Arguments& more) {
    temp_directory.write("m.yaml", text);
    return execute(Arguments{"env", "-u", "CUDAHOSTCXX", executable(), "matrix", "build", "m.yaml",
                             "--source", "source", "--out", "m", "--force"} +
                   more);
  }
};

TEST_F(MatrixBuild, AToolkitWithNoBuiltCellIsAMachineErrorAndStaysOutOfTheBaseline) {
  const Arguments store{"--write-baseline", "base"};
  EXPECT_TRUE(exits(3, build_matrix("cells: {toolkits: default, targets: sm_20}", store),
                    "has no target 20"));
  EXPECT_EQ(json("m/matrix.json")["status"], "incomplete");
  EXPECT_THAT(contents(temp_directory / "m/junit.xml"), HasSubstr("failures=\"1\""));

  // A compiler that is too old for the host code, and that nvcc's version check refuses.
  write_script(
      "g++-9",
      R"([ "$1" = -dumpfullversion ] && echo 9.5.0 || ! echo "error: unsupported GNU version" >&2)");
  EXPECT_TRUE(exits(3,
                    build_matrix("cells: {toolkits: default, targets: sm_90, build: kernels, "
                                 "host_compilers: ./g++-9}",
                                 store),
                    "refuses the host compiler"));
  const Json cell = json("m/matrix.json")["cells"][0];
  EXPECT_EQ(cell["cuda_host_compiler"]["version"], "9.5.0");
  EXPECT_GE(std::stoi(cell["cxx_compiler"]["version"].get<std::string>()), 13);

  write_script("source/.ci/cuda-host-compiler", "echo Install g++-12 >&2; exit 3");
  EXPECT_TRUE(exits(3, build_matrix("cells: {toolkits: default, targets: sm_90}", store),
                    "Install g++-12"));
  EXPECT_FALSE(fs::exists(temp_directory / "base"));
}

TEST_F(MatrixBuild, CompressedCubinsHaveTheCodeHashesOfUncompressedOnes) {
  ASSERT_TRUE(exits(0, build_matrix("flag_sets: {x: -Xfatbin=-compress-all}\ncells: {toolkits: "
                                    "default, targets: sm_90, build: kernels, flags: [default, x]}",
                                    {"--install"})));
  const Json cells = json("m/matrix.json")["cells"];
  EXPECT_EQ(cells[1]["kernels"][0]["code_hash"].get<std::string>().size(), 16);
  EXPECT_EQ(cells[1]["kernels"], cells[0]["kernels"]);
  EXPECT_EQ(contents(temp_directory / "search.log"), "--install\n");
  EXPECT_THAT(contents(temp_directory / "source/build-matrix/default-sm_90/CMakeCache.txt"),
              HasSubstr("=" + cells[0]["cuda_host_compiler"]["path"].get<std::string>() + "\n"));
}

TEST_F(MatrixBuild, GatesOnResourcesAndRedoesOnlyWhatChanged) {
  const auto build = [&](const std::string& flag, const Arguments& more) {
    return build_matrix(
        "flag_sets: {x: " + flag +
            "}\ncells: {toolkits: default, flags: x, build: kernels, targets: [sm_90, sm_20]}",
        more);
  };
  const Arguments gate{"--baseline", "base"};
  ASSERT_TRUE(exits(0, build("-O2", {"--write-baseline", "base"})));
  const Json cells = json("m/matrix.json")["cells"];
  EXPECT_EQ(cells[0]["status"], "compiled only");
  EXPECT_GT(cells[0]["kernels"][0]["registers"], 40);
  EXPECT_EQ(cells[0]["kernels"][1]["shared_bytes"], 512);
  EXPECT_EQ(cells[1]["status"], "unsupported");

  EXPECT_TRUE(exits(0, build("-O2", gate)));
  EXPECT_THAT(contents(temp_directory / "m/cells/default-sm_90-x/build.log"),
              HasSubstr("no work to do"));

  const Outcome capped = build("-maxrregcount=32", gate);
  EXPECT_TRUE(exits(1, capped));
  EXPECT_THAT(capped.out, AllOf(HasSubstr("hungry_kernel: registers"),
                                HasSubstr(" -> 32, spill stores 0 -> ")));

  temp_directory.write("source/kernels/sample.cu", "#error broken");
  EXPECT_TRUE(
      exits(1, build("-maxrregcount=32", {"--write-baseline", "base"}), "baseline is not written"));
  EXPECT_THAT(json("m/matrix.json")["cells"][0]["message"], HasSubstr("#error broken"));
}

TEST_F(Commands, MatrixBuildNamesAMissingToolkit) {
  temp_directory.write("m.yaml", "cells: {toolkits: 99.9, targets: sm_90}");
  EXPECT_TRUE(exits(2, mdmini({"matrix", "build", "m.yaml"}), "is not mdmini's source"));
  EXPECT_TRUE(exits(3, mdmini({"matrix", "build", "m.yaml", "--source", fs::current_path()}),
                    "found no CUDA 99.9"));
}

TEST_F(Commands, WithNoGpuDoctorWorksAndProbeRefuses) {
  const Arguments hidden{"env", "CUDA_VISIBLE_DEVICES=", executable()};
  const Outcome outcome = execute(hidden + Arguments{"doctor", "--json", "d.json"});
  EXPECT_TRUE(exits(0, outcome));
  EXPECT_THAT(outcome.out, HasSubstr("It runs on the CPU: "));
  EXPECT_EQ(json("d.json")["gpus"], Json::array());
  EXPECT_TRUE(exits(3, execute(hidden + Arguments{"doctor", "--device", "gpu", "--quiet"}),
                    "does not run on a GPU"));
  EXPECT_TRUE(exits(3, execute(hidden + Arguments{"probe", "--out", "p"})));
  EXPECT_FALSE(fs::exists(temp_directory / "p"));
}

TEST_F(Commands, OnAGpuDoctorLaunchesAndARecordNamesItsMachineCode) {
  if (!has_gpu()) GTEST_SKIP() << "needs a GPU";
  EXPECT_TRUE(exits(0, mdmini({"doctor", "--json", "d.json"})));
  ASSERT_TRUE(exits(0, run("r", {}, "gpu")));
  const Json gpu = json("d.json")["gpus"][0];
  EXPECT_EQ(gpu["launched"], true);
  EXPECT_EQ(gpu["device"]["uuid"], record("r")["device"]["uuid"]);
  const Json plan = record("r")["kernels"][0];
  EXPECT_EQ(plan["function"], "plan_kernel");
  EXPECT_EQ(plan["code_hash"].is_string(), gpu["runs"] == "natively");
}

TEST_F(Commands, OnAGpuProbeWritesWhatCompareTakes) {
  if (!has_gpu()) GTEST_SKIP() << "needs a GPU";
  ASSERT_TRUE(exits(0, mdmini({"probe", "--repeats", "1", "--out", "p"})));
  const Outcome outcome = mdmini({"compare", "p", "p"});
  EXPECT_TRUE(exits(6, outcome));
  for (const char* name :
       {"make a context", "instructions, cached", "allocate pinned", "copy to a 3D array",
        "as a graph", "atomic add 64-bit", "texture fetch"}) {
    EXPECT_THAT(outcome.out, HasSubstr(name));
  }
}

}  // namespace
}  // namespace mdmini::testing
