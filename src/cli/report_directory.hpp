#pragma once

#include "cli/options.hpp"
#include "model/config.hpp"
#include "record/output_directory.hpp"

namespace mdmini::cli {

/// Whether both paths exist and have the same inode.
bool is_same_file(const fs::path& a, const fs::path& b);

/// Throws InputError if `directory` has one of the entries `names`, unless `force` is set.
void require_replaceable(const OutputDirectory& directory, const Strings& names, bool force);

/// The output directory of a command that writes `files` and, unless empty, `subdirectory`.
class ReportDirectory {
 public:
  /// Locks --out if it exists, and changes nothing. Throws InputError if it holds such results
  /// without --force, or a `subdirectory` that this command did not create.
  ReportDirectory(const OutputOptions& options, Strings files, std::string subdirectory = "");

  /// Throws InputError if `prepare` or `write` would replace `input`, or a link on its path.
  void require_preserved(const fs::path& input) const;
  /// Likewise for system.file and field.file.
  void require_input_files_preserved(const Config& config) const;

  /// Creates the directory, or removes the earlier results.
  const fs::path& prepare();
  [[nodiscard]] const fs::path& get_path() const { return directory_.path(); }
  void write(const std::string& file, const std::string& text) const;

 private:
  /// The marker file that lets --force remove the subdirectory.
  [[nodiscard]] std::string get_marker() const { return subdirectory_ + "/.made-for-" + files_[0]; }

  OutputDirectory directory_;
  Strings files_;
  std::string subdirectory_;
};

}  // namespace mdmini::cli
