#include "sim/pore.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "physics/math/portable_math.hpp"
#include "util/host.hpp"

namespace mdmini {
namespace {

/// The 9-3 wall, 2/15 d^-9 - d^-3, at `depth` sigma inside the pore. Nearer than sigma / 2 it goes
/// on as a straight line, so that it is finite everywhere and still pushes particles back in.
double wall(double depth) {
  constexpr double kNearest = 0.5;
  const double d = std::max(depth, kNearest);
  const double inverse3 = 1 / (d * d * d);
  const double inverse9 = inverse3 * inverse3 * inverse3;
  const double force_div_r = (3 * inverse3 - 1.2 * inverse9) / d;
  return 2.0 / 15 * inverse9 - inverse3 + force_div_r * (depth - d);
}

}  // namespace

FieldGrid make_pore_grid(const Config& config, const Box& box) {
  const PoreConfig& pore = *config.field->pore;
  const bool slit = pore.shape == FieldShape::Slit;
  const auto confines = [&](int axis) { return (axis == pore.axis) == slit; };

  Vec3d nodes{1, 1, 1};  // the field does not vary along the open axes
  for (int axis = 0; axis < 3; ++axis) {
    if (!confines(axis)) continue;
    if (pore.width > box.length[axis]) {
      throw config.make_error("field.width",
                              fmt::format("the pore is {} wide, and the box only {:.6g} along {}",
                                          pore.width, box.length[axis], "xyz"[axis]));
    }
    nodes[axis] = std::ceil(box.length[axis] / pore.spacing.value_or(pore.sigma / 16));
    if (nodes[axis] > kMaxFieldNodes) {
      throw config.make_error(
          "field.spacing", fmt::format("the grid would have {} nodes along {}, and the limit is {}",
                                       nodes[axis], "xyz"[axis], kMaxFieldNodes));
    }
  }
  require_memory("the field's nodes", 48 * nodes.product(), "this machine",
                 get_host_memory_bytes());

  FieldGrid grid{nodes.as<int>(), {}};
  const auto from_centre = [&](int axis, int node) {
    return confines(axis) ? (node / nodes[axis] - 0.5) * box.length[axis] : 0;
  };
  for (int z = 0; z < grid.size.z; ++z) {
    for (int y = 0; y < grid.size.y; ++y) {
      for (int x = 0; x < grid.size.x; ++x) {
        const double off =
            std::sqrt(norm2(Vec3d{from_centre(0, x), from_centre(1, y), from_centre(2, z)}));
        // The far side counts too: a slit has two walls, and a cylinder has no cusp on its axis.
        grid.energy.push_back(pore.epsilon * (wall((0.5 * pore.width - off) / pore.sigma) +
                                              wall((0.5 * pore.width + off) / pore.sigma)));
      }
    }
  }
  return grid;
}

}  // namespace mdmini
