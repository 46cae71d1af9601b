#include "model/state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "util/hash.hpp"

namespace mdmini {

std::string compute_state_hash(const State& state) {
  std::uint64_t hash = chain_hash(chain_hash(state.step, state.position), state.image);
  if (state.barostat.box_scale != 1) hash = chain_hash(hash, std::vector{state.barostat.box_scale});
  return fmt::format("{:016x}", chain_hash(hash, state.velocity));
}

Frame to_frame(const State& state, const Box& initial_box, double dt) {
  const Box box = initial_box.scale_by(state.barostat.box_scale);
  Frame frame;
  frame.step = state.step;
  frame.time = static_cast<double>(state.step) * dt;
  frame.box_scale = state.barostat.box_scale;
  frame.image = state.image;
  const auto make_converter = [&](int axis) {
    const double lo = box.lo[axis];
    const double length = box.length[axis];
    // Rounding must not put a particle on the upper face.
    return [lo, length, last = std::nextafter(lo + length, lo)](std::uint64_t x) {
      // Equal to double(x) * 2^-64, whose conversion branches on the top bit.
      const double fraction =
          double(std::uint32_t(x >> 32)) * 0x1p-32 + double(std::uint32_t(x)) * 0x1p-64;
      return std::min(lo + fraction * length, last);
    };
  };
  const Vec3 convert{make_converter(0), make_converter(1), make_converter(2)};
  frame.position.reserve(state.position.size());
  for (const auto& [x, y, z] : state.position)
    frame.position.push_back({convert.x(x), convert.y(y), convert.z(z)});
  frame.velocity.reserve(state.position.size());
  if (state.minimizer.time_step <= 0) {  // FIRE's velocities are not physical
    for (const Vec3d& v : state.velocity) frame.velocity.push_back(v * state.velocity_unit);
  }
  frame.velocity.resize(state.position.size());
  return frame;
}

}  // namespace mdmini
