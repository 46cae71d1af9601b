// The CPU backend, for one precision and one neighbor search: NeighborLists or AllPairs.
#pragma once

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <bitset>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "cpu/parallel.hpp"
#include "cpu/particles.hpp"
#include "cpu/simd/kernels.hpp"
#include "cpu/simd_level.hpp"
#include "cpu/stage_timer.hpp"
#include "model/cells.hpp"
#include "model/fault_injection.hpp"
#include "model/reduced_system.hpp"
#include "model/skin.hpp"
#include "physics/minimizer.hpp"
#include "physics/neighbor/pair_check.hpp"
#include "util/host.hpp"

namespace mdmini::cpu {

template <class F, class Search>
class CpuBackend final : public Backend {
 public:
  CpuBackend(const System& system, const ComputeConfig& compute, SimdLevel simd_level)
      : reduced_(system),
        is_evaluation_only_(system.is_evaluation_only),
        has_user_skin_(compute.skin),
        has_pair_check_(!Search::kIsReference && compute.launch.pair_check.value_or(true)),
        simd_level_(simd_level),
        search_(simd_level) {
    // Below a few hundred particles each, threads cost more than they give.
    const int useful = std::max(1, static_cast<int>(system.size() / 400));
    threads_ = compute.threads.value_or(std::min(useful, omp_get_max_threads()));
    set_skin(compute.skin ? *compute.skin / reduced_.get_units().length : kDefaultSkin);
  }

  void load(const State& state) override {
    reduced_.load(state);
    set_skin(skin_);
    const auto size = static_cast<double>(state.position.size());
    const double density =
        estimate_local_density(state, reduced_.get_box_lengths(), parameters_.list_radius2);
    const double neighbors =
        std::min(size, estimate_neighbor_count(density, parameters_.list_radius2));
    require_memory(fmt::format("{} particles with {:.0f} neighbors each", size, neighbors),
                   size * (270 + 4 * sizeof(Position<F>) + 5 * neighbors), "this machine",
                   get_host_memory_bytes());
    particles_.position = reduced_.get_positions(state);
    particles_.next_position.resize(state.position.size());
    particles_.velocity = reduced_.get_velocities(state);
    particles_.id.resize(state.position.size());
    std::iota(particles_.id.begin(), particles_.id.end(), 0U);
    particles_.image_by_id = state.image;
    thermostat_ = Thermostat::restore(state.thermostat);
    barostat_ = state.barostat;
    minimizer_ = state.minimizer;
    step_ = loaded_at_ = state.step;
  }

  void tune(const State& state, std::int64_t steps) override {
    constexpr std::int64_t kTrialSteps = 40;
    if (has_user_skin_ || Search::kIsReference || steps < 10 * kTrialSteps) return;
    load(state);
    parameters_.barostat.every = 0;
    try {
      step();  // the first rebuild also allocates
      reset_timers();
      for (int i = 0; i < kTrialSteps; ++i) step();
    } catch (const UnstableError&) {
      return;  // the run itself will find and report it
    }
    const double rebuilding = timer_.get_seconds(Stage::Bin) + timer_.get_seconds(Stage::Scan) +
                              timer_.get_seconds(Stage::Sort) + timer_.get_seconds(Stage::List);
    set_skin(predict_best_skin({reduced_.get_r_cut(), skin_,
                                double(search_.count_entries()) / particles_.size(),
                                timer_.get_seconds(Stage::Step), rebuilding}));
  }

  std::int64_t advance(std::int64_t target, std::int64_t thermo_every,
                       std::vector<Thermo>& rows) override {
    while (step_ < target && minimizer_.is_converged == 0) {
      const std::int64_t from = step_;
      parameters_.is_minimizing() ? minimize() : step();
      if (from < step_ && step_ < target && is_multiple_of(thermo_every)) rows.push_back(measure());
    }
    return step_;
  }

  Thermo measure() override { return reduced_.to_thermo(sum_observables()); }

  std::function<StateSnapshot()> capture(bool with_force) override {
    auto out = std::make_shared<Exported<F>>();
    out->measurement = begin_measurement();
    out->minimizer = minimizer_;
    out->image = particles_.image_by_id;
    out->position.resize(particles_.size());
    out->velocity.resize(particles_.size());
    out->force.resize(with_force ? particles_.size() : 0);
    for_each_on_step_state([&](auto /*begin*/, auto /*end*/, const auto& for_each_particle) {
      for_each_particle([&](std::uint32_t i, const OnStepState<F>& on_step) {
        const std::uint32_t id = particles_.id[i];
        out->position[id] = particles_.position[i].at;
        out->velocity[id] = on_step.velocity;
        if (with_force) out->force[id] = on_step.force;
        return on_step.cause;
      });
    });
    return [this, out] { return reduced_.to_capture(std::move(*out)); };
  }

  NeighborListSnapshot download_neighbor_list() override {
    refresh_lists();
    NeighborListSnapshot layout = search_.download_neighbor_list(particles_);
    layout.built_at = built_at_;
    return layout;
  }

  void reset_timers() override { timer_ = {}; }

  BackendReport report() override {
    BackendReport report;
    report.skin = skin_ * reduced_.get_units().length;
    report.threads = threads_;
    report.rebuilds = timer_.get_call_count(Stage::List);
    report.list_entries = search_.count_entries();
    report.memory_bytes = search_.get_byte_count() +
                          particles_.size() * (3 * sizeof(Position<F>) + 16) +
                          forces_.size() * sizeof(PairForce<F>);
    report.kernels = timer_.report();
    return report;
  }

 private:
  struct ChunkResult {
    std::uint64_t instability = Instability::kNone;
    bool stale = false;
    std::bitset<kChunk> displaced;
    ExactSum energy{};

    void add(std::size_t index, const StepResult& result) {
      stale |= result.stale;
      if (result.exceeds_half_skin) displaced[index] = true;
      energy += result.energy;
    }

    void record_instability(std::uint32_t id, InstabilityCause cause) {
      if (cause != InstabilityCause::None)
        instability = std::min(instability, Instability::encode(id, cause));
    }
  };

  /// Also takes over any change of the segment or the box.
  void set_skin(double skin) {
    parameters_ = reduced_.get_parameters();
    reduced_.set_skin(skin_ = skin, has_pair_check_, parameters_);
    if (!Search::kIsReference) inject_fault(parameters_);
    stale_ = true;
  }

  [[nodiscard]] bool is_multiple_of(std::int64_t every) const {
    return every > 0 && (step_ - reduced_.get_segment_start()) % every == 0;
  }

  [[nodiscard]] Measurement begin_measurement() const {
    return {step_, {}, thermostat_.save(), barostat_, {}};
  }

  void refresh_lists() {
    if (!stale_) return;
    search_.rebuild(parameters_, reduced_.get_box_lengths(), particles_, threads_, timer_);
    built_at_ = step_;
    stale_ = false;
    forces_known_ = false;
  }

  [[nodiscard]] StepContext get_context() const {
    return {step_, step_ == loaded_at_ || parameters_.is_minimizing(), thermostat_.rescaling};
  }

  /// Calls body(begin, end, forces, result) on each chunk. Throws InstabilityError.
  void evaluate_forces(Stage stage, const auto& body) {
    refresh_lists();
    chunk_results_.assign(count_chunks(particles_.size()), {});
    // A measurement stores its forces for the step that follows.
    const bool has_forces = std::exchange(forces_known_, false);
    const bool stores_forces = has_forces || stage == Stage::Measure;
    if (stores_forces) forces_.resize(chunk_results_.size() * kChunk);
    if (is_injected(parameters_.injected_fault, InjectedFault::Crash)) std::abort();
    timer_.time(stage, [&] {
      if (!has_forces) search_.prepare_forces(parameters_, particles_, threads_);
      for_each_chunk(particles_.size(), threads_, [&](auto chunk, auto begin, auto end) {
        PairForce<F> local_forces[kChunk];
        PairForce<F>* forces = stores_forces ? &forces_[begin] : local_forces;
        if (!has_forces)
          search_.pair_forces(parameters_, particles_.position.data(), begin, end, forces);
        ChunkResult outcome;
        body(begin, end, forces, outcome);
        chunk_results_[chunk] = outcome;
      });
    });
    forces_known_ = stage == Stage::Measure;
    std::uint64_t instability = Instability::kNone;
    for (const ChunkResult& outcome : chunk_results_)
      instability = std::min(instability, outcome.instability);
    if (instability != Instability::kNone) {
      throw reduced_.make_instability_error(step_, instability, particles_.position, particles_.id);
    }
  }

  /// Calls per_chunk(begin, end, for_each_particle) on each chunk. for_each_particle(visit) calls
  /// visit(i, on_step), which returns an InstabilityCause.
  void for_each_on_step_state(const auto& per_chunk) {
    evaluate_forces(
        Stage::Measure, [&](auto begin, auto end, const auto* forces, ChunkResult& outcome) {
          dispatch_simd(simd_level_, [&] {
            per_chunk(begin, end, [&](const auto& visit) {
              for (std::uint32_t i = begin; i < end; ++i) {
                const OnStepState<F> on_step = apply_second_half_kick<F, true>(
                    parameters_, reduced_.get_texels(), get_context(), particles_.position[i],
                    particles_.velocity[i].v, forces[i - begin]);
                outcome.record_instability(particles_.id[i], visit(i, on_step));
              }
            });
          });
        });
  }

  Measurement sum_observables() {
    const bool allows_overlaps =
        parameters_.is_minimizing() || (is_evaluation_only_ && std::is_same_v<F, Double>);
    std::vector<Measurement> by_chunk(count_chunks(particles_.size()));
    for_each_on_step_state(
        [&](std::uint32_t begin, std::uint32_t end, const auto& for_each_particle) {
          PairSums<typename F::EnergyReal> pair_sums[kChunk];
          search_.pair_sums(parameters_, particles_.position.data(), begin, end, pair_sums);
          Measurement sums{};
          const auto add_excess = [&](int k, double term) {
            sums.excess[k] += term;
            return allows_overlaps;
          };
          const ObservableSink<decltype(add_excess)> sink{sums.observables, add_excess};
          for_each_particle([&](std::uint32_t i, const OnStepState<F>& on_step) {
            const int type = static_cast<int>(particles_.position[i].type);
            const InstabilityCause pairs =
                observe_sums(parameters_, pair_sums[i - begin], Search::kPairWeight, sink);
            const InstabilityCause own = observe_particle(parameters_, type, on_step, sink);
            return pairs != InstabilityCause::None ? pairs : own;
          });
          by_chunk[begin / kChunk] = sums;
        });
    Measurement total = begin_measurement();
    for (const Measurement& sums : by_chunk) {
      for (int k = 0; k < Observables::kCount; ++k) {
        total.observables.sums[k] += sums.observables.sums[k];
        total.excess[k] += sums.excess[k];
      }
    }
    return total;
  }

  void step_chunk(std::uint32_t begin, std::uint32_t end, const PairForce<F>* forces,
                  ChunkResult& outcome) {
    const auto add_result = [&](std::uint32_t i, const StepResult& result) {
      outcome.record_instability(particles_.id[i], result.cause);
      outcome.add(i - begin, result);
    };
    if constexpr (Search::kIsReference) {
      dispatch_flag(parameters_.is_driven(), [&](auto is_driven) {
        dispatch_simd(simd_level_, [&] {
          for (std::uint32_t i = begin; i < end; ++i) {
            add_result(
                i, step_particle<F, is_driven>(
                       parameters_, parameters_.geometry, reduced_.get_texels(), get_context(),
                       forces[i - begin], particles_.next_position[i] = particles_.position[i],
                       particles_.velocity[i], particles_.id[i], particles_.image_by_id.data()));
          }
        });
      });
    } else {
      StepFlags flags[kChunk];
      outcome.energy = std::get<StepKernel<F>>(select_kernels(simd_level_))(
          parameters_, reduced_.get_texels(), get_context(),
          {end - begin, forces, &particles_.id[begin], &particles_.position[begin],
           &particles_.next_position[begin], &particles_.velocity[begin], flags});
      for (std::uint32_t i = begin; i < end; ++i) {
        if (flags[i - begin].bits == 0) continue;
        add_result(i, flags[i - begin].get_result());
        const Vec3i change = flags[i - begin].get_image_change();
        if (change == Vec3i{}) continue;
        Vec3i& image = particles_.image_by_id[particles_.id[i]];
        image = image + change;
      }
    }
  }

  void step() {
    const bool rescales = is_multiple_of(parameters_.barostat.every);
    const BarostatState next_box = rescales ? compute_next_box() : barostat_;
    evaluate_forces(Stage::Step,
                    [&](auto begin, auto end, const auto* forces, ChunkResult& outcome) {
                      step_chunk(begin, end, forces, outcome);
                    });
    particles_.position.swap(particles_.next_position);
    for (const ChunkResult& outcome : chunk_results_) thermostat_.sum += outcome.energy;
    thermostat_.sum = thermostat_.sum.normalize();
    if (parameters_.thermostat.is_rescaling() &&
        !is_injected(parameters_.injected_fault, InjectedFault::NeverLaunched)) {
      timer_.time(Stage::Thermostat, [&] {
        thermostat_.advance(parameters_.thermostat, BussiNoise::draw(parameters_.thermostat, step_),
                            step_);
      });
    }
    finish_step();
    if (rescales) timer_.time(Stage::Barostat, [&] { set_box(next_box); });
  }

  BarostatState compute_next_box() {
    const BarostatState next =
        Rescaler(parameters_.barostat, parameters_.thermostat, barostat_, step_)
            .rescale(sum_observables().observables.get_virial());
    if (parameters_.barostat.limits.contains(next.box_scale)) return next;
    throw reduced_.make_box_limit_error(step_, barostat_.box_scale);
  }

  void set_box(const BarostatState& box) {
    barostat_ = box;
    parameters_.geometry.set_lengths(parameters_.barostat.lengths, box.box_scale);
    if (parameters_.barostat.listed.contains(box.box_scale)) return;
    reduced_.set_box_scale(box.box_scale);
    set_skin(skin_);
  }

  /// One iteration, unless the forces are within the tolerance.
  void minimize() {
    minimizer_forces_.resize(particles_.size());
    std::vector<MinimizerSums> by_chunk(count_chunks(particles_.size()));
    evaluate_forces(Stage::Force, [&](auto begin, auto end, const auto* forces, ChunkResult&) {
      dispatch_simd(simd_level_, [&] {
        for (std::uint32_t i = begin; i < end; ++i) {
          minimizer_forces_[i] = forces[i - begin].template as<typename F::Real>();
          by_chunk[begin / kChunk] += prepare_minimizer_force(
              parameters_, reduced_.get_texels(), minimizer_, particles_.position[i],
              particles_.velocity[i].v, minimizer_forces_[i]);
        }
      });
    });
    MinimizerSums totals{};
    for (const MinimizerSums& sums : by_chunk) totals += sums;
    const MinimizerMove move = advance_minimizer(parameters_.minimizer, totals, minimizer_);
    if (minimizer_.is_converged != 0) return;
    timer_.time(Stage::Minimize, [&] {
      for_each_chunk(particles_.size(), threads_, [&](auto chunk, auto begin, auto end) {
        dispatch_simd(simd_level_, [&] {
          for (std::uint32_t i = begin; i < end; ++i) {
            chunk_results_[chunk].add(
                i - begin, move_downhill(parameters_, move, minimizer_forces_[i],
                                         particles_.position[i], particles_.velocity[i],
                                         particles_.id[i], particles_.image_by_id.data()));
          }
        });
      });
    });
    finish_step();
  }

  void finish_step() {
    for (const ChunkResult& outcome : chunk_results_) stale_ |= outcome.stale;
    if constexpr (!Search::kIsReference) {
      if (has_pair_check_ && !stale_) timer_.time(Stage::PairCheck, [&] { check_missed_pairs(); });
    }
    ++step_;
  }

  void check_missed_pairs() {
    std::size_t displaced = 0;
    for (const ChunkResult& outcome : chunk_results_) displaced += outcome.displaced.count();
    if (displaced == 0) return;
    std::atomic<bool> stale = displaced > get_max_displaced_count(particles_.size());
    for_each_chunk(particles_.size(), threads_, [&](auto chunk, auto begin, auto end) {
      if (stale || chunk_results_[chunk].displaced.none()) return;
      dispatch_simd(simd_level_, [&] {
        for (std::uint32_t i = begin; i < end; ++i) {
          if (chunk_results_[chunk].displaced[i - begin] &&
              search_.get_cell_sort().has_missed_pair(parameters_, particles_, i))
            stale = true;
        }
      });
    });
    stale_ = stale;
  }

  ReducedSystem<F> reduced_;
  StepParameters<F> parameters_{};
  bool is_evaluation_only_;
  bool has_user_skin_;
  bool has_pair_check_;
  SimdLevel simd_level_;
  double skin_ = 0;
  int threads_ = 1;
  Particles<F> particles_;
  Search search_;
  Thermostat thermostat_{};
  BarostatState barostat_;
  MinimizerState minimizer_{};
  std::vector<Real3<F>> minimizer_forces_;
  std::int64_t step_ = 0;
  std::int64_t loaded_at_ = 0;
  std::int64_t built_at_ = 0;
  bool stale_ = true;
  std::vector<PairForce<F>> forces_;
  bool forces_known_ = false;
  std::vector<ChunkResult> chunk_results_;
  StageTimer timer_;
};

template <template <class> class Search>
std::unique_ptr<Backend> make_cpu_backend(const System& system, const ComputeConfig& compute,
                                          SimdLevel simd_level) {
  return dispatch_precision(system.precision, [&](auto format) -> std::unique_ptr<Backend> {
    using F = decltype(format);
    return std::make_unique<CpuBackend<F, Search<F>>>(system, compute, simd_level);
  });
}

}  // namespace mdmini::cpu
