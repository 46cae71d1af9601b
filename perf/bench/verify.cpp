#include "perf/bench/verify.hpp"

#include <sha2.h>

#include <algorithm>

#include "perf/bench/result_validator.hpp"

namespace mdmini::perf::bench {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> read_if_exists(const fs::path& file) {
  require_regular_file(file);
  if (!fs::exists(file)) return std::nullopt;
  return with_json_context(file, [&] { return read_text(file); });
}

std::string make_manifest_line(const std::string& name, const std::string& bytes) {
  return compute_sha256(bytes) + "  " + name;
}

/// Stops at the first malformed line, and adds it to the problems.
void for_each_json_line(const std::string& name, std::string_view text, Result& result,
                        const std::function<void(const Json&)>& consume) {
  constexpr std::size_t kMaxBytes = 1 << 20;
  try {
    for (int line_number = 1; !text.empty() && result.problems.size() <= kMaxProblems;
         ++line_number) {
      const std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(text.size(), line.size() + 1));
      if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
      with_json_context(fmt::format("{}:{}", name, line_number), [&] {
        if (line.size() > kMaxBytes) throw InputError("is longer than 1 MiB");
        consume(parse_json(line));
      });
    }
  } catch (const InputError& error) {
    add_problem(result, error.what());
  }
}

/// Adds a problem for the first figure of `claims` that differs from that of `result`.
void check_claims(Result claims, Result& result) {
  // Older results have no `overrides`, and soak.jsonl lacks the telemetry of an interrupted round.
  if (!claims.overrides) claims.overrides = result.overrides;
  if (result.soak_seconds > 0) claims.telemetry = result.telemetry;
  // Logarithms and quantiles differ in their last bits between libraries.
  if (const auto difference = find_difference(parse_json(to_json_text(claims)),
                                              parse_json(to_json_text(result)), 1e-9)) {
    add_problem(result,
                fmt::format("{} claims {:.80} = {:.80}, and the records give {:.80}", kBenchFile,
                            difference->path.substr(1), difference->left, difference->right));
  }
}

}  // namespace

std::string compute_sha256(std::string_view bytes) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> digest{};
  return SHA256Data(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(),
                    digest.data());
}

std::string make_manifest(const fs::path& directory) {
  std::string manifest;
  for (const char* name : {kBenchFile, kRecordsFile, kSoakFile}) {
    if (const auto bytes = read_if_exists(directory / name))
      manifest += make_manifest_line(name, *bytes) + '\n';
  }
  return manifest;
}

Result verify(const fs::path& directory) {
  const Result claims = read_claims(directory);
  Result result;
  static_cast<Setup&>(result) = claims;
  result.finished = claims.finished;
  if (!claims.finished) {
    add_problem(result, "it never finished");
    return result;
  }
  if (!result.error.empty()) add_problem(result, result.error);

  const auto manifest = read_if_exists(directory / kManifestFile);
  if (!manifest) add_problem(result, fmt::format("{} is missing", kManifestFile));
  const auto read_checked = [&](const std::string& name) {
    auto bytes = read_if_exists(directory / name);
    if (!bytes) {
      add_problem(result, name + " is missing");
    } else if (manifest && manifest->find(make_manifest_line(name, *bytes)) == std::string::npos) {
      add_problem(result, name + " has changed: its checksum is not the one in " + kManifestFile);
    }
    return std::move(bytes).value_or("");
  };
  read_checked(kBenchFile);
  ResultValidator validator(result);
  for_each_json_line(kRecordsFile, read_checked(kRecordsFile), result,
                     [&](const Json& record) { validator.add(record); });
  if (result.soak_seconds > 0) {
    for_each_json_line(kSoakFile, read_checked(kSoakFile), result, [&](const Json& line) {
      const SoakRound round = read_soak_round(line);
      if (!result.soak.empty() && round.seconds <= result.soak.back().seconds) {
        throw InputError("seconds is not greater than in the previous round");
      }
      result.soak.push_back(round);
    });
    result.soak_drift = compute_drift(result.soak);
    for (const SoakRound& round : result.soak) result.telemetry.add(round.telemetry);
  } else if (fs::exists(directory / kSoakFile)) {
    add_problem(result, fmt::format("{} exists, and {} claims no soak", kSoakFile, kBenchFile));
  }
  validator.compute_scores();

  if (result.has_passed()) result.problems = claims.problems;
  if (result.has_passed()) check_claims(claims, result);
  if (!result.has_passed()) {
    result.scores.clear();
    result.cases.clear();
  }
  return result;
}

}  // namespace mdmini::perf::bench
