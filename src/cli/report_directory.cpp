#include "cli/report_directory.hpp"

#include <algorithm>

#include "util/file.hpp"

namespace mdmini::cli {

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

void require_replaceable(const OutputDirectory& directory, const Strings& names, bool force) {
  for (const std::string& name : names) {
    if (force || name.empty() || !directory.has(name)) continue;
    throw InputError(directory.path().string() +
                     ": already holds results; choose another --out, or replace them with --force");
  }
}

ReportDirectory::ReportDirectory(const OutputOptions& options, Strings files,
                                 std::string subdirectory)
    : directory_(options.out), files_(std::move(files)), subdirectory_(std::move(subdirectory)) {
  if (!subdirectory_.empty() && directory_.has(subdirectory_) && !directory_.has(get_marker())) {
    throw InputError((directory_ / subdirectory_).string() +
                     ": is in the way, and this command did not make it; choose another --out");
  }
  require_replaceable(directory_, files_, options.force);
  require_replaceable(directory_, {subdirectory_}, options.force);
}

void ReportDirectory::require_preserved(const fs::path& input) const {
  if (input.empty() || directory_.path().empty()) return;
  const auto resolve_path = [](const fs::path& path) {
    std::error_code ignored;  // reading `input` reports it
    return fs::weakly_canonical(fs::absolute(path), ignored);
  };
  const fs::path output_directory = resolve_path(directory_.path() / ".");
  const auto is_replaced = [&](const fs::path& path) {
    const std::string name = path.filename();
    const auto matches = [&](const auto& file) { return name == file || name == file + ".tmp"; };
    return !name.empty() && (name == subdirectory_ || std::ranges::any_of(files_, matches)) &&
           resolve_path(path.parent_path() / ".") == output_directory;
  };
  for (fs::path path : {fs::absolute(input), resolve_path(input)}) {
    for (; path.has_relative_path(); path = path.parent_path()) {
      if (!is_replaced(path)) continue;
      throw InputError(
          fmt::format("{}: this command uses it, and would replace {}; choose another --out",
                      input.string(), (directory_ / path.filename()).string()));
    }
  }
}

void ReportDirectory::require_input_files_preserved(const Config& config) const {
  require_preserved(config.system.file);
  if (config.field) require_preserved(config.field->file);
}

const fs::path& ReportDirectory::prepare() {
  directory_.create();
  for (const std::string& file : files_) fs::remove(directory_ / file);
  if (!subdirectory_.empty()) {
    fs::remove_all(directory_ / subdirectory_);
    fs::create_directory(directory_ / subdirectory_);
    write(get_marker(), "");
  }
  return directory_.path();
}

void ReportDirectory::write(const std::string& file, const std::string& text) const {
  write_text(directory_ / file, text);
}

}  // namespace mdmini::cli
