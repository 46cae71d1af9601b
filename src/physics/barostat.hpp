// Isotropic stochastic cell rescaling (Bernetti and Bussi, J. Chem. Phys. 153, 114107), in the form
// that scales positions only and takes the kinetic pressure as N kT / V. Positions are fractions of
// the box, so no particle changes. A rescaling takes effect after the step that it is computed at.
#pragma once

#include "physics/thermostat.hpp"

namespace mdmini {

struct ScaleRange {
  double min;
  double max;

  [[nodiscard]] MDMINI_HD bool contains(double scale) const { return min <= scale && scale <= max; }
};

struct BarostatConstants {
  std::int64_t every;  ///< steps between rescalings; 0 for no barostat
  Ramp pressure;
  double coupling;         ///< every * dt / tau
  double compressibility;  ///< 0 to estimate it from the density
  double particle_count;
  // At a box scale of 1:
  Vec3d lengths;
  double tail_energy;
  double tail_pressure;
  double pair_modulus;  ///< an estimate of the pairs' bulk modulus, which varies as density^5

  ScaleRange limits;  ///< of the minimum image convention and of the number format
  ScaleRange listed;  ///< the box scales that the neighbor search serves

  [[nodiscard]] MDMINI_HD Strict<double> get_volume(Strict<double> scale) const {
    return scale * lengths.x * (scale * lengths.y) * (scale * lengths.z);
  }
};

/// The terms of one rescaling that do not depend on the particles.
class Rescaler {
 public:
  using Real = Strict<double>;

  Rescaler() = default;
  MDMINI_HD Rescaler(const BarostatConstants& constants, const ThermostatConstants& thermostat,
                     const BarostatState& state, std::int64_t step)
      : box_scale_(state.box_scale),
        work_(state.work),
        volume_(constants.get_volume(state.box_scale)) {
    const Real kT = std::fmax(thermostat.kT.get_value(step), 0.0);
    const Real density_ratio = constants.get_volume(1) / volume_;
    const Real ratio2 = density_ratio * density_ratio;
    const Real ideal = kT * constants.particle_count / volume_;
    const Real pairs = ratio2 * ratio2 * density_ratio * constants.pair_modulus;
    const Real modulus = ideal + pairs + 1e-200;
    const bool is_estimated = constants.compressibility == 0;
    mobility_ = (is_estimated ? 1 / modulus : constants.compressibility) * constants.coupling;

    // The mean of two consecutive normal numbers (Leimkuhler and Matthews) removes the first-order
    // error in the variance of the volume. It supplies a quarter of the drift that a
    // volume-dependent diffusion coefficient D needs; `log_derivative` is d ln D / d ln V.
    const auto draw = [&](std::int64_t at) {
      const RandomBits bits = draw_random_bits(thermostat.seed, RandomPurpose::Barostat, at, 0);
      return draw_normal_pair<Real>(bits.v[0], bits.v[1]).cos;
    };
    const Real log_derivative = (is_estimated ? (ideal + pairs * 5) / modulus : 0) - 1;
    amplitude_ = sqrt_rn(mobility_ * kT * 2 / volume_);
    noise_ = amplitude_ * (draw(step) + draw(step + constants.every)) * 0.5;
    pressure_offset_ = ideal + ratio2 * constants.tail_pressure +
                       kT / volume_ * (log_derivative * 0.75 + 1) -
                       constants.pressure.get_value(step);
    tail_energy_ = density_ratio * constants.tail_energy;
    max_drift_ = std::fmax(constants.coupling, plain(amplitude_ * 4));
  }

  /// The standard deviation of the noise in ln V.
  [[nodiscard]] MDMINI_HD double get_amplitude() const { return amplitude_.value; }

  /// `virial` is the sum over pairs of r F. Far from equilibrium, the volume changes by at most a
  /// factor of e in a time tau.
  [[nodiscard]] MDMINI_HD BarostatState rescale(Real virial) const {
    const Real pair_pressure = virial / (volume_ * 3);
    const double drift = plain(mobility_ * (pair_pressure + pressure_offset_));
    const Real strain = noise_ + std::fmin(std::fmax(drift, -max_drift_), max_drift_);
    const Real factor = portable::exp(strain / 3);
    const Real tail_work = tail_energy_ / (factor * factor * factor) - tail_energy_;
    return {plain(factor * box_scale_),
            plain(work_ + tail_work - pair_pressure * volume_ * strain)};
  }

 private:
  Real box_scale_;
  Real work_;
  Real volume_;
  Real mobility_;  ///< the change of ln V per unit of pressure
  Real amplitude_;
  Real noise_;
  Real pressure_offset_;
  Real tail_energy_;
  double max_drift_;
};

}  // namespace mdmini
