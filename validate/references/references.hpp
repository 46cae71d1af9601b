// Results of HOOMD-blue, LAMMPS and the CPU's all-pairs backend, embedded at build time.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/snapshot.hpp"
#include "model/thermo.hpp"

namespace mdmini::validate {

struct Reference {
  std::string name;
  std::string program;  ///< with its version
  std::string config;   ///< as YAML; `start` replaces its system.file
  Snapshot start;
  std::vector<Vec3d> force;  ///< at the start
  Thermo thermo;             ///< at the start
  Frame end;                 ///< with unwrapped positions
  /// Phase-space distance is the largest of any particle's |dx| and |dv| * velocity_steps * dt. In
  /// `program`, a small perturbation of the start grew by the factor `growth`.
  double growth = 1;
  int velocity_steps = 1;
};

const std::vector<Reference>& get_references();
const Reference& get_reference(const std::string& name);

/// A mean and its standard error.
struct Average {
  double mean = 0;
  double error = 0;
};

/// The density of one Lennard-Jones type on `cells`^3 fcc cells, in LAMMPS at constant pressure.
struct NptReference {
  std::string name;
  int cells;
  double r_cut;
  bool tail_correction;
  double kT, pressure;
  Average density, variance;
};

std::vector<NptReference> get_npt_references();

/// The state hash at each multiple of kHashInterval steps, by the name of the run.
using Hashes = std::map<std::string, std::vector<std::string>>;
constexpr std::int64_t kHashInterval = 500;

/// Throws Mismatch if they are for another version of the number format.
Hashes load_stored_hashes();

/// The text of hashes.json.
std::string format_hashes_file(const Hashes& hashes);

}  // namespace mdmini::validate
