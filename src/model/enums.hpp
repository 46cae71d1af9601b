// The enumerated config values, and their names.
#pragma once

#include "physics/integrator_state.hpp"
#include "util/enum_names.hpp"

namespace mdmini {

enum class LatticeKind { Sc, Bcc, Fcc };
enum class PairMode { None, Shift, Xplor, ForceShift };
enum class FieldShape { Slit, Cylinder };
enum class FieldFilter { Exact, Hardware };
enum class Precision { Fixed, Single, Double };
enum class KernelSet { Tiled, Classic, Atomic, Clustered };
enum class TrajectoryFormat { H5md, Gsd };
enum class TrajectorySpacing { Linear, Log2 };

constexpr EnumNames<3> get_enum_names(LatticeKind /*any*/) { return {"sc", "bcc", "fcc"}; }
constexpr EnumNames<4> get_enum_names(PairMode /*any*/) {
  return {"none", "shift", "xplor", "force_shift"};
}
constexpr EnumNames<2> get_enum_names(FieldShape /*any*/) { return {"slit", "cylinder"}; }
constexpr EnumNames<2> get_enum_names(FieldFilter /*any*/) { return {"exact", "hardware"}; }
constexpr EnumNames<3> get_enum_names(ThermostatKind /*any*/) {
  return {"bussi", "mttk", "langevin"};
}
constexpr EnumNames<3> get_enum_names(Precision /*any*/) { return {"fixed", "single", "double"}; }
constexpr EnumNames<4> get_enum_names(KernelSet /*any*/) {
  return {"tiled", "classic", "atomic", "clustered"};
}
constexpr EnumNames<2> get_enum_names(TrajectoryFormat /*any*/) { return {"h5md", "gsd"}; }
constexpr EnumNames<2> get_enum_names(TrajectorySpacing /*any*/) { return {"linear", "log2"}; }

}  // namespace mdmini
