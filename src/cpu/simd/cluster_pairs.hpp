// Sums over half lists, in `fixed`. A lane is a listed particle, which is loaded once for all
// members of the cluster. Every sum is exact, so its order does not matter.
#pragma once

#include <algorithm>

#include "cpu/simd/pairs.hpp"

namespace mdmini::cpu::HWY_NAMESPACE {

/// Beyond any cutoff in a box of 32-bit coordinates, and near enough that no term is denormal.
constexpr float kPaddingOffset = 0x1p13F;

/// Lists are processed in blocks of this many entries, whose intermediate values fit the L1 cache.
constexpr std::size_t kBlockEntries = 384;

/// Above every r_cut, by more than any rounding.
inline float get_cutoff_bound(const StepParameters<Fixed>& parameters) {
  return 1.001F * parameters.displacement_check.cutoff;
}

/// Truncates positions to the force grid, and zeroes the sums.
[[MDMINI_FLATTEN]] inline void reset_sites(Vec3i grid_points, const Position<Fixed>* position,
                                           std::uint32_t count, Site* sites) {
  for (std::size_t i = 0; i < count; ++i) {
    const auto truncate = [&](int axis) {
      return std::uint32_t(std::uint64_t{position[i].at[axis]} * std::uint32_t(grid_points[axis]) >>
                           32);
    };
    sites[i] = {{{truncate(0), truncate(1), truncate(2)}, position[i].type}, {}};
  }
}

/// Reads one cluster's list, a vector at a time, as minimum-image offsets from its first member.
class ClusterReader {
 public:
  using Integers = Lanes<std::int32_t, kWordLanes>;

  struct Neighbors {
    Vec3<FloatLanes> offset;
    Integers types;
  };

  ClusterReader(const BoxGeometry<Fixed>& geometry, const Site* sites, const std::uint32_t* entries,
                const Cluster& cluster)
      : sites_(reinterpret_cast<const char*>(sites)),
        list_(entries + cluster.list_begin),
        list_size_(cluster.list_size),
        x_(geometry.grid_points.x, sites[cluster.first].position.at.x),
        y_(geometry.grid_points.y, sites[cluster.first].position.at.y),
        z_(geometry.grid_points.z, sites[cluster.first].position.at.z) {}

  /// The byte offset of the Site of list entry k.
  [[nodiscard]] std::size_t get_site_offset(std::size_t k) const {
    return list_[k] * (sizeof(Site) / ChunkClusters::kScale);
  }

  /// The entries from k on.
  [[nodiscard]] Neighbors read(std::size_t k) const {
    auto [x, y, z, types] = load_four<std::int32_t, kWordLanes>(
        [&](int lane) { return sites_ + get_site_offset(k + lane); });
    return {{x_.get_offset(x), y_.get_offset(y), z_.get_offset(z)}, types};
  }

  /// Moves the lanes of read(k) that are after the list's end beyond the cutoff.
  void mask_padding(std::size_t k, Neighbors& neighbors) const {
    neighbors.offset.x = choose(get_first_lanes<float, kWordLanes>(list_size_ - k),
                                neighbors.offset.x, kPaddingOffset);
  }

 private:
  /// Grid coordinates wrap at `points`. What lies across `border_`, half a side away, is measured
  /// from the origin's image on that side.
  class Axis {
   public:
    Axis(std::int32_t points, std::int32_t origin) {
      const std::int32_t below = origin - (origin < points / 2 ? 0 : points);
      border_ = below + points / 2;
      from_below_ = below;
      from_above_ = std::uint32_t(below) + points;
    }

    [[nodiscard]] FloatLanes get_offset(Integers at) const {
      const auto from = choose(border_ < at, from_above_, from_below_);
      const auto points = at.bits_as<std::uint32_t>() - from.bits_as<std::uint32_t>();
      return to_real<float>(points.bits_as<std::int32_t>()) * kGridSpacing;
    }

   private:
    Integers border_, from_below_, from_above_;
  };

  const char* sites_;
  const std::uint32_t* list_;
  std::size_t list_size_;
  Axis x_, y_, z_;
};

/// Member m alone, with the part of the list that it needs.
inline Cluster extract_member(const Cluster& cluster, std::uint32_t m) {
  return {cluster.first + m, 1, cluster.list_begin + m, cluster.list_size - m};
}

/// The coefficients in `row` of the table, for each lane's type.
template <CoefficientStorage kStorage>
PairPotential<FloatLanes> get_coefficients(const PairPotential<Fixed::Real>* row,
                                           Lanes<std::int32_t, kWordLanes> types) {
  if constexpr (kStorage == CoefficientStorage::Table) {
    return to_potential(load_four<float, kWordLanes>(
        [row, columns = types.values()](int lane) { return row + columns[lane]; }));
  } else {
    const auto select = [&](auto coefficient) -> FloatLanes {
      if constexpr (kStorage == CoefficientStorage::OneType) return (row[0].*coefficient).value;
      return choose(FloatLanes::Mask::from(0 < types), FloatLanes((row[1].*coefficient).value),
                    (row[0].*coefficient).value);
    };
    using Scalar = PairPotential<Fixed::Real>;
    return {select(&Scalar::repulsion), select(&Scalar::attraction), select(&Scalar::r_cut2),
            select(&Scalar::smoothing)};
  }
}

/// Adds the forces of one cluster's pairs to both of their Sites.
///
/// The list is processed in blocks, with a loop over the block's rows for each part of the work.
/// One loop for all of it has a dependency chain too long for the processor to overlap its
/// iterations.
template <CoefficientStorage kStorage, bool kMaySmooth, std::uint32_t kMaxSize>
class ClusterForces {
 public:
  ClusterForces(const StepParameters<Fixed>& parameters, const std::uint32_t* entries,
                const Cluster& cluster, Site* sites)
      : table_(parameters.pairs),
        cluster_(cluster),
        sites_(sites),
        reader_(parameters.geometry, sites, entries, cluster) {}

  /// Returns false, and adds nothing, if a member is over `max_offset` from the first.
  bool try_add(Vec3<float> max_offset) {
    Row rows[kBlockRows + 1];
    for (std::size_t first = 0; first < cluster_.list_size; first += kBlockRows * kWordLanes) {
      const std::size_t row_count =
          std::min(kBlockRows, (cluster_.list_size - first - 1) / kWordLanes + 1);
      for (std::size_t r = 0; r < row_count; ++r)
        rows[r].neighbors = reader_.read(first + r * kWordLanes);
      if (first == 0 && !try_read_members(rows, max_offset)) return false;
      reader_.mask_padding(first + (row_count - 1) * kWordLanes, rows[row_count - 1].neighbors);
      rows[row_count].neighbors.offset = {0, 0, 0};
      compute_force_div_r(first, rows, row_count);
      add_forces(first, rows, row_count);
    }
    return true;
  }

 private:
  static constexpr std::size_t kBlockRows = kBlockEntries / kWordLanes;

  /// One vector of list entries.
  struct Row {
    ClusterReader::Neighbors neighbors;
    FloatLanes force_div_r[kMaxSize];
    Vec3<WordLanes> force;
  };

  bool try_read_members(const Row* rows, Vec3<float> max_offset) {
    bool is_near = true;
#pragma GCC unroll 4
    for (std::uint32_t m = 0; m < kMaxSize; ++m) {
      const bool is_member = m < cluster_.size;
      member_offset_[m] = {is_member ? 0 : -kPaddingOffset, 0, 0};
      const std::uint32_t type = sites_[cluster_.first + (is_member ? m : 0)].position.type;
      coefficients_[m] =
          table_.coefficients + (kStorage == CoefficientStorage::OneType ? 0 : type * table_.types);
      if (m == 0 || !is_member) continue;
      for (int axis = 0; axis < 3; ++axis) {
        const float offset = rows[m / kWordLanes].neighbors.offset[axis].values()[m % kWordLanes];
        member_offset_[m][axis] = offset;
        is_near &= __builtin_fabsf(offset) < max_offset[axis];
      }
    }
    return is_near;
  }

  [[nodiscard]] Vec3<FloatLanes> get_separation(const Row& row, std::uint32_t m) const {
    return row.neighbors.offset - member_offset_[m].template as<FloatLanes>();
  }

  void compute_force_div_r(std::size_t first, Row* rows, std::size_t row_count) const {
    FloatLanes r2[kMaxSize];
    // Member m pairs only with the entries after its own.
    const auto compute_r2 = [&](std::size_t r, std::uint32_t m, bool may_hold_members) {
      r2[m] = norm2(get_separation(rows[r], m));
      if (may_hold_members) {
        r2[m] = choose(get_first_lanes<float, kWordLanes>(m + 1 - first - r * kWordLanes),
                       FloatLanes(kPaddingOffset * kPaddingOffset), r2[m]);
      }
    };
    for (std::uint32_t m = 0; m < kMaxSize; ++m) compute_r2(0, m, true);
    for (std::size_t r = 0; r < row_count; ++r) {
#pragma GCC unroll 4
      for (std::uint32_t m = 0; m < kMaxSize; ++m) {
        rows[r].force_div_r[m] = evaluate_within_cutoff<kMaySmooth>(
            get_coefficients<kStorage>(coefficients_[m], rows[r].neighbors.types), r2[m]);
        compute_r2(r + 1, m, kWordLanes < kMaxSize);  // software pipelining
      }
    }
  }

  void add_forces(std::size_t first, Row* rows, std::size_t row_count) const {
    const float bound_scale = Site::kBoundLimit / table_.int32_sum_limit;
    const auto to_bound = [&](FloatLanes magnitude_sum) {  // rounds up; NaN gives the limit
      const FloatLanes bound = mul_add(magnitude_sum, bound_scale, 0.51F);
      return round_to_int(choose(bound < Site::kBoundLimit, bound, Site::kBoundLimit))
          .template bits_as<std::uint32_t>();
    };
    Vec3<WordLanes> on_member[kMaxSize];
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      for (auto& sum : on_member) sum[axis] = 0;
      for (std::size_t r = 0; r < row_count; ++r) {
        WordLanes on_neighbor = 0;
#pragma GCC unroll 4
        for (std::uint32_t m = 0; m < kMaxSize; ++m) {
          const FloatLanes to_member = member_offset_[m][axis] - rows[r].neighbors.offset[axis];
          const auto force =
              round_to_int(to_member * rows[r].force_div_r[m]).template bits_as<std::uint32_t>();
          on_neighbor = on_neighbor + force;
          on_member[m][axis] = on_member[m][axis] - force;
        }
        rows[r].force[axis] = on_neighbor;
      }
    }

    char* first_sum = reinterpret_cast<char*>(&sites_->sum);
    FloatLanes block_magnitude = 0;
    for (std::size_t r = 0; r < row_count; ++r) {
      FloatLanes magnitude_sum = magnitude(rows[r].force_div_r[0]);
      for (std::uint32_t m = 1; m < kMaxSize; ++m)
        magnitude_sum = magnitude_sum + magnitude(rows[r].force_div_r[m]);
      block_magnitude = block_magnitude + magnitude_sum;
      add_fields({rows[r].force.x, rows[r].force.y, rows[r].force.z, to_bound(magnitude_sum)},
                 [&](int lane) {
                   return reinterpret_cast<std::uint32_t*>(
                       first_sum + reader_.get_site_offset(first + r * kWordLanes + lane));
                 });
    }
    const WordLanes bound = to_bound(block_magnitude);
#pragma GCC unroll 4
    for (std::uint32_t m = 0; m < kMaxSize; ++m) {
      if (m >= cluster_.size) break;
      add_field_totals({on_member[m].x, on_member[m].y, on_member[m].z, bound},
                       reinterpret_cast<std::uint32_t*>(&sites_[cluster_.first + m].sum));
    }
  }

  const PairTable<Fixed>& table_;
  Cluster cluster_;
  Site* sites_;
  ClusterReader reader_;
  Vec3<float> member_offset_[kMaxSize];
  const PairPotential<Fixed::Real>* coefficients_[kMaxSize];
};

template <CoefficientStorage kStorage, bool kMaySmooth, std::uint32_t kMaxSize>
[[MDMINI_FLATTEN, gnu::noinline]] bool try_add_forces(const StepParameters<Fixed>& parameters,
                                                      Vec3<float> max_offset,
                                                      const std::uint32_t* entries,
                                                      const Cluster& cluster, Site* sites) {
  return ClusterForces<kStorage, kMaySmooth, kMaxSize>(parameters, entries, cluster, sites)
      .try_add(max_offset);
}

[[MDMINI_FLATTEN]] inline void add_cluster_forces(const StepParameters<Fixed>& parameters,
                                                  const ChunkClusters& chunk, Site* sites) {
  // Within these offsets, a difference of two offsets is exact and of the nearest image. A cluster
  // that has spread further since the list build is processed one member at a time.
  const float cutoff = get_cutoff_bound(parameters);
  Vec3<float> max_offset{};
  for (int axis = 0; axis < 3; ++axis) {
    const float half_side = 0.5F * kGridSpacing * float(parameters.geometry.grid_points[axis]);
    max_offset[axis] = std::min(kExactCoordinateRange, half_side) - cutoff;
  }
  dispatch_pair_variant(parameters.pairs, [&](auto storage, auto may_smooth) {
    const std::uint32_t* entries = chunk.entries.data();
    for (std::uint32_t c = 0; c < chunk.cluster_count; ++c) {
      const Cluster& cluster = chunk.clusters[c];
      if (cluster.size > 1 && try_add_forces<storage, may_smooth, kClusterSize>(
                                  parameters, max_offset, entries, cluster, sites))
        continue;
      for (std::uint32_t m = 0; m < cluster.size && m + 1 < cluster.list_size; ++m) {
        try_add_forces<storage, may_smooth, 1>(parameters, max_offset, entries,
                                               extract_member(cluster, m), sites);
      }
    }
  });
}

/// The sums over the pairs of a cluster's first member.
template <CoefficientStorage kStorage, bool kMaySmooth>
[[MDMINI_FLATTEN, gnu::noinline]] void sum_member_pairs(const StepParameters<Fixed>& parameters,
                                                        const std::uint32_t* entries,
                                                        const Cluster& member, const Site* sites,
                                                        PairSums<Fixed::EnergyReal>& sums) {
  constexpr int kWidth = kLanes<double>;
  ClusterReader reader(parameters.geometry, sites, entries,
                       {member.first, 1, member.list_begin + 1, member.list_size - 1});
  const float cutoff = get_cutoff_bound(parameters);
  // Under half of the entries are within the cutoff. Only those go on to the sums in double.
  const auto for_each_near = [&](const auto& visit) {
    std::uint32_t near[4][kBlockEntries + kWordLanes];  // x, y, z and type
    for (std::size_t k = 0; k + 1 < member.list_size;) {
      std::size_t count = 0;
      for (; k + 1 < member.list_size && count + kWordLanes <= kBlockEntries; k += kWordLanes) {
        ClusterReader::Neighbors neighbors = reader.read(k);
        reader.mask_padding(k, neighbors);
        const auto is_near = WordLanes::Mask::from(norm2(neighbors.offset) < cutoff * cutoff);
        for (int axis = 0; axis < 3; ++axis)
          append(is_near, neighbors.offset[axis].bits_as<std::uint32_t>(), near[axis] + count);
        count += append(is_near, neighbors.types.bits_as<std::uint32_t>(), near[3] + count);
      }
      for (int axis = 0; axis < 3; ++axis)
        FloatLanes(kPaddingOffset).bits_as<std::uint32_t>().store(near[axis] + count);
      WordLanes(0).store(near[3] + count);
      for (std::size_t n = 0; n < count; n += kWidth) {
        const auto load = [&](int field) {
          return Lanes<std::uint32_t, kWidth>::load(near[field] + n);
        };
        visit({load(0).template bits_as<float>(), load(1).template bits_as<float>(),
               load(2).template bits_as<float>()},
              load(3).template bits_as<std::int32_t>());
      }
    }
  };
  auto total = sum_pairs_by_lane<Fixed, kStorage, kMaySmooth>(
      parameters, Lanes<std::int32_t, kWidth>(sites[member.first].position.type), for_each_near);
  const auto add_lanes = [](Lanes<double, kWidth> x) {
    return hn::GetLane(hn::SumOfLanes(Lanes<double, kWidth>::Tag(), x.raw));
  };
  for (int k = 0; k < 6; ++k) sums.virial[k] = add_lanes(total.virial[k]);
  sums.energy = add_lanes(total.energy);
}

[[MDMINI_FLATTEN]] inline void sum_cluster_pairs(const StepParameters<Fixed>& parameters,
                                                 const ChunkClusters& chunk, const Site* sites,
                                                 PairSums<Fixed::EnergyReal>* sums) {
  dispatch_pair_variant(parameters.pairs, [&](auto storage, auto may_smooth) {
    for (std::uint32_t c = 0; c < chunk.cluster_count; ++c) {
      for (std::uint32_t m = 0; m < chunk.clusters[c].size; ++m) {
        const Cluster member = extract_member(chunk.clusters[c], m);
        sum_member_pairs<storage, may_smooth>(parameters, chunk.entries.data(), member, sites,
                                              sums[member.first]);
      }
    }
  });
}

}  // namespace mdmini::cpu::HWY_NAMESPACE
