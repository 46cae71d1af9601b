#include "cpu/backend.hpp"
#include "cpu/engine.hpp"

namespace mdmini::cpu {
namespace {

/// Every other particle is a neighbor, and the formulas are the scalar ones that the GPU has.
template <class F>
class AllPairs {
 public:
  static constexpr bool kIsReference = true;
  static constexpr double kPairWeight = 0.5;

  explicit AllPairs(SimdLevel simd_level) : simd_level_(simd_level) {}

  void rebuild(const StepParameters<F>& /*physics*/, Vec3d /*sides*/, Particles<F>& particles,
               int /*threads*/, StageTimer& /*timer*/) {
    size_ = static_cast<int>(particles.size());
  }

  void prepare_forces(const StepParameters<F>& /*physics*/, const Particles<F>& /*particles*/,
                      int /*threads*/) {}

  void pair_forces(const StepParameters<F>& parameters, const Position<F>* position,
                   std::uint32_t begin, std::uint32_t end, PairForce<F>* forces) const {
    dispatch_coefficient_storage(parameters.pairs.storage, [&](auto storage) {
      this->template pair_forces<storage>(parameters, position, begin, end, forces);
    });
  }

  void pair_sums(const StepParameters<F>& parameters, const Position<F>* position,
                 std::uint32_t begin, std::uint32_t end,
                 PairSums<typename F::EnergyReal>* sums) const {
    dispatch_simd(simd_level_, [&] {
      for (std::uint32_t i = begin; i < end; ++i) {
        sums[i - begin] =
            sum_pairs(parameters, parameters.geometry, static_cast<int>(position[i].type),
                      make_neighbor_walker(i, parameters.geometry, position, *this));
      }
    });
  }

  void for_each(std::uint32_t i, const auto& visit) const {
    for (int j = 0; j < static_cast<int>(i); ++j) visit(j);
    for (int j = static_cast<int>(i) + 1; j < size_; ++j) visit(j);
  }

  [[nodiscard]] std::int64_t count_entries() const { return 0; }
  [[nodiscard]] std::uint64_t get_byte_count() const { return 0; }
  [[nodiscard]] NeighborListSnapshot download_neighbor_list(
      const Particles<F>& /*particles*/) const {
    return {};
  }

 private:
  template <CoefficientStorage kStorage>
  void pair_forces(const StepParameters<F>& parameters, const Position<F>* position,
                   std::uint32_t begin, std::uint32_t end, PairForce<F>* forces) const {
    dispatch_simd(simd_level_, [&] {
      for (std::uint32_t i = begin; i < end; ++i) {
        forces[i - begin] = sum_pair_forces<F, kStorage>(
                                parameters.pairs, static_cast<int>(position[i].type),
                                make_neighbor_walker(i, parameters.geometry, position, *this))
                                .template as<Plain<typename F::Real>>();
      }
    });
  }

  SimdLevel simd_level_;
  int size_ = 0;
};

}  // namespace

std::unique_ptr<Backend> make_all_pairs_backend(const System& system,
                                                const ComputeConfig& compute) {
  return make_cpu_backend<AllPairs>(system, compute, detect_simd_level());
}

}  // namespace mdmini::cpu
