#include "validate/harness/runner.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>

#include "validate/harness/report.hpp"

namespace mdmini::validate {
namespace {

using ::testing::HasSubstr;
using Body = std::function<void(CheckContext&)>;

Outcome run(const std::vector<Body>& bodies, bool fail_fast = false, double timeout = 60) {
  Plan plan;
  plan.timeout_seconds = timeout;
  for (const Body& body : bodies) plan.checks.push_back({{}, body});
  return run_checks([&](const LogCallback& /*notify*/) { return plan; }, {fail_fast, {}, {}});
}

void pass(CheckContext& context) { context.expect({"error", 1, 2}); }

TEST(Runner, EachWayToFailCostsOneCheck) {
  const auto crash = [](CheckContext& context) {
    context.enter(Stage::Sort);
    std::abort();
  };
  const Outcome outcome =
      run({crash, [](CheckContext&) { _exit(0); },
           [](CheckContext&) { throw MachineError("illegal access"); },
           [](CheckContext& context) { context.expect({"error", NAN, 1}); }, pass});
  EXPECT_EQ(outcome.count(Status::Failed), 4);
  EXPECT_EQ(outcome.results[0].stage, Stage::Sort);
  EXPECT_THAT(outcome.results[0].message, HasSubstr("crashed"));
  EXPECT_EQ(outcome.results[2].message, "illegal access");
  EXPECT_EQ(outcome.results[4].status, Status::Passed);
}

TEST(Runner, ATimeoutFailsItsCheck) {
  const Outcome outcome = run({[](CheckContext&) { pause(); }, pass}, false, 2);
  EXPECT_THAT(outcome.results[0].message, HasSubstr("timeout"));
  EXPECT_EQ(outcome.results[1].status, Status::Passed);
}

TEST(Runner, AWorkerIsReplacedOnlyAfterAnUnexpectedException) {
  const auto report_pid = [](CheckContext&) { throw Skip(std::to_string(getpid())); };
  const Outcome outcome =
      run({report_pid, [](CheckContext&) { throw Mismatch(Stage::Force, ""); }, report_pid,
           [](CheckContext&) { throw MachineError(""); }, report_pid});
  EXPECT_EQ(outcome.results[0].message, outcome.results[2].message);
  EXPECT_NE(outcome.results[2].message, outcome.results[4].message);
}

TEST(Runner, WhatDidNotRunIsSkipped) {
  const Outcome outcome =
      run({{}, [](CheckContext& context) { context.expect({"error", 2, 1}); }, pass}, true);
  EXPECT_EQ(outcome.count(Status::Skipped), 2);
  EXPECT_EQ(outcome.count(Status::Passed), 0);
  EXPECT_EQ(run({{}}).get_exit_code(), ExitCode::Inconclusive);
  EXPECT_EQ(run({{}, pass}).get_exit_code(), ExitCode::Ok);
}

TEST(Runner, ASelectedCheckThatIsSkippedPreventsAPass) {
  const Outcome outcome = run({pass, [](CheckContext&) { throw Skip("out of memory"); }});
  EXPECT_EQ(outcome.get_exit_code(), ExitCode::Inconclusive);
  EXPECT_THAT(format_verdict(outcome),
              ::testing::ElementsAre(HasSubstr("out of memory"), HasSubstr("INCONCLUSIVE")));
  EXPECT_THAT(to_json_text(outcome, {}), HasSubstr(R"("status": "inconclusive")"));
  EXPECT_THAT(to_junit(outcome), HasSubstr(R"(errors="1" skipped="0")"));
  EXPECT_THAT(to_junit(outcome), HasSubstr(R"(<error message="out of memory"/>)"));
}

TEST(Report, ValidationJsonIsReadAsItWasWritten) {
  const Outcome written = run({pass, [](CheckContext& context) {
                                 context.enter(Stage::List);
                                 context.expect({"force", NAN, 0.5});
                               }});
  const Json json = parse_json(to_json_text(written, {}));
  EXPECT_EQ(json["checks"][0]["required"], true);
  EXPECT_EQ(json["checks"][0]["stage"], nullptr);
  const auto read = decode_json<Outcome>(json);
  ASSERT_EQ(read.results.size(), 2);
  EXPECT_EQ(read.results[0].status, Status::Passed);
  EXPECT_EQ(read.results[1].stage, Stage::List);
  EXPECT_EQ(read.results[1].measurements.at(0).error, HUGE_VAL);
  EXPECT_EQ(read.results[1].measurements.at(0).tolerance, 0.5);
}

TEST(Report, MessagesAndPathsStayText) {
  const Outcome outcome =
      run({[](CheckContext&) { throw Mismatch(Stage::Bin, "<a b=\"&\">\x01\xff"); }});
  EXPECT_THAT(to_junit(outcome),
              HasSubstr(">&#60;a b=&#34;&#38;&#34;&#62; \xef\xbf\xbd</failure>"));
  EXPECT_EQ(format_replay_command("it's $HOME", true),
            R"(mdmini validate --device gpu --replay 'it'\''s $HOME')");
}

}  // namespace
}  // namespace mdmini::validate
