// A System in engine units and one precision: the tables that a backend uploads, and the conversion
// of its arrays and sums back to the user's units.
#pragma once

#include <span>

#include "model/backend.hpp"
#include "model/units.hpp"
#include "physics/observables.hpp"
#include "util/errors.hpp"

namespace mdmini {

/// Particles at a whole step, by id.
template <class F>
struct Exported {
  Measurement measurement{};  ///< its sums are unused
  MinimizerState minimizer{};
  std::vector<Coord3<F>> position;
  std::vector<Vec3i> image;
  std::vector<Real3<F>> velocity;
  std::vector<Real3<F>> force;
};

template <class F>
class ReducedSystem {
 public:
  using Texel = Plain<typename F::Real>;

  explicit ReducedSystem(const System& system);
  ReducedSystem(const ReducedSystem&) = delete;

  /// Selects the segment and the box of `state`.
  void load(const State& state);
  /// Sets the box. With a barostat, the neighbor search then serves a range of scales around it:
  /// its box is the largest of them, in which its cutoff is that of the smallest.
  void set_box_scale(double box_scale);

  /// With pointers into this object, and no skin yet.
  [[nodiscard]] const StepParameters<F>& get_parameters() const { return parameters_; }
  /// Sets the list radius and the DisplacementCheck in a backend's copy of the parameters.
  void set_skin(double skin, bool pair_check, StepParameters<F>& parameters) const;

  [[nodiscard]] const Units& get_units() const { return units_; }
  /// These two are those of the neighbor search.
  [[nodiscard]] Vec3d get_box_lengths() const { return box_lengths_; }
  [[nodiscard]] double get_r_cut() const { return r_cut_; }
  [[nodiscard]] std::int64_t get_segment_start() const {
    return segment_state_.get_segment_start();
  }
  [[nodiscard]] const auto& get_coefficients() const { return coefficients_; }
  [[nodiscard]] const auto& get_pair_energies() const { return pair_energies_; }
  [[nodiscard]] const auto& get_type_parameters() const { return type_parameters_; }
  [[nodiscard]] HostTexels<Texel> get_texels() const {
    return {texels_.data(), parameters_.field.size + Vec3i{2, 2, 2}};
  }

  [[nodiscard]] std::vector<Position<F>> get_positions(const State& state) const;
  [[nodiscard]] std::vector<Velocity<F>> get_velocities(const State& state) const;
  [[nodiscard]] StateSnapshot to_capture(Exported<F> exported) const;
  [[nodiscard]] Thermo to_thermo(const Measurement& measurement) const;
  /// The field's energy of a particle, in the user's units.
  [[nodiscard]] double get_field_energy(Coord3<F> at, int type) const;
  /// `code` is from Instability::encode. `positions` are those at `step`, in the order of `ids`.
  [[nodiscard]] InstabilityError make_instability_error(std::int64_t step, std::uint64_t code,
                                                        std::span<const Position<F>> positions,
                                                        std::span<const std::uint32_t> ids) const;
  /// `box_scale` is the last one within the limits.
  [[nodiscard]] BoxLimitError make_box_limit_error(std::int64_t step, double box_scale) const;

 private:
  [[nodiscard]] const Segment& get_segment() const {
    return system_.segments[segment_state_.get_segment_index()];
  }
  [[nodiscard]] Ramp make_ramp(double first, std::optional<double> last, double unit) const;
  void reduce_pairs();
  void reduce_types();
  void reduce_barostat();
  void reduce_field();

  const System& system_;
  Units units_;
  State segment_state_;  ///< the loaded state's step and finished segments
  Vec3d box_lengths_{};
  double r_cut_ = 0;
  StepParameters<F> parameters_{};
  std::vector<PairPotential<typename F::Real>> coefficients_;
  std::vector<PairEnergy<F>> pair_energies_;
  std::vector<TypeParameters<F>> type_parameters_;
  std::vector<Texel> texels_;
  double field_offset_ = 0;  ///< subtracted from the grid, to preserve float precision
  double max_field_strength_ = 0;
  // In the user's units, and at a box scale of 1:
  double field_offset_energy_ = 0;
  double tail_energy_ = 0;
  double tail_pressure_ = 0;
};

/// Calls `action` with a value of Fixed, Single or Double.
auto dispatch_precision(Precision precision, const auto& action) {
  if (precision == Precision::Fixed) return action(Fixed{});
  if (precision == Precision::Single) return action(Single{});
  return action(Double{});
}

}  // namespace mdmini
