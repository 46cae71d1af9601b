#include "perf/compare/executables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sha2.h>

namespace mdmini::perf {
namespace {

namespace fs = std::filesystem;

ProcessResult execute_run(const BenchmarkTarget& target, const Job& job,
                          const fs::path& output_directory) {
  Strings overrides = job.overrides;
  overrides.insert(overrides.end(), target.tuning.begin(), target.tuning.end());
  overrides.emplace_back(target.writes_checkpoint_by_default ? "output.checkpoint=false"
                                                             : "output.checkpoint=null");
  Strings command{target.executable, "run",      job.config, "--quiet",
                  "--device",        job.device, "--out",    output_directory};
  for (const std::string& entry : overrides) command.insert(command.end(), {"--set", entry});
  return execute(command, target.environment, job.timeout_seconds);
}

void require_success(const BenchmarkTarget& target) {
  const ProcessResult& exit = target.last;
  if (exit.is_ok()) return;
  const std::string message = fmt::format("{} ({}) ended with {}", target.name,
                                          target.executable.string(), exit.describe_failure());
  if (exit.has_code(ExitCode::BadInput)) throw InputError(message);
  if (exit.has_code(ExitCode::Unstable)) throw UnstableError(message);
  throw MachineError(message);
}

Sample run_tuning(BenchmarkTarget& target, const Job& job, const fs::path& directory) {
  const std::optional<Sample> sample = run_job(target, job, directory);
  require_success(target);
  return sample.value();
}

/// Reads a target's records, and adds its executable's path, hash and environment.
SampleSet read_side(const BenchmarkTarget& target) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> digest{};
  SHA256File(target.executable.c_str(), digest.data());
  SampleSet side = read_samples(target.directory);
  for (Sample& sample : side) {
    sample.setup["executable"] = target.executable;
    sample.setup["executable SHA-256"] = digest.data();
    sample.setup["environment"] = fmt::to_string(fmt::join(target.environment, " "));
  }
  return side;
}

}  // namespace

std::optional<Sample> run_job(BenchmarkTarget& target, const Job& job,
                              const fs::path& output_directory) {
  ProcessResult& exit = target.last = execute_run(target, job, output_directory);
  // mdmini 0.1.0 refuses `false`, and writes no checkpoint once the key is removed.
  if (exit.has_code(ExitCode::BadInput) && exit.output.contains("output.checkpoint: expected")) {
    target.writes_checkpoint_by_default = false;
    exit = execute_run(target, job, output_directory);
  }
  if (!exit.is_ok()) return std::nullopt;
  try {
    return read_samples(output_directory)[0];
  } catch (const InputError& error) {
    exit = {ProcessResult::Termination::Exited, int(ExitCode::BadInput), error.what()};
    return std::nullopt;
  }
}

void interleave(const std::vector<BenchmarkTarget*>& targets, const Job& job, int first_round,
                int last_round,
                const std::function<void(const BenchmarkTarget&, double)>& after_run) {
  const std::size_t count = targets.size();
  for (int round = first_round; round <= last_round; ++round) {
    for (std::size_t i = 0; i < count; ++i) {
      BenchmarkTarget& target = *targets[round % 2 == 1 ? i : count - 1 - i];
      if (!target.last.is_ok()) continue;
      run_job(target, job, target.directory / fmt::format("{:03}", round));
      after_run(target, (round - 1 + double(i + 1) / double(count)) / last_round);
    }
  }
}

void ExecutablePair::require_device() {
  if (!job_.device.starts_with("gpu")) return;
  for (BenchmarkTarget& target : targets_) {
    target.last = execute({target.executable, "doctor", "--quiet", "--device", job_.device},
                          target.environment, job_.timeout_seconds);
    if (target.last.has_code(ExitCode::Machine)) {
      throw MachineError(fmt::format(
          "--device {}: {} ({}) has no GPU to use ({}). To compare on the CPU, pass --device cpu",
          job_.device, target.name, target.executable.string(), target.last.describe_failure()));
    }
    require_success(target);
  }
}

Strings ExecutablePair::freeze_tuning(const fs::path& runs_directory) {
  auto& [a, b] = targets_;
  a.directory = runs_directory / "a";
  b.directory = runs_directory / "b";
  const Sample tuned_a = run_tuning(a, job_, runs_directory / "tuning");
  const bool may_differ = tuned_a.has_auto_kernels && !tuned_a.kernel_set.empty();
  const Sample tuned_b = may_differ ? run_tuning(b, job_, runs_directory / "tuning-b") : tuned_a;
  a.tuning = tuned_a.tuning;
  b.tuning = (tuned_b.kernel_set == tuned_a.kernel_set ? tuned_a : tuned_b).tuning;
  Strings overrides = job_.overrides;
  overrides.insert(overrides.end(), a.tuning.begin(), a.tuning.end());
  return overrides;
}

std::array<SampleSet, 2> ExecutablePair::collect_samples(
    int repeat_count, const std::function<void(double)>& report_progress) {
  auto& [a, b] = targets_;
  interleave({&a, &b}, job_, round_count_ + 1, repeat_count,
             [&](const BenchmarkTarget& target, double fraction) {
               require_success(target);
               report_progress(fraction);
             });
  round_count_ = repeat_count;
  return {read_side(a), read_side(b)};
}

}  // namespace mdmini::perf
