#pragma once

#include <array>
#include <cstdint>

namespace mdmini {

/// One row of the thermo table, in the user's units. Energies are totals.
struct Thermo {
  std::int64_t step = 0;
  double time = 0;
  double temperature = 0;       ///< as an energy, kT
  double potential_energy = 0;  ///< pairs, tail correction and field
  double kinetic_energy = 0;
  double conserved = 0;  ///< the total energy less what a thermostat has added
  double pressure = 0;
  std::array<double, 6> pressure_tensor{};  ///< xx, xy, xz, yy, yz, zz
  double volume = 0;
  int segment = 0;  ///< its index; the row between two segments belongs to the earlier one
};

}  // namespace mdmini
