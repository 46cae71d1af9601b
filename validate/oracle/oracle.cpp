#include "validate/oracle/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace mdmini::validate {
namespace {

constexpr std::array<std::array<int, 2>, 6> kComponents{
    {{0, 0}, {0, 1}, {0, 2}, {1, 1}, {1, 2}, {2, 2}}};

/// A function's value and its first derivative.
struct Dual {
  double value;
  double derivative;
};

/// One particle's terms. Summing per particle first limits the rounding error of a large system.
struct ParticleTerms {
  Vec3d force{};
  double pair_energy = 0;
  double field_energy = 0;
  std::array<double, 6> virial{};
  std::int64_t pairs = 0;
  double force_tolerance = 0;
  double force_at_cutoff = 0;
  double energy_tolerance = 0;
  double virial_tolerance = 0;
};

/// 4 epsilon ((sigma/r)^12 - (sigma/r)^6)
Dual evaluate_lj(const PairParams& p, double r) {
  const double cubed = (p.sigma / r) * (p.sigma / r) * (p.sigma / r);
  const double attraction = 4 * p.epsilon * cubed * cubed;
  const double repulsion = attraction * cubed * cubed;
  return {repulsion - attraction, (6 * attraction - 12 * repulsion) / r};
}

/// The pair energy as HOOMD-blue's modes define it. The XPLOR switch is the cubic 3t^2 - 2t^3 in t,
/// which falls linearly with r^2 from 1 at r_on to 0 at r_cut.
Dual evaluate_pair(PairMode mode, const PairParams& p, double r) {
  const Dual u = evaluate_lj(p, r);
  if (mode == PairMode::ForceShift) {
    const Dual cut = evaluate_lj(p, p.r_cut);
    return {u.value - cut.value - (r - p.r_cut) * cut.derivative, u.derivative - cut.derivative};
  }
  if (mode == PairMode::Shift || (mode == PairMode::Xplor && p.r_on > p.r_cut)) {
    return {u.value - evaluate_lj(p, p.r_cut).value, u.derivative};
  }
  if (mode == PairMode::None || r <= p.r_on || p.r_on == p.r_cut) return u;
  const double width = p.r_cut * p.r_cut - p.r_on * p.r_on;
  const double t = (p.r_cut * p.r_cut - r * r) / width;
  const Dual s{t * t * (3 - 2 * t), 6 * t * (1 - t) * (-2 * r / width)};
  return {s.value * u.value, s.value * u.derivative + s.derivative * u.value};
}

/// The centred quadratic B-spline, at `x` nodes from its centre.
Dual evaluate_b_spline(double x) {
  const double distance = std::abs(x);
  if (distance < 0.5) return {0.75 - x * x, -2 * x};
  if (distance < 1.5) {
    return {0.5 * (1.5 - distance) * (1.5 - distance), -std::copysign(1.5 - distance, x)};
  }
  return {0, 0};
}

void add_field(const FieldGrid& grid, const Box& box, Vec3d position, double strength,
               const OracleOptions& options, ParticleTerms& terms) {
  double min_spacing = HUGE_VAL;
  Vec3<std::array<Dual, 4>> weight{};
  Vec3<std::array<std::size_t, 4>> node{};
  for (int axis = 0; axis < 3; ++axis) {
    const double spacing = box.length[axis] / grid.size[axis];
    min_spacing = std::min(min_spacing, spacing);
    const double x = (position[axis] - box.lo[axis]) / spacing;
    for (int k = 0; k < 4; ++k) {
      const auto index = static_cast<std::int64_t>(std::floor(x)) - 1 + k;
      weight[axis][k] = evaluate_b_spline(x - static_cast<double>(index));
      weight[axis][k].derivative /= spacing;
      node[axis][k] = (index % grid.size[axis] + grid.size[axis]) % grid.size[axis];
    }
  }
  double lowest = HUGE_VAL;
  double highest = -lowest;
  for (int k = 0; k < 64; ++k) {
    const Vec3i at{k % 4, k / 4 % 4, k / 16};
    const Dual x = weight.x[at.x], y = weight.y[at.y], z = weight.z[at.z];
    if (x.value * y.value * z.value == 0) continue;
    const std::size_t row = node.z[at.z] * grid.size.y + node.y[at.y];
    const double c = strength * grid.energy[row * grid.size.x + node.x[at.x]];
    const Vec3d gradient{x.derivative * y.value * z.value, x.value * y.derivative * z.value,
                         x.value * y.value * z.derivative};
    terms.field_energy += c * x.value * y.value * z.value;
    terms.force = terms.force - gradient * c;
    lowest = std::min(lowest, c);
    highest = std::max(highest, c);
  }
  // An interpolated value is off by its rounding, and by the error of three weights times the range
  // of the nodes. A component of the force is the difference of two, over half a spacing.
  const double tolerance =
      options.relative_error * std::max(highest, -lowest) +
      3 * (options.weight_error + options.length_error / min_spacing) * (highest - lowest);
  terms.energy_tolerance += tolerance;
  terms.force_tolerance += 4 * tolerance / min_spacing;
}

/// The integrals of u and of r du/dr over a uniform fluid beyond each cutoff.
void add_tail(const System& system, double volume, OracleResult& sums) {
  std::vector<double> count(system.get_type_count());
  for (const auto type : system.composition.type) count[type] += 1;
  for (int a = 0; a < system.get_type_count(); ++a) {
    for (int b = 0; b < system.get_type_count(); ++b) {
      const PairParams& p = system.get_pair(a, b);
      if (!p.interacts()) continue;
      const double factor =
          2 * M_PI * count[a] * count[b] / volume * 4 * p.epsilon * std::pow(p.r_cut, 3);
      const double repulsion = factor * std::pow(p.sigma / p.r_cut, 12) / 9;
      const double attraction = factor * std::pow(p.sigma / p.r_cut, 6) / 3;
      sums.tail_energy += repulsion - attraction;
      sums.tail_pressure += (12 * repulsion - 6 * attraction) / (3 * volume);
    }
  }
}

/// Bounds the change of du/dr per unit error in r: the curvature, plus the magnitude of the terms
/// that cancel in du/dr, divided by r.
double bound_curvature(PairMode mode, const PairParams& p, double r) {
  const double step = 1e-6 * r;
  const double change =
      evaluate_pair(mode, p, r).derivative - evaluate_pair(mode, p, r - step).derivative;
  const double ratio2 = p.sigma * p.sigma / (r * r);
  const double ratio6 = ratio2 * ratio2 * ratio2;
  return std::abs(change) / step + 4 * p.epsilon * (12 * ratio6 + 6) * ratio6 / (r * r);
}

void add_pair(PairMode mode, const PairParams& p, Vec3d d, const OracleOptions& options,
              ParticleTerms& terms) {
  const double r = std::sqrt(squared(d));
  const double r_error = options.length_error + options.relative_error * r;
  if (r >= p.r_cut + 2 * r_error) return;
  const Dual u = evaluate_pair(mode, p, r);
  if (r > p.r_cut - 2 * r_error) {
    terms.force_at_cutoff += std::abs(u.derivative);
    terms.energy_tolerance += std::abs(u.value) / 2;
    terms.virial_tolerance += std::abs(u.derivative) * r / 2;
  }
  // The cutoff is a rounded length too, and the shift and the switch depend on it.
  PairParams shorter = p;
  shorter.r_cut -= 2 * (options.length_error + options.relative_error * p.r_cut);
  if (p.r_on <= p.r_cut) shorter.r_on = std::min(p.r_on, shorter.r_cut);
  const Dual other = evaluate_pair(mode, shorter, r);
  const double force_error =
      bound_curvature(mode, p, r) * r_error + std::abs(other.derivative - u.derivative);
  // With a shifted force, U is a difference of terms of the order of r_cut U'(r_cut).
  const double cancelled =
      mode == PairMode::ForceShift ? 2 * p.r_cut * evaluate_lj(p, p.r_cut).derivative : 0;
  const double energy_error = std::abs(u.derivative) * r_error + std::abs(other.value - u.value) +
                              options.relative_error * (std::abs(u.value) + std::abs(cancelled));
  terms.force_tolerance += force_error + options.force_step;
  terms.energy_tolerance += energy_error / 2;
  terms.virial_tolerance += force_error * r / 2;

  if (r >= p.r_cut) return;
  const Vec3d force = d * (-u.derivative / r);
  terms.force = terms.force + force;
  terms.pair_energy += u.value / 2;
  for (int c = 0; c < 6; ++c) {
    terms.virial[c] += d[kComponents[c][0]] * force[kComponents[c][1]] / 2;
  }
  terms.pairs += 1;
}

ParticleTerms compute_terms(const System& system, const Frame& frame, std::uint32_t i,
                            const OracleOptions& options) {
  const Composition& composition = system.composition;
  const Box box = composition.box.scale_by(frame.box_scale);
  ParticleTerms terms;
  const PairParams* row = &system.get_pair(composition.type[i], 0);
  for (std::size_t j = 0; j < system.size(); ++j) {
    const PairParams& p = row[composition.type[j]];
    const Vec3d d = separation(box, frame.position[i], frame.position[j]);
    if (squared(d) < 1.01 * p.r_cut * p.r_cut && j != i && p.interacts()) {
      add_pair(system.mode, p, d, options, terms);
    }
  }
  if (system.field) {
    add_field(system.field->grid, box, frame.position[i],
              system.field->strength[composition.type[i]], options, terms);
  }
  return terms;
}

}  // namespace

OracleResult compute_oracle(const System& system, const Frame& frame,
                            const OracleOptions& options) {
  std::vector<std::uint32_t> ids = options.sample;
  if (ids.empty()) {
    ids.resize(system.size());
    std::iota(ids.begin(), ids.end(), 0);
  }
  const Composition& composition = system.composition;
  const double volume = composition.box.scale_by(frame.box_scale).length.product();
  std::vector<ParticleTerms> all_terms(ids.size());
#pragma omp parallel for
  for (std::size_t k = 0; k < ids.size(); ++k) {
    all_terms[k] = compute_terms(system, frame, ids[k], options);
  }

  OracleResult sums;
  for (std::size_t k = 0; k < ids.size(); ++k) {
    const ParticleTerms& terms = all_terms[k];
    sums.force.push_back(terms.force);
    sums.pair_energy += terms.pair_energy;
    sums.field_energy += terms.field_energy;
    for (int c = 0; c < 6; ++c) sums.virial[c] += terms.virial[c];
    sums.pairs += terms.pairs;
    sums.force_tolerance.push_back(terms.force_tolerance + terms.force_at_cutoff);
    sums.force_at_cutoff.push_back(terms.force_at_cutoff);
    sums.energy_tolerance += terms.energy_tolerance;
    sums.pressure_tolerance += terms.virial_tolerance / volume;

    const std::uint32_t i = ids[k];
    if (frame.velocity.empty()) continue;
    const Vec3d v = frame.velocity[i];
    const double mass = composition.masses[composition.type[i]];
    sums.kinetic_energy += mass * squared(v) / 2;
    for (int c = 0; c < 6; ++c) {
      sums.pressure_tensor[c] += mass * v[kComponents[c][0]] * v[kComponents[c][1]] / volume;
    }
  }
  if (system.tail_correction) add_tail(system, volume, sums);
  for (int c = 0; c < 6; ++c) {
    const bool diagonal = kComponents[c][0] == kComponents[c][1];
    sums.pressure_tensor[c] += sums.virial[c] / volume + (diagonal ? sums.tail_pressure : 0);
  }
  sums.pressure_tolerance += options.relative_error * 2 * sums.kinetic_energy / volume;
  return sums;
}

}  // namespace mdmini::validate
