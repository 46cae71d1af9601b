// Cells and neighbor lists, against counting and brute force.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "validate/checks/checks.hpp"

namespace mdmini::validate {
namespace {

std::ptrdiff_t count_entries(const NeighborListSnapshot& lists, std::uint32_t owner,
                             std::uint32_t neighbor) {
  const std::uint32_t* entries = lists.neighbors.data();
  return std::count(entries + lists.first[owner], entries + lists.first[owner + 1], neighbor);
}

/// Describes the first pair of particle `i` within r_cut + `skin` that is not listed exactly once.
std::string find_list_error(const TestSystem& test, const NeighborListSnapshot& lists,
                            const Frame& frame, double skin, std::uint32_t i) {
  const Composition& composition = test.system.composition;
  const Box box = composition.box.scale_by(frame.box_scale);
  const PairParams* row = &test.system.get_pair(composition.type[i], 0);
  if (count_entries(lists, i, i) != 0) return fmt::format("particle {} is its own neighbor", i);
  for (std::uint32_t j = 0; j < composition.size(); ++j) {
    const PairParams& pair = row[composition.type[j]];
    const double radius = (pair.r_cut + skin) * (1 - 1e-5);  // lists are built in floats
    const Vec3d d = separation(box, frame.position[i], frame.position[j]);
    if (squared(d) >= radius * radius || i == j || !pair.interacts()) continue;
    const auto count = count_entries(lists, i, j) + (lists.half ? count_entries(lists, j, i) : 0);
    if (count != 1) {
      return fmt::format("particle {}: neighbor {} at {:.6g} is listed {} times, expected 1", i, j,
                         length(d), count);
    }
  }
  return {};
}

std::string find_first_list_error(const TestSystem& test, const NeighborListSnapshot& lists,
                                  const State& state, double skin) {
  const Frame frame = test.make_frame(state);
  const std::vector<std::uint32_t>& ids = test.rounding.sample;
  std::vector<std::string> errors(ids.size());
#pragma omp parallel for
  for (std::size_t k = 0; k < ids.size(); ++k) {
    errors[k] = find_list_error(test, lists, frame, skin, ids[k]);
  }
  const auto first = std::ranges::find_if(errors, [](auto& error) { return !error.empty(); });
  return first == errors.end() ? "" : *first;
}

/// Whether the lists hold every pair at `step` in a run without the missed-pair check.
bool has_valid_lists_without_pair_check(TestSystem test, std::int64_t step) {
  test.config.compute.launch.pair_check = false;
  Simulation tested = test.make_tested();
  const std::optional<State> state = try_advance(tested, step);
  if (!state) return false;
  const NeighborListSnapshot lists = tested.get_backend().download_neighbor_list();
  return find_first_list_error(test, lists, *state, 0).empty();
}

}  // namespace

void check_cells(const NeighborListSnapshot& lists, const State& state) {
  const auto fail = [&](Stage stage, const char* format, auto... values) {
    throw Mismatch(stage, fmt::format(fmt::runtime(format), values...), state.step);
  };
  const std::size_t particle_count = state.position.size();
  const CellGrid& grid = lists.grid;
  if (lists.rank.size() != particle_count || lists.order.size() != particle_count ||
      lists.cell_start.size() < grid.get_entry_count()) {
    fail(Stage::Bin, "the cell tables have the wrong sizes");
  }
  std::vector<std::uint32_t> cell(particle_count);
  std::vector<std::size_t> first(grid.get_entry_count() + 1);
  for (std::size_t i = 0; i < particle_count; ++i) {
    cell[i] = grid.get_index(grid.get_cell(state.position[i]));
    first[cell[i] + 1] += 1;
  }
  std::partial_sum(first.begin(), first.end(), first.begin());
  const auto get_cell_size = [&](std::uint32_t c) { return first[c + 1] - first[c]; };

  std::vector<bool> is_used(particle_count);
  for (std::size_t i = 0; i < particle_count; ++i) {
    const std::uint32_t rank = lists.rank[i];
    if (rank >= get_cell_size(cell[i]) || is_used[first[cell[i]] + rank]) {
      fail(Stage::Bin, "particle {} has a duplicate or out-of-range rank {}", i, rank);
    }
    is_used[first[cell[i]] + rank] = true;
  }

  std::vector<std::uint32_t> cell_at(particle_count, kNoParticle);
  for (std::uint32_t c = 0; c < grid.get_entry_count(); ++c) {
    if (c % grid.get_row_stride() == std::uint32_t(grid.size.x)) continue;  // end-of-row sentinel
    const std::size_t begin = lists.cell_start[c];
    const std::size_t end = lists.cell_start[c + 1];
    bool is_valid = end == begin + get_cell_size(c) && end <= particle_count;
    for (std::size_t index = begin; is_valid && index < end; ++index) {
      is_valid = std::exchange(cell_at[index], c) == kNoParticle;
    }
    if (!is_valid) {
      fail(Stage::Scan, "cell {} of {} particles has the invalid index range [{}, {})", c,
           get_cell_size(c), begin, end);
    }
  }

  is_used.assign(particle_count, false);
  for (std::size_t index = 0; index < particle_count; ++index) {
    const std::uint32_t i = lists.order[index];
    if (i >= particle_count || is_used[i] || cell[i] != cell_at[index]) {
      fail(Stage::Sort, "index {} holds particle {}, which is repeated or not in cell {}", index, i,
           cell_at[index]);
    }
    is_used[i] = true;
  }
}

void check_lists(const TestSystem& test, Simulation& tested, const State& state) {
  const NeighborListSnapshot lists = tested.get_backend().download_neighbor_list();
  const BackendReport report = tested.get_backend().report();
  // Under a barostat, the skin is measured in a box that is up to 1.02 / 0.98 times as large.
  const double skin = report.skin * (test.get_segment().barostat ? 0.96 : 1);
  if (lists.first.size() != test.system.size() + 1 || !std::ranges::is_sorted(lists.first) ||
      lists.first.back() > lists.neighbors.size()) {
    throw Mismatch(Stage::List, "the lists have the wrong sizes", state.step);
  }
  const bool is_just_built = lists.built_at == state.step;
  const std::string error = find_first_list_error(test, lists, state, is_just_built ? skin : 0);
  if (error.empty()) return;
  if (is_just_built) throw Mismatch(Stage::List, error, state.step);

  // Either the list build was wrong, or a rebuild is overdue.
  const State state_at_build = test.make_tested().advance_to(lists.built_at).capture_state();
  if (!find_first_list_error(test, lists, state_at_build, skin).empty())
    throw Mismatch(Stage::List, error, state.step);
  // A GPU reports whether it runs the missed-pair check. The CPU runs it by default.
  const bool has_pair_check =
      report.launch.pair_check.value_or(test.config.compute.launch.pair_check.value_or(true));
  const bool is_pair_check = has_pair_check && has_valid_lists_without_pair_check(test, state.step);
  const auto note = fmt::format("; the lists were valid when built at step {}", lists.built_at);
  throw Mismatch(is_pair_check ? Stage::PairCheck : Stage::Rebuild, error + note, state.step);
}

}  // namespace mdmini::validate
