// "Did you mean" for unknown keys and words.
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "config/value.hpp"

namespace mdmini::yaml {
namespace {

/// Applies wherever `name` is allowed.
struct Synonyms {
  std::string_view name;
  std::string_view words;     ///< normalized, separated by spaces
  std::string_view advice{};  ///< replaces the suggestion of `name`
};

constexpr auto kSynonyms = std::to_array<Synonyms>({
    {"mttk", "nosehoover noséhoover nosehooverchain nose hoover nh nhc nvt"},
    {"mttk", "nve none off", "for constant energy, leave out integrate.thermostat"},
    {"bussi", "csvr vrescale rescale"},
    {"temperature", "kt t"},
    {"kT", "temperature temp t"},
    {"tau", "tdamp taut pdamp taup taus"},
    {"pressure", "p press"},
    {"barostat", "npt"},
    {"minimize", "minimise minimization minimisation fire"},
    {"force_tolerance", "ftol forcetol tolerance"},
    {"max_steps", "maxiter maxiterations"},
    {"protocol", "segments stages"},
    {"count", "n particles atoms"},
    {"gamma", "friction drag"},
    {"r_cut", "cutoff cut rc rmax"},
    {"params", "epsilon sigma", "set it in each entry of pair.params"},
    {"params", "coeff coeffs paircoeff"},
    {"r_on", "rswitch"},
    {"dt", "timestep deltat stepsize"},
    {"steps", "nsteps numsteps timesteps run"},
    {"kind", "type style method"},
    {"density", "rho"},
    {"skin", "buffer rbuff"},
    {"every", "period interval stride frequency freq"},
    {"trajectory", "dump"},
    {"checkpoint", "restart"},
    {"single", "float float32 fp32"},
    {"double", "float64 fp64"},
});

/// Lower case, without separators: "Nose-Hoover" becomes "nosehoover".
std::string normalize_name(std::string_view text) {
  std::string name = to_lower_case(make_excerpt(text));
  std::erase_if(name, [](char c) { return c == '_' || c == '-' || c == ' '; });
  return name;
}

std::size_t compute_levenshtein_distance(const std::string& a, const std::string& b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t substitution = diagonal + (c == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({substitution, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string to_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string suggest_name(std::string_view text, const Names& allowed) {
  const std::string word = normalize_name(text);
  const std::string list = fmt::to_string(fmt::join(allowed, ", "));
  for (const auto& [name, words, advice] : kSynonyms) {
    if (std::ranges::contains(allowed, name) &&
        fmt::format(" {} ", words).contains(' ' + word + ' ')) {
      return advice.empty() ? fmt::format("use \"{}\" (of: {})", name, list) : std::string(advice);
    }
  }
  // A name is near if at most a third of the letters differ, if only their order does, or if one
  // is a prefix of the other with three or more letters. Returns (is_far, distance).
  const auto get_rank = [&](std::string_view name) {
    const std::string other = normalize_name(name);
    const auto [shorter, longer] = std::minmax({word.size(), other.size()});
    const std::size_t distance = compute_levenshtein_distance(word, other);
    const bool is_prefix = shorter >= 3 && (other.starts_with(word) || word.starts_with(other));
    return std::pair{
        !is_prefix && !std::ranges::is_permutation(word, other) && 3 * distance > longer, distance};
  };
  const std::string_view nearest = std::ranges::min(allowed, {}, get_rank);
  if (get_rank(nearest).first) return "expected one of: " + list;
  return fmt::format("the nearest is \"{}\" (of: {})", nearest, list);
}

}  // namespace mdmini::yaml
