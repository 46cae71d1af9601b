// Which offers `mdmini report` ranks, and what it discloses about them.
#include "tests/bench/gpu_result.hpp"

namespace mdmini::testing {
namespace {

class Ranking : public GpuResult {
 protected:
  std::string make_report(const Arguments& directories) {
    EXPECT_TRUE(exits(0, mdmini(Arguments{"report", "--out", "r.md", "--force"} + directories)));
    return contents(temp_directory / "r.md");
  }

  void write_offer(const std::string& directory, const std::string& commit) {
    copy_version1(directory);
    edit_claims([&](Json& claims) { claims["disclosure"]["build"]["commit"] = commit; }, directory);
    edit_records(
        [&](std::vector<Json>& all) {
          for (Json& record : all) record["build"]["commit"] = commit;
        },
        directory);
  }
};

const auto kHasNoRanking = AllOf(Not(HasSubstr("leads")), Not(HasSubstr("told apart")));

TEST_F(Ranking, UnlikeOffersAreUnrankedWithTheReason) {
  write_offer("a", "abc");
  EXPECT_THAT(
      make_report({"offer", "a"}),
      AllOf(kHasNoRanking, HasSubstr("a is not ranked: no other offer has the same commit abc\n")));
  copy_version1("a");
  edit_claims([](Json& claims) { claims["class"] = "optimized"; }, "a");
  EXPECT_THAT(make_report({"offer", "a"}),
              AllOf(kHasNoRanking, HasSubstr("same class optimized\n")));
  write_gpu_result("a", "GPU-1");
  EXPECT_THAT(make_report({"offer", "a"}), AllOf(kHasNoRanking, HasSubstr("same GPU cases\n")));
  for (const std::string commit : {"abc-dirty", "unknown"}) {
    write_offer("a", commit);
    write_offer("b", commit);
    EXPECT_THAT(make_report({"a", "b"}),
                AllOf(kHasNoRanking, HasSubstr(commit + "\" does not identify its source")));
  }
}

TEST_F(Ranking, LikeOffersAreRankedBesideTheRest) {
  write_gpu_result("a", "GPU-1");
  write_gpu_result("b", "GPU-2", [](Json& record) { scale_samples(record, 0.5); });
  EXPECT_THAT(
      make_report({"offer", "a", "b"}),
      AllOf(HasSubstr("b leads, with 2.000 times the score of a"), HasSubstr("offer is not ranked"),
            HasSubstr("| --set | none |"), Not(HasSubstr("on the same GPU")),
            Not(HasSubstr("kernels ran in")), Not(HasSubstr("LD_PRELOAD"))));
}

TEST_F(Ranking, OverridesFallbacksPreloadsAndASharedGpuAreDisclosed) {
  write_gpu_result("a", "GPU-1");
  write_gpu_result("b", "GPU-1", [](Json& record) {
    record["config"]["compute"]["launch"]["block"] = 256;
    if (record["bench"]["case"] == "pore/10/fixed/tiled")
      record["backend"]["kernel_set"] = "classic";
  });
  edit_claims([](Json& claims) { claims["disclosure"]["environment"]["LD_PRELOAD"] = "x.so"; },
              "b");
  EXPECT_THAT(make_report({"a", "b"}),
              AllOf(HasSubstr("a and b ran on the same GPU, GPU-1"),
                    HasSubstr("b: warning: LD_PRELOAD was set"),
                    HasSubstr("b: warning: the classic kernels ran in pore/10/fixed/tiled\n"),
                    HasSubstr("| --set | compute.launch.block=256 |"),
                    HasSubstr("| executable_sha256 | not recorded |")));
}

}  // namespace
}  // namespace mdmini::testing
