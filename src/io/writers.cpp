#include "io/writers.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "util/file.hpp"
#include "util/format_error.hpp"

namespace mdmini::io {
namespace {

/// Sets `bytes` to those of `value(i)` for each i below `count`.
void pack_each(std::size_t count, std::string& bytes, const auto& value) {
  constexpr std::size_t kBytes = sizeof value(0);
  constexpr std::size_t kMinCountPerThread = 100'000;
  bytes.resize(count * kBytes);
  char* const data = bytes.data();
  // Four threads saturate the memory bus.
  const int threads =
      std::clamp(int(count / kMinCountPerThread), 1, std::min(4, omp_get_max_threads()));
#pragma omp parallel for num_threads(threads) firstprivate(value, data)
  for (std::size_t i = 0; i < count; ++i) {
    const auto stored = value(i);
    std::memcpy(data + i * kBytes, &stored, kBytes);
  }
}

/// The smallest and the largest `Real` in [lo, hi).
template <class Real>
std::pair<Real, Real> get_inner_range(double lo, double hi) {
  constexpr Real kMax = std::numeric_limits<Real>::max();
  const auto smallest = static_cast<Real>(lo);
  const auto greatest = static_cast<Real>(hi);
  return {smallest < lo ? std::nextafter(smallest, kMax) : smallest,
          greatest >= hi ? std::nextafter(greatest, -kMax) : greatest};
}

/// Converts the coordinates along one axis.
template <class Real>
struct AxisPacker {
  AxisPacker(const Box& box, int axis, bool is_centered)
      : lo(box.lo[axis]), length(box.length[axis]), origin(is_centered ? lo + length / 2 : 0) {
    const double half = static_cast<Real>(length) / 2;  // of the stored length
    range =
        is_centered ? get_inner_range<Real>(-half, half) : get_inner_range<Real>(lo, lo + length);
  }

  [[gnu::always_inline]] Real pack(double x, int& image) const {
    if (x < lo || x >= lo + length) [[unlikely]] {
      const double boxes = std::floor((x - lo) / length);
      x -= boxes * length;
      image += static_cast<int>(boxes);
    }
    return std::clamp(static_cast<Real>(x - origin), range.first, range.second);
  }

  double lo;
  double length;
  double origin;
  std::pair<Real, Real> range;
};

template <class Real>
void pack_as(const Frame& frame, const FrameFormat& format, PackedFrame& packed) {
  const Box box = packed.box = format.box.scale_by(frame.box_scale);
  const Vec3<AxisPacker<Real>> axes{
      {box, 0, format.is_centered}, {box, 1, format.is_centered}, {box, 2, format.is_centered}};
  packed.image = frame.image;
  packed.image.resize(format.particle_count);
  pack_each(format.particle_count, packed.position,
            [axes, at = frame.position.data(), image = packed.image.data()](std::size_t i) {
              return Vec3<Real>{axes.x.pack(at[i].x, image[i].x), axes.y.pack(at[i].y, image[i].y),
                                axes.z.pack(at[i].z, image[i].z)};
            });
  const auto narrow = [](const std::vector<Vec3d>& values, std::string& bytes) {
    pack_each(values.size(), bytes,
              [data = values.data()](std::size_t i) { return data[i].template as<Real>(); });
  };
  if (format.has_velocity) narrow(frame.velocity, packed.velocity);
  if (format.has_force) narrow(frame.force, packed.force);
}

}  // namespace

void pack(const Frame& frame, const FrameFormat& format, PackedFrame& packed) {
  if (frame.position.size() != format.particle_count ||
      (format.has_velocity && frame.velocity.size() != format.particle_count) ||
      (format.has_force && frame.force.size() != format.particle_count)) {
    throw std::invalid_argument("a frame lacks an array that its trajectory stores");
  }
  (format.is_float64 ? pack_as<double> : pack_as<float>)(frame, format, packed);
}

std::string pack(const std::vector<double>& values, const FrameFormat& format) {
  if (format.is_float64) return std::string(view_bytes(values));
  return std::string(view_bytes(std::vector<float>(values.begin(), values.end())));
}

std::vector<double> get_particle_masses(const Composition& composition) {
  std::vector<double> masses(composition.size());
  std::ranges::transform(composition.type, masses.begin(),
                         [&](std::uint8_t type) { return composition.masses[type]; });
  return masses;
}

void throw_cannot_continue(std::string_view cause) {
  throw_format_error("cannot continue this trajectory: {}; move it away to start a new one", cause);
}

void require_continuable(const Snapshot& first, bool is_float64, const TrajectorySpec& spec) {
  const auto& [file, composition, format] = spec;
  const auto require = [](bool same, std::string_view what) {
    if (!same) throw_cannot_continue(fmt::format("it differs from the run in {}", what));
  };
  const Composition& stored = first.composition;
  require(stored.size() == composition.size(), "the number of particles");
  require(stored.type == composition.type && stored.type_names == composition.type_names, "types");
  require(first.frame.velocity.empty() != format.has_velocity, "its fields (velocity)");
  require(first.frame.force.empty() != format.has_force, "its fields (force)");
  require(is_float64 == format.is_float64, "precision");
  // After step 0 a barostat may have scaled the box. The tolerance covers two float32 roundings.
  const Box box = composition.box.scale_by(
      first.frame.step == 0 ? 1 : stored.box.length.x / composition.box.length.x);
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 0x1p-22 * std::abs(b); };
  for (int axis = 0; axis < 3; ++axis) {
    require(is_near(stored.box.length[axis], box.length[axis]) &&
                (format.is_centered || is_near(stored.box.lo[axis], box.lo[axis])),
            "its box");
  }
  require(
      pack(get_particle_masses(stored), format) == pack(get_particle_masses(composition), format),
      "masses");
}

}  // namespace mdmini::io
