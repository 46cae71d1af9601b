#include "perf/bench/suite.hpp"

#include <algorithm>

#include "config/json.hpp"
#include "config/load.hpp"
#include "perf/bench/replicas.hpp"
#include "util/host.hpp"

namespace mdmini::perf::bench {

void map_fields(JsonMapper& mapper, ReferenceResult& reference) {
  mapper.map("kinetic_energy", reference.kinetic_energy);
  mapper.map("n_particles", reference.n_particles);
  mapper.map("potential_energy", reference.potential_energy);
  mapper.map("pressure", reference.pressure);
  mapper.map("state_hash", reference.state_hash);
}

/// suite/answers.json
struct AnswersFile {
  std::map<std::string, ReferenceResult> answers;
  int number_format = kNumberFormatVersion;
};

void map_fields(JsonMapper& mapper, AnswersFile& file) {
  mapper.map("answers", file.answers);
  mapper.map("number_format", file.number_format);
}

namespace {

constexpr int kSmallCells = 10;
constexpr int kSmallParticles = 4000;
constexpr double kPoreWidthPerCell = 1.75;
constexpr int kLargeSteps = 300;
/// 64 replicas a side. More would not fit the positions of `fixed`.
constexpr int kMaxDoublings = 18;

/// Rounding errors grow exponentially, so only `fixed`, checked by its hash, can run long.
int get_step_count(Length length, bool is_gpu, int cells, Precision precision) {
  if (length == Length::Quick && !is_gpu) return 100;
  return precision != Precision::Fixed || cells > 20 ? 500 : cells > kSmallCells ? 2000 : 5000;
}

int get_max_cells(Length length, const std::string& workload) {
  if (length == Length::Quick) return workload == "melt" ? 20 : kSmallCells;
  return workload == "long-cutoff" ? 40 : 64;
}

std::string get_answer_key(const Case& bench_case) {
  const std::string name = bench_case.name();
  return fmt::format("{}/{}", name.substr(0, name.rfind('/')), bench_case.steps);
}

const AnswersFile& get_stored_answers() {
  static const auto file =
      decode_json<AnswersFile>(parse_json(get_suite_files().at("answers.json")));
  return file;
}

Json to_json_without_tuning(Config config) {
  config.compute = {config.compute.precision, config.compute.kernels, {}, {}, {}};
  return mdmini::to_json(config);
}

}  // namespace

std::string Case::name() const {
  return fmt::format("{}/{}/{}/{}", workload, large ? "large" : std::to_string(cells),
                     to_string(precision), to_string(kernels));
}

Config Case::make_config(const Strings& tuning) const {
  Strings overrides{
      fmt::format("system.lattice.cells={}", cells), fmt::format("integrate.steps={}", steps),
      fmt::format("compute.precision={}", to_string(precision)),
      fmt::format("compute.kernels={}", to_string(kernels)), "output.checkpoint=false"};
  if (workload == "pore")
    overrides.push_back(fmt::format("field.width={}", kPoreWidthPerCell * cells));
  overrides.insert(overrides.end(), tuning.begin(), tuning.end());
  const std::string file = workload + ".yaml";
  return parse_config(std::string(get_suite_files().at(file)), file, "", overrides);
}

InitialState Case::make_start(int doublings) const {
  InitialState start = prepare(make_config(), {}, ignore_log);
  if (large) replicate(start, doublings);
  return start;
}

std::vector<Case> get_cases(Length length, bool is_gpu) {
  std::vector<Case> cases;
  for (const std::string workload : {"melt", "mixture", "long-cutoff", "pore"}) {
    for (const int cells : {kSmallCells, 20, 40, 64}) {
      if (cells > get_max_cells(length, workload)) break;
      for (const Precision precision : {Precision::Fixed, Precision::Double}) {
        for (const KernelSet kernels : {KernelSet::Tiled, KernelSet::Classic, KernelSet::Atomic}) {
          cases.push_back({workload, cells, get_step_count(length, is_gpu, cells, precision),
                           precision, kernels});
          if (!is_gpu) break;
        }
      }
    }
  }
  for (const Case& bench_case : get_large_cases()) cases.push_back(bench_case);
  return cases;
}

std::vector<Case> get_large_cases() {
  return {{"melt", kSmallCells, kLargeSteps, Precision::Fixed, KernelSet::Tiled, true},
          {"melt", kSmallCells, kLargeSteps, Precision::Double, KernelSet::Tiled, true}};
}

std::vector<std::pair<std::size_t, int>> get_schedule(Length length, bool is_gpu) {
  const std::size_t case_count = get_cases(length, is_gpu).size();
  const std::size_t scored_count = case_count - get_large_cases().size();
  std::vector<std::pair<std::size_t, int>> schedule;
  for (int round = 1; round <= get_round_count(length); ++round) {
    for (std::size_t index = 0; index < scored_count; ++index) schedule.emplace_back(index, round);
  }
  for (std::size_t index = scored_count; index < case_count; ++index)
    schedule.emplace_back(index, 1);
  return schedule;
}

int get_doubling_count(const Device& device, Length length) {
  constexpr double kDeviceBytes = 500;  // per particle
  constexpr double kHostBytes = 250;
  const bool full = length == Length::Full;
  if (!device.gpu) return full ? 9 : 3;
  const double particles =
      std::min((full ? 0.5 : 0.125) * double(device.memory_bytes) / kDeviceBytes,
               double(get_host_memory_bytes()) / kHostBytes);
  return std::clamp(std::ilogb(particles / kSmallParticles), 1, kMaxDoublings);
}

std::optional<std::string> find_changed_key(const Config& frozen, const Config& config) {
  const auto difference =
      find_difference(to_json_without_tuning(frozen), to_json_without_tuning(config));
  if (!difference) return std::nullopt;
  std::string key = difference->path.substr(1);
  std::ranges::replace(key, '/', '.');
  return key;
}

const ReferenceResult& get_reference_result(const Case& bench_case) {
  return get_stored_answers().answers.at(get_answer_key(bench_case));
}

int get_answers_number_format() { return get_stored_answers().number_format; }

std::string make_answers(const BackendFactory& make_backend, const LogCallback& log) {
  std::map<std::string, ReferenceResult> answers;
  for (const Length length : {Length::Quick, Length::Full}) {
    for (const Case& bench_case : get_cases(length, false)) {
      log(get_answer_key(bench_case));
      Simulation simulation(bench_case.make_config(), bench_case.make_start(0), make_backend);
      OutputObserver no_output;
      const RunResult result = simulation.run(no_output);
      if (result.status != RunStatus::Ok) throw MachineError(result.error);
      const auto size = double(simulation.get_start().system.size());
      const Thermo& last = *result.last_thermo;
      const bool has_hash = bench_case.precision == Precision::Fixed && !bench_case.large;
      answers[get_answer_key(bench_case)] = {size, has_hash ? result.state_hash : "",
                                             last.potential_energy / size,
                                             last.kinetic_energy / size, last.pressure};
    }
  }
  return dump_json(encode_json(AnswersFile{answers}));
}

}  // namespace mdmini::perf::bench
