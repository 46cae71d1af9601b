#include "validate/harness/runner.hpp"

#include <fmt/format.h>
#include <omp.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "util/process.hpp"
#include "util/stopwatch.hpp"

namespace mdmini::validate {
namespace {

using MakePlan = std::function<Plan(const LogCallback&)>;

/// A worker sends Notes, a Plan or an Error, and then Heartbeats and a Result for each check.
enum class MessageKind { Note, Plan, Heartbeat, Result, LastResult, Error, Died };

struct WorkerMessage {
  MessageKind kind = MessageKind::Died;
  std::string text{};                 ///< a note, or the cause of an error
  ExitCode code = ExitCode::Machine;  ///< of an error
  Stage stage = Stage::Unknown;
  Outcome outcome{};  ///< a Plan's device and labels, or the result of one check
  double timeout_seconds = 0;
};

void map_fields(JsonMapper& mapper, WorkerMessage& message) {
  std::array codes{int(message.kind), int(message.code)};  // these enums have no names
  mapper.map("codes", codes);
  message.kind = MessageKind(codes[0]);
  message.code = ExitCode(codes[1]);
  mapper.map("text", message.text);
  mapper.map("stage", message.stage);
  mapper.map("outcome", message.outcome);
  mapper.map("timeout_seconds", message.timeout_seconds);
}

/// Returns false if the check ended in a way that may have left the device unusable.
bool run_check(const Check& check, CheckContext& context) {
  Result& result = context.result = check.label;
  if (!check.run) return true;
  const Stopwatch watch;
  bool is_device_usable = true;
  result.status = Status::Failed;
  try {
    check.run(context);
    result.status = Status::Passed;
  } catch (const Skip& skip) {
    result.status = Status::Skipped;
    result.message = skip.what();
  } catch (const Mismatch& mismatch) {
    result.stage = mismatch.stage;
    result.message = mismatch.what();
  } catch (const std::exception& error) {
    result.message = error.what();
    is_device_usable = false;
  }
  result.seconds = watch.get_seconds();
  return is_device_usable;
}

/// The worker's main function: runs the checks from `first_index`, and sends JSON lines to
/// `parent`.
void run_worker(const MakePlan& make_plan, std::size_t first_index, std::FILE* parent) {
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  const auto send = [&](const WorkerMessage& message) {
    std::fputs((dump_compact_json(encode_json(message)) + '\n').c_str(), parent);
    std::fflush(parent);
  };
  // The systems are small, and a container may see far more cores than it can use.
  omp_set_num_threads(std::min(omp_get_max_threads(), 16));
  Plan plan;
  try {
    plan = make_plan([&](const std::string& line) { send({MessageKind::Note, line}); });
  } catch (const InputError& error) {
    return send({MessageKind::Error, error.what(), ExitCode::BadInput});
  } catch (const UnstableError& error) {
    return send({MessageKind::Error, error.what(), ExitCode::Unstable});
  } catch (const std::exception& error) {
    return send({MessageKind::Error, error.what(), ExitCode::Machine});
  }
  Outcome labels{plan.device.name, plan.device.gpu.has_value(), {}};
  for (Check& check : plan.checks) {
    check.label.required = bool(check.run);
    labels.results.push_back(check.label);
  }
  send({.kind = MessageKind::Plan, .outcome = labels, .timeout_seconds = plan.timeout_seconds});

  for (std::size_t i = first_index; i < plan.checks.size(); ++i) {
    CheckContext context(
        [&](Stage stage) { send({.kind = MessageKind::Heartbeat, .stage = stage}); });
    const bool is_device_usable = run_check(plan.checks[i], context);
    send({.kind = is_device_usable ? MessageKind::Result : MessageKind::LastResult,
          .outcome = {"", false, {context.result}}});
    if (!is_device_usable) return;
  }
}

class Worker {
 public:
  Worker(const MakePlan& make_plan, std::size_t first_index)
      : child_([&](int pipe) { run_worker(make_plan, first_index, fdopen(pipe, "w")); }) {}

  /// Returns the next message, or Died with the cause. A negative `seconds` means no timeout.
  WorkerMessage read_message(double seconds) {
    while (!unread_.contains('\n')) {
      pollfd request{child_.get_pipe(), POLLIN, 0};
      if (poll(&request, 1, static_cast<int>(seconds * 1000)) == 0) {
        return {MessageKind::Died,
                fmt::format("timeout: the worker sent no heartbeat for {:.3g} s", seconds)};
      }
      char bytes[4096];
      const ssize_t size = read(request.fd, bytes, sizeof bytes);
      if (size <= 0) return {MessageKind::Died, "crashed: " + child_.kill().describe_failure()};
      unread_.append(bytes, size);
    }
    const std::size_t end = unread_.find('\n');
    auto message = decode_json<WorkerMessage>(parse_json(unread_.substr(0, end)));
    unread_.erase(0, end + 1);
    return message;
  }

 private:
  ChildProcess child_;
  std::string unread_;
};

/// Returns the worker's Plan, or the error that prevented it.
WorkerMessage await_plan(Worker& worker, double seconds, const LogCallback& notify) {
  WorkerMessage message = worker.read_message(seconds);
  for (; message.kind == MessageKind::Note; message = worker.read_message(seconds)) {
    if (notify) notify(message.text);
  }
  if (message.kind == MessageKind::Died) message.text.insert(0, "opening the device: ");
  return message;
}

/// Fills in `result`, and returns whether the worker goes on to the next check.
bool await_result(Worker& worker, double timeout, Result& result) {
  WorkerMessage message = worker.read_message(timeout);
  for (; message.kind == MessageKind::Heartbeat; message = worker.read_message(timeout))
    result.stage = message.stage;
  if (message.kind == MessageKind::Died) {
    result.status = Status::Failed;
    result.message = message.text;
    return false;
  }
  result = message.outcome.results.at(0);
  return message.kind == MessageKind::Result;
}

}  // namespace

Outcome run_checks(const MakePlan& make_plan, const RunnerOptions& options) {
  const MakePlan make_first_plan = [&](const LogCallback& notify) {
    Plan first_plan = make_plan(notify);
    if (options.before_checks) options.before_checks();
    return first_plan;
  };
  std::optional<Worker> worker(std::in_place, make_first_plan, 0);
  const WorkerMessage plan = await_plan(*worker, -1, options.notify);
  if (plan.code == ExitCode::BadInput) throw InputError(plan.text);
  if (plan.code == ExitCode::Unstable) throw UnstableError(plan.text);
  if (plan.kind != MessageKind::Plan) throw MachineError(plan.text);
  Outcome outcome = plan.outcome;
  const double timeout = plan.timeout_seconds;

  std::string skip_reason;  // applies to all remaining checks
  for (std::size_t i = 0; i < outcome.results.size(); ++i) {
    Result& result = outcome.results[i];
    if (!worker && skip_reason.empty()) {
      const WorkerMessage reply = await_plan(worker.emplace(make_plan, i), timeout, {});
      if (reply.kind != MessageKind::Plan) skip_reason = "no device after a crash: " + reply.text;
    }
    if (skip_reason.empty()) {
      if (!await_result(*worker, timeout, result)) worker.reset();
    } else if (result.message.empty()) {
      result.message = skip_reason;
    }
    if (options.fail_fast && result.status == Status::Failed) {
      skip_reason = "after a failure, with --fail-fast";
    }
    if (options.progress) options.progress(outcome, i + 1);
  }
  return outcome;
}

}  // namespace mdmini::validate
