#pragma once

#include <cmath>
#include <functional>
#include <mutex>
#include <string>

#include "model/thermo.hpp"
#include "util/file.hpp"

namespace mdmini {

/// Stored in record.json, since a comment line would break CSV readers.
constexpr int kThermoLogVersion = 2;

/// thermo.csv. Thread-safe.
class ThermoLog {
 public:
  /// Continues after the first `keep_bytes` of the file, or with 0 starts a new one. A file of
  /// version 1 is replaced atomically by one whose rows have `initial_volume` and segment 0.
  ThermoLog(const std::filesystem::path& file, std::uint64_t keep_bytes,
            double initial_volume = NAN);

  /// The length of the header and the complete rows before `step`; 0 if there is no file. Throws
  /// InputError for a file with other columns.
  static std::uint64_t count_bytes_before(const std::filesystem::path& file, std::int64_t step);

  void append(const Thermo& row);
  /// Makes the rows so far visible to readers.
  void flush();
  void sync();

 private:
  void copy_version1_rows(const std::filesystem::path& file, std::uint64_t keep_bytes,
                          double volume);

  std::mutex mutex_;
  OutputFile file_;
  std::string pending_;
};

enum class MalformedRows { Throw, Skip };

/// Calls `on_row` for each complete row of a thermo.csv, if that exists. In version 1, `volume` is
/// NaN and `segment` is 0. Throws InputError.
void read_thermo_log(const std::filesystem::path& file, MalformedRows malformed_rows,
                     const std::function<void(const Thermo&)>& on_row);

}  // namespace mdmini
