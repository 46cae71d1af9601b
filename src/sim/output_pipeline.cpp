#include "sim/output_pipeline.hpp"

#include <utility>

namespace mdmini {

OutputPipeline::~OutputPipeline() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  job_submitted_.notify_all();
}

void OutputPipeline::wait_until_ready() {
  wait_and_rethrow([&] {
    return !failure_ && fetched_count_ == submitted_count_ &&
           submitted_count_ - finished_count_ < max_job_count_;
  });
}

void OutputPipeline::wait_until_idle() {
  wait_and_rethrow([] { return false; });
}

/// Waits until `condition` holds or no job is left.
void OutputPipeline::wait_and_rethrow(const std::function<bool()>& condition) {
  std::unique_lock lock(mutex_);
  phase_finished_.wait(lock, [&] { return finished_count_ == submitted_count_ || condition(); });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void OutputPipeline::submit(Job job) {
  {
    const std::lock_guard lock(mutex_);
    if (submitted_count_ - finished_count_ == threads_.size())
      threads_.emplace_back([this] { serve_jobs(); });
    next_job_ = std::move(job);
    ++submitted_count_;
  }
  job_submitted_.notify_one();
}

void OutputPipeline::serve_jobs() {
  while (true) {
    std::unique_lock lock(mutex_);
    job_submitted_.wait(lock, [&] { return next_job_ || is_closed_; });
    if (!next_job_) return;
    const Job job = *std::exchange(next_job_, std::nullopt);
    const std::size_t index = submitted_count_ - 1;
    lock.unlock();
    run_job(job, index);
  }
}

void OutputPipeline::run_job(const Job& job, std::size_t index) {
  std::exception_ptr failure;
  const auto run_phase = [&](const std::function<void()>& phase) {
    try {
      if (!failure) phase();
    } catch (...) {
      failure = std::current_exception();
    }
  };
  run_phase(job.fetch);
  std::unique_lock lock(mutex_);
  ++fetched_count_;
  phase_finished_.notify_all();
  lock.unlock();

  run_phase(job.convert);
  lock.lock();
  phase_finished_.wait(lock, [&] { return finished_count_ == index; });
  if (failure_) failure = failure_;
  lock.unlock();

  run_phase(job.write);
  lock.lock();
  failure_ = failure;
  ++finished_count_;
  phase_finished_.notify_all();
}

}  // namespace mdmini
