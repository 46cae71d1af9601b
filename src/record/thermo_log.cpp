#include "record/thermo_log.hpp"

#include <fmt/ranges.h>

#include <charconv>
#include <fstream>
#include <optional>
#include <tuple>

#include "util/errors.hpp"

namespace mdmini {
namespace {

constexpr std::string_view kHeader =
    "step,time,temperature,potential_energy,kinetic_energy,conserved,pressure,"
    "pressure_xx,pressure_xy,pressure_xz,pressure_yy,pressure_yz,pressure_zz,volume,segment";
constexpr std::string_view kVersion1Header = kHeader.substr(0, kHeader.find(",volume"));

/// Omits a last line without a newline, which a running or killed run may leave.
class CompleteLines {
 public:
  explicit CompleteLines(const std::filesystem::path& file)
      : file_(file), stream_(file, std::ios::binary) {}

  bool advance() {
    if (!std::getline(stream_, line_) && !stream_.eof())
      throw InputError(file_.string() + ": cannot read: " + std::generic_category().message(errno));
    end_offset_ += line_.size() + 1;
    return !stream_.eof();
  }
  [[nodiscard]] const std::string& get_line() const { return line_; }
  [[nodiscard]] std::uint64_t get_end_offset() const { return end_offset_; }

 private:
  std::filesystem::path file_;
  std::ifstream stream_;
  std::string line_;
  std::uint64_t end_offset_ = 0;
};

bool has_version1_header(const std::filesystem::path& file) {
  CompleteLines lines(file);
  return lines.advance() && lines.get_line() == kVersion1Header;
}

/// Parses the first field of `line`, and removes it and its comma.
bool parse_field(std::string_view& line, auto& value) {
  const auto [stop, error] = std::from_chars(line.data(), line.data() + line.size(), value);
  line.remove_prefix(stop - line.data());
  if (error != std::errc{} || !(line.empty() || line[0] == ',' || line == "\r")) return false;
  if (!line.empty()) line.remove_prefix(1);
  return true;
}

std::optional<Thermo> parse_row(std::string_view line, bool is_version1) {
  const auto parse_fields = [&](auto&... values) { return (parse_field(line, values) && ...); };
  Thermo row;
  row.volume = NAN;
  const bool is_valid = parse_fields(row.step, row.time, row.temperature, row.potential_energy,
                                     row.kinetic_energy, row.conserved, row.pressure) &&
                        std::apply(parse_fields, row.pressure_tensor) &&
                        (is_version1 || parse_fields(row.volume, row.segment));
  return is_valid ? std::optional(row) : std::nullopt;
}

}  // namespace

ThermoLog::ThermoLog(const std::filesystem::path& file, std::uint64_t keep_bytes,
                     double initial_volume)
    : file_(file, keep_bytes == 0 || has_version1_header(file) ? OutputFile::Mode::New
                                                               : OutputFile::Mode::Existing) {
  if (file_.size() > 0) {
    file_.resize(keep_bytes);
    return;
  }
  pending_ = fmt::format("{}\n", kHeader);
  if (keep_bytes > 0) copy_version1_rows(file, keep_bytes, initial_volume);
  flush();
  file_.publish();
}

void ThermoLog::copy_version1_rows(const std::filesystem::path& file, std::uint64_t keep_bytes,
                                   double volume) {
  constexpr std::size_t kMaxPendingBytes = 1 << 20;
  const std::string suffix = fmt::format(",{},0\n", volume);
  CompleteLines lines(file);
  lines.advance();
  while (lines.advance() && lines.get_end_offset() <= keep_bytes) {
    pending_.append(lines.get_line()).append(suffix);
    if (pending_.size() > kMaxPendingBytes) flush();
  }
}

std::uint64_t ThermoLog::count_bytes_before(const std::filesystem::path& file, std::int64_t step) {
  if (!std::filesystem::exists(file)) return 0;
  CompleteLines lines(file);
  if (!lines.advance() || (lines.get_line() != kHeader && lines.get_line() != kVersion1Header)) {
    throw InputError(file.string() +
                     ":1: not the header that mdmini writes, so rows cannot be added; move the "
                     "file away to start a new one");
  }
  std::uint64_t keep = lines.get_end_offset();
  while (lines.advance()) {
    std::string_view line = lines.get_line();
    std::int64_t row_step = 0;
    if (!parse_field(line, row_step)) continue;
    if (row_step >= step) break;
    keep = lines.get_end_offset();
  }
  return keep;
}

void read_thermo_log(const std::filesystem::path& file, MalformedRows malformed_rows,
                     const std::function<void(const Thermo&)>& on_row) {
  if (!std::filesystem::exists(file)) return;
  CompleteLines lines(file);
  if (!lines.advance()) return;
  if (!lines.get_line().starts_with(kVersion1Header))
    throw InputError(file.string() + ":1: not mdmini's header");
  const bool is_version1 = !lines.get_line().starts_with(kHeader);
  for (std::size_t line_number = 2; lines.advance(); ++line_number) {
    if (const std::optional<Thermo> row = parse_row(lines.get_line(), is_version1)) {
      on_row(*row);
    } else if (malformed_rows == MalformedRows::Throw) {
      throw InputError(fmt::format("{}:{}: not a row of numbers", file.string(), line_number));
    }
  }
}

void ThermoLog::append(const Thermo& row) {
  const std::lock_guard lock(mutex_);
  fmt::format_to(std::back_inserter(pending_), "{},{},{},{},{},{},{},{},{},{}\n", row.step,
                 row.time, row.temperature, row.potential_energy, row.kinetic_energy, row.conserved,
                 row.pressure, fmt::join(row.pressure_tensor, ","), row.volume, row.segment);
}

void ThermoLog::flush() {
  const std::lock_guard lock(mutex_);
  if (pending_.empty()) return;
  file_.append(pending_);
  pending_.clear();
}

void ThermoLog::sync() {
  flush();
  file_.sync();  // outside the lock, so that stepping does not wait for the disk
}

}  // namespace mdmini
