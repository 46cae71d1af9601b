// Submits batches (kernels/common/batch_state.hpp) and recovers from list overflow. It calls no
// CUDA.
#pragma once

#include "cuda/tuning/kernel_config.hpp"
#include "model/backend.hpp"
#include "model/skin.hpp"

namespace mdmini::cuda {

constexpr std::int64_t kMaxStep = std::int64_t{1} << 61;

/// The launches of one CUDA graph.
struct BatchShape {
  int step_count = 0;
  int repeat_count = 1;  ///< batches in the graph, whose launches overlap across their boundaries
  bool has_rebuild = true;
  bool has_measurement = true;

  auto operator<=>(const BatchShape&) const = default;
};

/// What a Scheduler needs from a GPU. Between calls the GPU is idle.
class BatchDevice {
 public:
  virtual ~BatchDevice() = default;
  /// allocate_lists must follow.
  virtual void configure(const TuningProblem& problem, const KernelConfig& config) = 0;
  /// Discards the current lists.
  virtual void allocate_lists(const ListCapacity& capacity) = 0;
  /// Keeps the current lists.
  virtual void set_halo_capacity(std::uint32_t max_halo_size) = 0;
  /// Updates the host's BatchState, and returns the measurements that the batches made.
  virtual std::vector<Measurement> run_batches(std::int64_t batch_count, BatchShape shape) = 0;
  /// Describes BatchState::instability.
  virtual InstabilityError make_instability_error() = 0;
  virtual BoxLimitError make_box_limit_error() = 0;
  /// Centers the neighbor search on the current box, and calls Scheduler::set_box.
  virtual void follow_box() = 0;
  virtual void reset_timers() = 0;
};

class Scheduler {
 public:
  using MeasurementCallback = std::function<void(const Measurement&)>;

  Scheduler(BatchDevice& device, kernels::BatchState& batch, const TuningProblem& problem,
            std::optional<double> user_skin, LogCallback log)
      : device_(device),
        batch_(batch),
        problem_(problem),
        config_{.skin = user_skin.value_or(kDefaultSkin)},
        has_user_skin_(user_skin),
        log_(std::move(log)) {}

  /// Restarts at `state`, with a barostat if `rescale_every` is not 0. The first call also selects
  /// a configuration. set_box must precede it if the box or the segment differs.
  void load(const State& state, std::int64_t rescale_every = 0);
  /// Fits the configuration to another box of the neighbor search, and discards the lists.
  void set_box(Vec3d box_lengths, double r_cut);
  void configure(const KernelConfig& config);
  /// As Backend::advance.
  void advance(std::int64_t target, std::int64_t interval, const MeasurementCallback& callback);
  Measurement measure();
  /// Rebuilds stale lists without a measurement, so that a device fault is the rebuild's.
  void update_lists();
  /// Zeroes the timers and lifetime counts under `config`. Until end_sampling, the counts
  /// accumulate and a fallback is not logged, because a sample does not determine the run's kernel
  /// set.
  void begin_sample(const KernelConfig& config);
  void end_sampling() { is_sampling_ = false; }

  [[nodiscard]] const kernels::BatchState& get_batch_state() const { return batch_; }
  [[nodiscard]] const TuningProblem& get_problem() const { return problem_; }
  [[nodiscard]] const KernelConfig& get_config() const { return config_; }
  [[nodiscard]] bool has_user_skin() const { return has_user_skin_; }
  [[nodiscard]] int get_batch_size() const { return batch_size_; }
  /// Whether the device's lists match BatchState::required.
  [[nodiscard]] bool has_lists() const { return has_lists_; }

 private:
  [[nodiscard]] int get_target_batch_size() const;
  /// The first multiple of `interval` steps of the segment from `step` on.
  [[nodiscard]] std::int64_t round_up(std::int64_t step, std::int64_t interval) const;
  void update_batch_size();
  void run_many_batches(std::int64_t interval, const MeasurementCallback& callback);
  void run_one_batch(const MeasurementCallback& callback);
  void run_batches(std::int64_t batch_count, BatchShape shape, const MeasurementCallback& callback);
  void allocate_lists(const ListCapacity& capacity);
  void recover_from_overflow();

  BatchDevice& device_;
  kernels::BatchState& batch_;
  TuningProblem problem_;
  KernelConfig config_;
  bool has_user_skin_;
  /// The last argument of `configure`, and the problem that it was chosen for.
  KernelConfig chosen_config_;
  TuningProblem chosen_problem_{};
  LogCallback log_;
  ListCapacity allocated_{};
  double list_lifetime_ = 9;  ///< recent mean, in steps
  int batch_size_ = 1;
  std::int64_t resized_at_ = 0;
  std::int64_t segment_start_ = 0;
  std::int64_t halted_at_ = 0;  ///< or loaded
  std::int64_t graph_changed_at_ = 0;
  bool is_configured_ = false;
  bool has_lists_ = false;
  bool is_sampling_ = false;
};

/// The kernel set and launch shape of `config` at `skin`, if they fit `problem`.
std::optional<KernelConfig> refit_kernel_config(TuningProblem problem, const KernelConfig& config,
                                                double skin);

}  // namespace mdmini::cuda
