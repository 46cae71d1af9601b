// The writer threads of a run.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace mdmini {

/// Runs jobs of three phases. The `fetch` phases run one at a time and in order, as do the `write`
/// phases, while the phases of different jobs overlap. No job writes after one has failed.
class OutputPipeline {
 public:
  struct Job {
    std::function<void()> fetch;
    std::function<void()> convert;
    std::function<void()> write;
  };

  /// At most `max_job_count` jobs hold memory at a time. Threads start on demand.
  explicit OutputPipeline(std::size_t max_job_count) : max_job_count_(max_job_count) {}
  OutputPipeline(const OutputPipeline&) = delete;
  OutputPipeline& operator=(const OutputPipeline&) = delete;
  /// Finishes the submitted jobs.
  ~OutputPipeline();

  /// Waits until every job has fetched and another may be submitted. Rethrows a job's exception.
  void wait_until_ready();
  /// Call wait_until_ready first.
  void submit(Job job);
  /// Waits for every job. Rethrows a job's exception.
  void wait_until_idle();

 private:
  void serve_jobs();
  void run_job(const Job& job, std::size_t index);
  void wait_and_rethrow(const std::function<bool()>& condition);

  std::size_t max_job_count_;
  std::mutex mutex_;
  std::condition_variable job_submitted_;
  std::condition_variable phase_finished_;
  std::optional<Job> next_job_;
  std::size_t submitted_count_ = 0;
  std::size_t fetched_count_ = 0;
  std::size_t finished_count_ = 0;
  std::exception_ptr failure_;
  bool is_closed_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace mdmini
