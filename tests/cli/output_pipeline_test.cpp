#include "sim/output_pipeline.hpp"

#include <gmock/gmock.h>

#include <future>
#include <numeric>

namespace mdmini::testing {
namespace {

TEST(OutputPipeline, WritesInOrderWhenALaterJobConvertsFirst) {
  std::vector<int> written;
  std::promise<void> last_converted;
  OutputPipeline pipeline(3);
  for (int i = 0; i < 3; ++i) {
    const auto convert = [&, i] {
      if (i == 0) last_converted.get_future().wait();
      if (i == 2) last_converted.set_value();
    };
    pipeline.wait_until_ready();
    pipeline.submit({[] {}, convert, [&, i] { written.push_back(i); }});
  }
  pipeline.wait_until_idle();
  EXPECT_THAT(written, ::testing::ElementsAre(0, 1, 2));
}

TEST(OutputPipeline, AFailureInAnyPhaseEndsTheWritesAtThatJob) {
  for (int trial = 0; trial < 90; ++trial) {
    const int failing_job = trial / 9;
    std::vector<int> written;
    OutputPipeline pipeline(1 + trial % 3);
    const auto submit_jobs = [&] {
      for (int job = 0; job < 12; ++job) {
        const auto make_phase = [&, job](int phase) {
          return [&, job, phase] {
            if (job == failing_job && phase == trial / 3 % 3) throw std::range_error("injected");
            if (phase == 2) written.push_back(job);
          };
        };
        pipeline.wait_until_ready();
        pipeline.submit({make_phase(0), make_phase(1), make_phase(2)});
      }
      pipeline.wait_until_idle();
    };
    EXPECT_THROW(submit_jobs(), std::range_error);
    std::vector<int> expected(failing_job);
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_EQ(written, expected);
  }
}

}  // namespace
}  // namespace mdmini::testing
