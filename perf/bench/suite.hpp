// The frozen cases of `mdmini bench`, and their reference results. docs/bench.md is the manual.
#pragma once

#include "sim/simulation.hpp"
#include "util/process.hpp"

namespace mdmini::perf::bench {

constexpr int kSuiteVersion = 1;

enum class Length { Full, Quick };
constexpr EnumNames<2> get_enum_names(Length /*any*/) { return {"full", "quick"}; }

struct Case {
  std::string workload;
  int cells = 0;
  int steps = 0;
  Precision precision = Precision::Fixed;
  KernelSet kernels = KernelSet::Tiled;
  /// Replicated to a fraction of the device's memory. It runs once, and is not scored.
  bool large = false;

  /// "melt/20/fixed/tiled", or "melt/large/fixed/tiled"
  [[nodiscard]] std::string name() const;
  [[nodiscard]] Config make_config(const Strings& tuning = {}) const;
  /// A large case is doubled `doublings` times.
  [[nodiscard]] InitialState make_start(int doublings) const;
};

/// The CPU has one set of kernels.
std::vector<Case> get_cases(Length length, bool is_gpu);
std::vector<Case> get_large_cases();
constexpr int get_round_count(Length length) { return length == Length::Full ? 7 : 3; }
/// The runs in execution order, each as an index into `cases` and a round. The large cases come
/// last, so that a device that fails them has results for the rest.
std::vector<std::pair<std::size_t, int>> get_schedule(Length length, bool is_gpu);
int get_doubling_count(const Device& device, Length length);

/// The first key in which `config` differs from `frozen`, ignoring the tuning keys.
std::optional<std::string> find_changed_key(const Config& frozen, const Config& config);

/// At the last step; for a large case, that of one replica. Energies are per particle.
struct ReferenceResult {
  double n_particles = 0;
  std::string state_hash;
  double potential_energy = 0;
  double kinetic_energy = 0;
  double pressure = 0;
};

const ReferenceResult& get_reference_result(const Case& one);
/// The number format version of the stored hashes.
int get_answers_number_format();

/// The text of suite/answers.json.
std::string make_answers(const BackendFactory& make_backend, const LogCallback& log);

/// The files of suite/, by name.
const std::map<std::string_view, std::string_view>& get_suite_files();

}  // namespace mdmini::perf::bench
