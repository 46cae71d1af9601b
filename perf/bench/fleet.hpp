// The suite on many GPUs at once. A launcher starts the ranks, each with its own directory.
#pragma once

#include "perf/bench/result.hpp"

namespace mdmini::perf::bench {

struct Launch {
  Rank rank;
  int local_rank = 0;  ///< among the ranks on this host
};

/// From the variables of mpirun or srun. Empty without a launcher, or with a single rank.
std::optional<Launch> detect_launch();

std::string get_rank_directory(int rank);
bool is_fleet(const std::filesystem::path& directory);

/// A problem of one rank, or of a range of ranks.
struct Finding {
  int first = 0;
  int last = 0;
  std::string host;
  std::string device;
  std::string message;
};

/// The rates of one metric, over the ranks that passed on one model of device.
struct RateDistribution {
  std::map<int, double> rates;  ///< by rank
  double median = 0;
};

struct Fleet {
  int ranks = 0;
  int passed_count = 0;                 ///< ranks with no finding
  bool has_gpu = false;                 ///< whether any rank ran on one
  std::map<std::string, int> warnings;  ///< each with its number of ranks
  std::vector<Finding> findings;        ///< in order of rank
  std::map<std::string, std::map<std::string, RateDistribution>> by_model;  ///< and then by metric
};

Strings get_warnings(const Fleet& fleet);

/// `read` returns one rank's result; it is `verify` except in tests. A rank is slow if it is more
/// than the fraction `slow` below its model's median.
Fleet verify_fleet(const std::filesystem::path& directory, double slow,
                   const std::function<Result(const std::filesystem::path&)>& read);

}  // namespace mdmini::perf::bench
