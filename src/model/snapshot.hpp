// Particles as users and files see them: in the user's units, in the input's order of increasing
// id.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "physics/math/vec3.hpp"

namespace mdmini {

constexpr int kMaxTypes = 256;
constexpr int kMaxFieldNodes = 32768;  ///< along one axis
constexpr std::int64_t kMaxParticles = 2'000'000'000;

/// An orthorhombic periodic box, [lo, lo + length).
struct Box {
  Vec3d lo{};
  Vec3d length{};

  /// Scales about the origin of the coordinates.
  [[nodiscard]] Box scale_by(double factor) const { return {lo * factor, length * factor}; }
};

/// What does not change during a run.
struct Composition {
  Box box;  ///< at step 0; see State::barostat
  std::vector<std::string> type_names;
  std::vector<double> masses;      ///< by type; 0 where a file gives none
  std::vector<std::uint8_t> type;  ///< by particle

  [[nodiscard]] std::size_t size() const { return type.size(); }
  [[nodiscard]] std::vector<double> count_types() const {
    std::vector<double> counts(type_names.size());
    for (const auto index : type) counts[index] += 1;
    return counts;
  }
};

/// Unwrapped = position + image * length. From the engine, positions lie in the box and nothing but
/// `force` is empty. From a file, positions may lie anywhere and the other arrays may be empty.
struct Frame {
  std::int64_t step = 0;
  double time = 0;
  std::vector<Vec3d> position;
  std::vector<Vec3i> image;
  std::vector<Vec3d> velocity;
  std::vector<Vec3d> force;
  double box_scale = 1;  ///< this frame's box is the composition's, scaled by this; 1 from a file
};

/// One frame of a file.
struct Snapshot {
  Composition composition;
  Frame frame;
  /// False if the file names no types. It then has one, "A", which takes the config's name.
  bool names_types = true;
  /// True if `frame.velocity` holds momenta, because the file has no masses to divide them by.
  bool holds_momenta = false;
  std::vector<std::string> notes;  ///< what the reader left out or assumed, for the user
};

/// An external energy at the nodes lo + index * length / size of a periodic grid, x varying
/// fastest.
struct FieldGrid {
  Vec3i size{};
  std::vector<double> energy;
};

}  // namespace mdmini
