#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace mdmini {

constexpr const char* kRecordFile = "record.json";
constexpr const char* kThermoFile = "thermo.csv";
constexpr const char* kCheckpointFile = "checkpoint.h5";
constexpr const char* kH5mdFile = "trajectory.h5md";
constexpr const char* kGsdFile = "trajectory.gsd";

/// Other commands' files, by which `report` recognizes their directories.
constexpr const char* kValidationFile = "validation.json";
constexpr const char* kComparisonFile = "compare.json";
constexpr const char* kMatrixRunFile = "results.json";
constexpr const char* kJunitFile = "junit.xml";
constexpr const char* kProbeFile = "probe.md";

/// The directory of a run's results, locked against other runs for as long as the object lives.
/// Failures are InputError where another --out is the fix, and MachineError otherwise.
class OutputDirectory {
 public:
  /// Locks `path` if it exists, and creates nothing. An empty `path` asks for a numbered directory.
  explicit OutputDirectory(std::filesystem::path path);
  OutputDirectory(const OutputDirectory&) = delete;
  OutputDirectory& operator=(const OutputDirectory&) = delete;
  ~OutputDirectory();

  /// Creates and locks the directory, unless the constructor locked it.
  void create();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path operator/(const std::string& name) const {
    return path_ / name;
  }
  [[nodiscard]] bool has(const std::string& name) const;
  /// The names of the result files that exist.
  [[nodiscard]] std::vector<std::string> results() const;

  void require_no_results() const;
  /// Throws if `remove_results` would delete the file `input`.
  void require_not_a_result(const std::filesystem::path& input) const;
  /// Leaves any file that mdmini does not write.
  void remove_results() const;

  /// Preallocates space in the lock file, so that a run that fills the disk can write its record.
  void reserve_disk_space();
  void release_disk_space();

 private:
  void lock();

  std::filesystem::path path_;
  int lock_descriptor_ = -1;
  bool owns_lock_file_ = false;  ///< a stale lock file stays until this run writes
};

}  // namespace mdmini
