#include "perf/bench/fleet.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <thread>

namespace mdmini::perf::bench {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRankPrefix = "rank-";
constexpr int kMaxRanks = 1'000'000;

std::optional<int> parse_nonnegative(std::string_view text) {
  int value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || stop != text.data() + text.size() || value < 0) return std::nullopt;
  return value;
}

std::optional<int> read_integer_variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? parse_nonnegative(value) : std::nullopt;
}

std::vector<int> list_ranks(const fs::path& directory) {
  std::vector<int> ranks;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, ignored)) {
    const std::string name = entry.path().filename();
    const auto rank = parse_nonnegative(name.substr(std::min(name.size(), kRankPrefix.size())));
    if (rank && *rank < kMaxRanks && name == get_rank_directory(*rank)) ranks.push_back(*rank);
  }
  std::ranges::sort(ranks);
  return ranks;
}

/// The part of a rank's result that the fleet checks need.
struct RankSummary {
  Rank identity;
  std::string model;
  std::string device;
  std::string uuid;
  bool gpu = false;
  bool expects_gpu = false;  ///< its build has CUDA, and it was not asked to use the CPU
  std::string launch;        ///< what all ranks of one launch have in common
  Strings warnings;
  std::map<std::string, double> rates;  ///< by metric
  std::string throttling;
  Strings findings;
};

RankSummary summarize_rank(const Result& result, int rank, double slow_fraction) {
  if (!result.rank || result.rank->rank != rank || result.rank->ranks <= rank ||
      result.rank->ranks > kMaxRanks) {
    throw InputError("it is not the result of this rank");
  }
  RankSummary summary;
  summary.identity = *result.rank;
  summary.gpu = result.is_gpu();
  const std::string requested_device = result.get_disclosed("/requested_device");
  summary.expects_gpu = !result.get_disclosed("/build/cuda").empty() && !requested_device.empty() &&
                        requested_device != "cpu";
  summary.launch = fmt::format("{} ranks, commit {:.40}", summary.identity.ranks,
                               result.get_disclosed("/build/commit"));
  summary.warnings = get_warnings(result);
  summary.uuid = result.get_disclosed("/device/uuid");
  summary.device = result.get_disclosed("/device/name");
  summary.model = fmt::format("{}, {} suite", summary.device, to_string(result.length));
  if (summary.gpu) {
    summary.device +=
        fmt::format(", GPU {}, {}", result.get_disclosed("/device/index"), summary.uuid);
  }
  if (!result.finished) summary.findings = {"never finished"};
  if (result.finished && !result.has_passed()) summary.findings = {"void: " + result.problems[0]};
  if (result.has_passed() && !result.is_soak_complete()) summary.findings = {"incomplete soak"};
  for (const auto& [name, score] : result.scores) summary.rates[name + " score"] = score.value;
  for (const Case& one : get_large_cases()) {
    const CaseResult* const found = result.find_case(one.name());
    if (found == nullptr) continue;
    summary.rates[fmt::format("{}, {} atoms", to_string(one.precision), found->n_particles)] =
        found->atom_steps_per_s;
  }
  if (!result.telemetry.throttle_reasons.empty()) {
    summary.throttling =
        fmt::format(" (throttled: {})", fmt::join(result.telemetry.throttle_reasons, ", "));
  }
  if (const auto& change = result.soak_drift; change &&
                                              change->estimate < std::log1p(-slow_fraction) &&
                                              change->estimate + change->margin < 0) {
    summary.findings.push_back(fmt::format("slowed by {:.1f}% in the soak{}",
                                           -to_percent(change->estimate), summary.throttling));
  }
  return summary;
}

void find_slow_ranks(std::vector<RankSummary>& summaries, double slow_fraction, Fleet& fleet) {
  for (const RankSummary& summary : summaries) {
    for (const auto& [metric, rate] : summary.rates) {
      fleet.by_model[summary.model][metric].rates[summary.identity.rank] = rate;
    }
  }
  for (auto& [model, spreads] : fleet.by_model) {
    for (auto& [metric, spread] : spreads) {
      const auto rates = std::views::values(spread.rates);
      spread.median = compute_median({rates.begin(), rates.end()});
    }
  }
  for (RankSummary& summary : summaries) {
    std::pair<double, std::string> worst{0, ""};
    for (const auto& [metric, rate] : summary.rates) {
      worst = std::max(worst, {1 - rate / fleet.by_model[summary.model][metric].median, metric});
    }
    if (worst.first <= slow_fraction) continue;
    summary.findings.push_back(fmt::format("slow: {:.1f}% below the median, in {}{}",
                                           100 * worst.first, worst.second, summary.throttling));
  }
}

/// A GPU is untested if its rank fell back to the CPU, or two ranks were bound to another GPU.
void find_untested_gpus(std::vector<RankSummary>& summaries) {
  std::map<std::string, int> first_rank_by_uuid;
  for (RankSummary& summary : summaries) {
    if (!summary.gpu) continue;
    const auto [first, is_new] = first_rank_by_uuid.emplace(summary.uuid, summary.identity.rank);
    if (!is_new)
      summary.findings.push_back(fmt::format("shares its GPU with rank {}", first->second));
  }
  for (RankSummary& summary : summaries) {
    if (summary.gpu || summary.device.empty() ||
        (first_rank_by_uuid.empty() && !summary.expects_gpu))
      continue;
    summary.findings.emplace_back("ran on the CPU, where a GPU was expected");
  }
}

void find_other_launches(std::vector<RankSummary>& summaries) {
  std::map<std::string, int> rank_counts;
  for (const RankSummary& summary : summaries)
    rank_counts[summary.launch] += int(!summary.launch.empty());
  const auto majority =
      std::ranges::max_element(rank_counts, {}, [](const auto& item) { return item.second; });
  for (RankSummary& summary : summaries) {
    if (summary.launch.empty() || summary.launch == majority->first) continue;
    summary.findings.push_back(
        fmt::format("from another launch: {}; expected {}", summary.launch, majority->first));
  }
}

}  // namespace

std::optional<Launch> detect_launch() {
  // Open MPI, MPICH's Hydra, then Slurm: an mpirun within a job also passes on Slurm's variables.
  constexpr std::array<std::array<const char*, 3>, 3> kLaunchers{
      {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
       {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
       {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"}}};
  for (const auto& names : kLaunchers) {
    const auto rank = read_integer_variable(names[0]);
    const auto rank_count = read_integer_variable(names[1]);
    const auto local_rank = read_integer_variable(names[2]);
    if (!rank || !rank_count || !local_rank) continue;
    if (*rank_count < 2) break;
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    return Launch{{*rank, *rank_count, host.data()}, *local_rank};
  }
  return std::nullopt;
}

Strings get_warnings(const Fleet& fleet) {
  Strings warnings;
  for (const auto& [warning, rank_count] : fleet.warnings) {
    warnings.push_back(fmt::format("in {} of {} ranks, {}", rank_count, fleet.ranks, warning));
  }
  return warnings;
}

std::string get_rank_directory(int rank) { return fmt::format("{}{:05}", kRankPrefix, rank); }

bool is_fleet(const fs::path& directory) { return !list_ranks(directory).empty(); }

Fleet verify_fleet(const fs::path& directory, double slow_fraction,
                   const std::function<Result(const fs::path&)>& read) {
  const std::vector<int> ranks = list_ranks(directory);
  std::vector<RankSummary> summaries(ranks.size());
  const auto read_rank = [&](std::size_t i) {
    try {
      const fs::path rank_directory = directory / get_rank_directory(ranks[i]);
      if (fs::is_symlink(rank_directory)) throw InputError("its directory is a link");
      summaries[i] = summarize_rank(read(rank_directory), ranks[i], slow_fraction);
    } catch (const InputError& error) {
      summaries[i].identity = {ranks[i], ranks[i] + 1, ""};
      summaries[i].findings = {std::string("unreadable: ") + error.what()};
    }
  };
  run_in_parallel(ranks.size(), std::max(1U, std::thread::hardware_concurrency()), read_rank);

  Fleet fleet;
  find_slow_ranks(summaries, slow_fraction, fleet);
  find_untested_gpus(summaries);
  find_other_launches(summaries);
  int next = 0;
  std::string last_host;
  const auto add_missing_ranks = [&](int until) {
    if (next == until) return;
    const std::string host = last_host.empty() ? "unknown" : "unknown; after " + last_host;
    fleet.findings.push_back({next, until - 1, host, "", "never reported"});
  };
  for (const RankSummary& summary : summaries) {
    const auto& [rank, claimed, host] = summary.identity;
    add_missing_ranks(rank);
    next = rank + 1;
    last_host = host;
    fleet.ranks = std::max(fleet.ranks, claimed);
    fleet.has_gpu |= summary.gpu;
    for (const std::string& warning : summary.warnings) fleet.warnings[warning] += 1;
    fleet.passed_count += int(summary.findings.empty());
    if (summary.findings.empty()) continue;
    fleet.findings.push_back(
        {rank, rank, host, summary.device, fmt::to_string(fmt::join(summary.findings, "; "))});
  }
  add_missing_ranks(fleet.ranks);
  return fleet;
}

}  // namespace mdmini::perf::bench
