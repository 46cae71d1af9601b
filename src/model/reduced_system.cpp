#include "model/reduced_system.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "model/cells.hpp"

namespace mdmini {

namespace {

double get_min_length(Vec3d lengths) { return std::min({lengths.x, lengths.y, lengths.z}); }

}  // namespace

template <class F>
ReducedSystem<F>::ReducedSystem(const System& system) : system_(system), units_(system) {
  parameters_.energy_limit = 0x1p48 / static_cast<double>(system.size());
  for (int axis = 0; axis < 3; ++axis)
    parameters_.barostat.lengths[axis] = system.composition.box.length[axis] / units_.length;
  if (system.field) reduce_field();
  load({});
}

template <class F>
void ReducedSystem<F>::load(const State& state) {
  segment_state_.step = state.step;
  segment_state_.finished_segments = state.finished_segments;
  units_ = Units(system_, state.get_segment_index());
  const Segment& segment = get_segment();
  const ThermostatConfig thermostat = segment.thermostat.value_or(ThermostatConfig{});
  const double max_kT = thermostat.get_max_kT();
  parameters_.thermostat = {segment.thermostat ? thermostat.kind : ThermostatKind::None,
                            make_ramp(thermostat.kT, thermostat.last_kT, units_.energy),
                            max_kT > 0 ? units_.energy / max_kT : 0,
                            thermostat.tau / system_.dt,
                            system_.get_degrees_of_freedom(segment),
                            system_.get_random_key()};
  parameters_.minimizer = {};
  if (segment.minimize) {
    const double unit = get_max_force_scale(system_);
    parameters_.minimizer = {units_.force / unit, segment.minimize->force_tolerance / unit};
  }
  parameters_.field.energy_per_texel = units_.force * units_.length / units_.energy;
  reduce_pairs();
  reduce_types();
  reduce_barostat();
  set_box_scale(state.barostat.box_scale);
}

template <class F>
Ramp ReducedSystem<F>::make_ramp(double first, std::optional<double> last, double unit) const {
  const std::int64_t steps = std::max<std::int64_t>(get_segment().steps, 1);
  return {first / unit, (last.value_or(first) - first) / unit / double(steps), get_segment_start(),
          steps};
}

template <class F>
void ReducedSystem<F>::set_box_scale(double box_scale) {
  BarostatConstants& barostat = parameters_.barostat;
  double margin = 0;
  if (barostat.every > 0) {
    // Five standard deviations of the scale in equilibrium. The upper bound keeps a step within
    // the range of a DisplacementCheck's reference position.
    const Rescaler rescaler(barostat, parameters_.thermostat, {box_scale}, segment_state_.step);
    const double deviation = rescaler.get_amplitude() / std::sqrt(2 * barostat.coupling) / 3;
    margin = std::clamp(5 * deviation, 0.003, 0.02);
  }
  barostat.listed = {box_scale * (1 - margin), box_scale * (1 + margin)};
  box_lengths_ = barostat.lengths * barostat.listed.max;
  r_cut_ = get_max_r_cut(system_) / units_.length * ((1 + margin) / (1 - margin));
  parameters_.geometry.set_lengths(barostat.lengths, box_scale);
  parameters_.geometry.length_per_top_count = (box_lengths_ * 0x1p-32).template as<float>();
  const double step_limit = 0.49 * get_min_length(barostat.lengths * barostat.listed.min);
  parameters_.step_limit2 = static_cast<float>(step_limit * step_limit);
}

template <class F>
void ReducedSystem<F>::reduce_barostat() {
  BarostatConstants& constants = parameters_.barostat;
  constants.every = 0;
  const std::optional<BarostatConfig>& barostat = get_segment().barostat;
  if (!barostat) return;
  const double unit = units_.energy / cube(units_.length);
  constants.every = barostat->get_interval(system_.dt);
  constants.pressure = make_ramp(barostat->pressure, barostat->last_pressure, unit);
  constants.coupling = double(constants.every) * system_.dt / barostat->tau;
  constants.compressibility = barostat->compressibility.value_or(0) * unit;
  constants.particle_count = double(system_.size());
  constants.tail_energy = tail_energy_ / units_.energy;
  constants.tail_pressure = tail_pressure_ / unit;
  // With this margin, the cutoffs that reduce_pairs sets for the first box serve every other.
  constants.limits = {
      2 * (1 + 1e-5) * get_max_r_cut(system_) / units_.length / get_min_length(constants.lengths),
      get_max_box_scale(system_)};

  const std::vector<double> counts = system_.composition.count_types();
  double epsilon = 0;
  double sigma3 = 0;
  for (int a = 0; a < system_.get_type_count(); ++a) {
    for (int b = 0; b < system_.get_type_count(); ++b) {
      const PairParams& pair = system_.get_pair(a, b);
      if (!pair.interacts()) continue;
      const double weight =
          counts[a] / constants.particle_count * (counts[b] / constants.particle_count);
      epsilon += weight * pair.epsilon / units_.energy;
      sigma3 += weight * cube(pair.sigma / units_.length);
    }
  }
  const double density = constants.particle_count / constants.lengths.product();
  constants.pair_modulus = 36 * epsilon * density * cube(density * sigma3) * (density * sigma3);
}

template <class F>
void ReducedSystem<F>::reduce_pairs() {
  coefficients_.clear();
  pair_energies_.clear();
  tail_energy_ = tail_pressure_ = 0;
  // At half the box length two images tie. Keep that distance beyond r_cut despite rounding.
  const double half_length = 0.5 * get_min_length(parameters_.barostat.lengths);
  const double max_r_cut = sizeof(Texel) == 4 ? half_length * (1 - 0x1p-21) - 2 * kGridSpacing
                                              : half_length * (1 - 0x1p-49);
  const std::vector<double> counts = system_.composition.count_types();
  const double volume = system_.composition.box.length.product();
  bool smooths = false;
  double strong_range = 1;  // no pair further apart has a force of 2^22

  for (int a = 0; a < system_.get_type_count(); ++a) {
    for (int b = 0; b < system_.get_type_count(); ++b) {
      const PairParams& pair = system_.get_pair(a, b);
      auto& force = coefficients_.emplace_back();
      auto& energy = pair_energies_.emplace_back();
      if (!pair.interacts()) continue;

      const double sigma = pair.sigma / units_.length;
      const double r_cut = std::min(pair.r_cut / units_.length, max_r_cut);
      const double r_on = pair.r_on / units_.length;
      const bool xplor = system_.mode == PairMode::Xplor;
      const bool shifts_force = system_.mode == PairMode::ForceShift;
      const double smoothing = shifts_force            ? force.get_force_shift_smoothing(r_cut)
                               : xplor && r_on < r_cut ? 1 / (r_cut * r_cut - r_on * r_on)
                                                       : 0;
      const double epsilon = pair.epsilon / (units_.force * units_.length);
      force = force.make(epsilon, sigma, r_cut, smoothing);
      // A lattice can put pairs exactly at the cutoff. In `double`, each tile rounds such a
      // distance differently, so the cutoff test excludes them by a margin above that rounding.
      if (kCoordBits<F> == 64 && smoothing <= 0) force.r_cut2 = r_cut * r_cut * (1 - 0x1p-46);
      energy.potential =
          energy.potential.make(pair.epsilon / units_.energy, sigma, r_cut, smoothing);
      if (system_.mode == PairMode::Shift || shifts_force || (xplor && pair.r_on > pair.r_cut)) {
        const auto& potential = energy.potential;
        energy.shift = (shifts_force ? potential.template evaluate<false, true>(potential.r_cut2)
                                     : potential.template evaluate<false>(potential.r_cut2))
                           .energy;
      }
      smooths |= smoothing != 0;
      strong_range = std::max(
          strong_range, force.get_strong_force_range(epsilon, sigma, r_cut, smoothing, 0x1p22));
      if (!system_.tail_correction) continue;
      const auto [tail_energy, tail_pressure] =
          force.compute_tail(pair.epsilon, pair.sigma, pair.r_cut, counts[a], counts[b], volume);
      tail_energy_ += tail_energy;
      tail_pressure_ += tail_pressure;
    }
  }
  using enum CoefficientStorage;
  const int types = system_.get_type_count();
  const CoefficientStorage storage = smooths || types > 2 ? Table : types == 2 ? TwoTypes : OneType;
  CoefficientStorage refined = storage == Table && !smooths ? PlainTable : storage;
  if (smooths && types == 1 && system_.mode == PairMode::Xplor) refined = OneTypeXplor;
  if (smooths && types <= 2 && system_.mode == PairMode::ForceShift) refined = TwoTypesShifted;
  parameters_.pairs = {.coefficients = coefficients_.data(),
                       .first = coefficients_.front(),
                       .types = types,
                       .storage = storage,
                       .refined_storage = refined,
                       .int32_sum_limit = float(
                           0.99 * 0x1p31 / std::max(get_max_r_cut(system_) / units_.length, 1.0)),
                       .fast_round_limit = float(0.99 * 0x1p22 / strong_range),
                       .injected_fault = InjectedFault::None};
  parameters_.pair_energies = pair_energies_.data();
}

template <class F>
void ReducedSystem<F>::reduce_types() {
  const Segment& segment = get_segment();
  const double drag = segment.has(ThermostatKind::Langevin) ? segment.thermostat->gamma : 0;
  const double max_kT = segment.thermostat ? segment.thermostat->get_max_kT() / units_.energy : 0;
  type_parameters_.clear();
  for (const double user_mass : system_.composition.masses) {
    const double field_strength =
        max_field_strength_ > 0
            ? system_.field->strength[type_parameters_.size()] / max_field_strength_
            : 0;
    const double mass = user_mass * units_.velocity * units_.velocity / units_.energy;
    const double half_kick = 0.5 * units_.force * system_.dt / (user_mass * units_.velocity);
    const double max_force = sizeof(Texel) == 4 ? kPairForceCeiling / 4 : 1e154;
    const double force_limit =
        system_.is_evaluation_only ? max_force : std::min(0.25 / half_kick, max_force);
    // The noise is computed from the rounded damping, so that fluctuation-dissipation gives exactly
    // kT.
    const auto damping = static_cast<Texel>(portable::exp(-drag * system_.dt / user_mass).value);
    const double noise = std::sqrt((1.0 - damping) * (1.0 + damping) * max_kT / mass);
    type_parameters_.push_back(
        {static_cast<Texel>(half_kick), static_cast<Texel>(force_limit * force_limit),
         Texel(field_strength), damping, static_cast<Texel>(noise), segment.minimize ? 0 : mass});
  }
  parameters_.type_parameters = type_parameters_.data();
}

template <class F>
void ReducedSystem<F>::reduce_field() {
  const Field& field = *system_.field;
  const auto [lowest, highest] = std::ranges::minmax(field.grid.energy);
  field_offset_ = std::clamp(0.0, lowest, highest);
  const std::vector<double> counts = system_.composition.count_types();
  for (int type = 0; type < system_.get_type_count(); ++type) {
    max_field_strength_ = std::max(max_field_strength_, std::abs(field.strength[type]));
    field_offset_energy_ += counts[type] * field.strength[type] * field_offset_;
  }

  const Vec3i size = parameters_.field.size = field.grid.size;
  const double texel_unit = units_.force * units_.length;
  for (int axis = 0; axis < 3; ++axis) {
    parameters_.field.force_per_difference[axis] =
        -2.0 * size[axis] / parameters_.barostat.lengths[axis];
  }
  texels_.reserve(get_texels().size.template as<std::size_t>().product());
  for (int z = -1; z <= size.z; ++z) {
    for (int y = -1; y <= size.y; ++y) {
      const std::size_t row = std::size_t((z + size.z) % size.z) * size.y + (y + size.y) % size.y;
      for (int x = -1; x <= size.x; ++x) {
        const double energy = field.grid.energy[row * size.x + (x + size.x) % size.x];
        const double texel = (energy - field_offset_) * max_field_strength_ / texel_unit;
        // No denormals, and no infinities: a particle that nears such a wall is unstable already.
        texels_.push_back(std::abs(texel) < 1e-20 ? 0 : std::clamp(texel, -1e30, 1e30));
      }
    }
  }
}

template <class F>
void ReducedSystem<F>::set_skin(double skin, bool pair_check, StepParameters<F>& parameters) const {
  parameters.list_radius2 = list_radius2(r_cut_, skin, box_lengths_);

  DisplacementCheck& check = parameters.displacement_check;
  const double length = pair_check ? skin : 0.5 * skin;
  for (int axis = 0; axis < 3; ++axis) {
    const double count = std::ldexp(box_lengths_[axis], -kCoordBits<F>);
    int& shift = check.shift[axis] = 0;
    while (shift < kCoordBits<F> - 10 && std::ldexp(count, shift) * 250 < length) ++shift;
    check.unit[axis] = static_cast<float>(std::ldexp(count, shift));
  }
  // The list radius has a margin for float rounding, which the pair check's own tests need again.
  const double margin = pair_check ? std::sqrt(parameters.list_radius2) - r_cut_ - skin : 0;
  const double rounding = std::sqrt(norm2(check.unit)) + 2 * margin;
  check.rounding = static_cast<float>(rounding);
  check.cutoff = static_cast<float>(r_cut_ + margin);
  check.listed = static_cast<float>(r_cut_ + skin - 2 * rounding);
  const auto square = [](double x) { return static_cast<float>(x * x); };
  const double half_skin = 0.5 * (skin - margin) - rounding;
  check.half_skin_sq = half_skin > 0 ? square(half_skin) : -1;
  check.rebuild_threshold_sq =
      pair_check && half_skin > 0 ? square(length - rounding) : check.half_skin_sq;
}

template <class F>
std::vector<Position<F>> ReducedSystem<F>::get_positions(const State& state) const {
  std::vector<Position<F>> result(state.position.size());
  for (std::size_t i = 0; i < result.size(); ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      result[i].at[axis] = state.position[i][axis] >> (64 - kCoordBits<F>);
    }
    result[i].type = system_.composition.type[i];
  }
  return result;
}

template <class F>
std::vector<Velocity<F>> ReducedSystem<F>::get_velocities(const State& state) const {
  const double scale = state.velocity_unit / units_.velocity;
  std::vector<Velocity<F>> result(state.velocity.size());
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i].v = convert<typename F::Real>(state.velocity[i] * scale);
  }
  return result;
}

template <class F>
StateSnapshot ReducedSystem<F>::to_capture(Exported<F> exported) const {
  StateSnapshot capture;
  State& state = capture.state = segment_state_;
  state.step = exported.measurement.step;
  state.thermostat = exported.measurement.thermostat;
  state.barostat = exported.measurement.barostat;
  state.minimizer = exported.minimizer;
  state.velocity_unit = units_.velocity;
  state.image = std::move(exported.image);
  state.position.reserve(exported.position.size());
  state.velocity.reserve(exported.velocity.size());
  capture.force.reserve(exported.force.size());
  for (const Coord3<F>& x : exported.position) {
    state.position.push_back(x.template as<std::uint64_t>() *
                             (std::uint64_t{1} << (64 - kCoordBits<F>)));
  }
  for (const Real3<F>& v : exported.velocity) state.velocity.push_back(convert<double>(v));
  for (const Real3<F>& f : exported.force)
    capture.force.push_back(convert<double>(f) * units_.force);
  return capture;
}

template <class F>
Thermo ReducedSystem<F>::to_thermo(const Measurement& measurement) const {
  const auto sum = [&](int k) {
    return (measurement.observables.sums[k].value() + measurement.excess[k]) * units_.energy;
  };
  const ThermostatConstants& constants = parameters_.thermostat;
  const double volume_ratio = cube(measurement.barostat.box_scale);
  Thermo row;
  row.step = measurement.step;
  row.time = static_cast<double>(row.step) * system_.dt;
  row.volume = system_.composition.box.length.product() * volume_ratio;
  row.segment = int(segment_state_.get_segment_index());
  row.potential_energy =
      sum(Observables::kPotential) + (tail_energy_ / volume_ratio + field_offset_energy_);
  row.kinetic_energy = sum(Observables::kKinetic);
  row.temperature = 2 * row.kinetic_energy / constants.degrees_of_freedom;
  for_each_component([&](int k, int a, int b) {
    row.pressure_tensor[k] =
        sum(k) / row.volume + (a == b ? tail_pressure_ / (volume_ratio * volume_ratio) : 0);
    if (a == b) row.pressure += row.pressure_tensor[k] / 3;
  });

  const ThermostatState& state = measurement.thermostat;
  const double in_mttk = constants.degrees_of_freedom * constants.kT.get_value(row.step) *
                         constants.get_mttk_energy(state).value;
  const double added = state.work + ExactSum{state.heat_high, state.heat_low}.value() - in_mttk +
                       measurement.barostat.work;
  row.conserved = row.potential_energy + row.kinetic_energy - added * units_.energy;
  return row;
}

template <class F>
double ReducedSystem<F>::get_field_energy(Coord3<F> at, int type) const {
  const auto texel = sample_field(parameters_.field, get_texels(), at).texel_energy;
  return plain(texel * type_parameters_[type].field_strength) * units_.force * units_.length +
         field_offset_ * system_.field->strength[type];
}

template <class F>
InstabilityError ReducedSystem<F>::make_instability_error(
    std::int64_t step, std::uint64_t code, std::span<const Position<F>> positions,
    std::span<const std::uint32_t> ids) const {
  using enum InstabilityCause;
  const auto cause = InstabilityCause(std::uint32_t(code));
  const auto particle = std::uint32_t(code >> 32);
  std::string message =
      fmt::format("unstable at step {}: particle {} (counted from 0) {}", step, particle,
                  cause == Force   ? "has a force too large to integrate"
                  : cause == Speed ? "crosses half the box in one step"
                                   : "has an energy too large to sum");
  const std::size_t i = std::ranges::find(ids, particle) - ids.begin();
  std::pair nearest{HUGE_VAL, particle};
  for (std::size_t j = 0; i < ids.size() && j < ids.size(); ++j) {
    const MinimumImage<F> origin(parameters_.geometry, positions[i].at);
    const double r2 = norm2(convert<double>(origin.get_separation(positions[j].at)));
    if (j != i) nearest = std::min(nearest, {r2, ids[j]});
  }
  if (nearest.second != particle) {
    message += fmt::format("; its nearest neighbor, particle {}, is at a distance of {:.3g}",
                           nearest.second, std::sqrt(nearest.first) * units_.length);
  }
  message += get_segment().minimize ? "; a minimization cannot separate particles at one position"
             : step > 0
                 ? "; integrate.dt is probably too large for this temperature and these masses"
             : cause == Force
                 ? "; it overlaps another particle or a wall in the starting state (a `minimize` "
                   "segment removes overlaps), or integrate.dt is far too large"
                 : "; check the starting velocities and integrate.dt";
  return {message, step, particle};
}

template <class F>
BoxLimitError ReducedSystem<F>::make_box_limit_error(std::int64_t step, double box_scale) const {
  const ScaleRange limits = parameters_.barostat.limits;
  const Vec3d box = system_.composition.box.length * box_scale;
  const std::string cause =
      box_scale * box_scale < limits.min * limits.max
          ? fmt::format(
                "shrink below 2 r_cut = {:.6g}; use more particles, a shorter cutoff or a "
                "lower pressure",
                2 * get_max_r_cut(system_))
      : kCoordBits<F> == 32
          ? "outgrow 32-bit positions; raise the pressure, or start a run from the checkpoint "
            "with compute.precision double"
          : "grow beyond 1e9 sigma; raise the pressure";
  return {fmt::format("stopped at step {}: under the barostat, the box of {:.6g} x {:.6g} x {:.6g} "
                      "would {}",
                      step, box.x, box.y, box.z, cause),
          step};
}

template class ReducedSystem<Fixed>;
template class ReducedSystem<Single>;
template class ReducedSystem<Double>;

}  // namespace mdmini
