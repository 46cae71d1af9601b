// A facade for CLI11, whose header takes longer to compile than any command.
#pragma once

#include <fmt/ranges.h>

#include <filesystem>
#include <memory>

#include "cli/console.hpp"
#include "util/process.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming): the library's name
class App;
}

namespace mdmini::cli {

namespace fs = std::filesystem;

/// Throws InputError that names `option`.
void require_in_range(const char* option, double value, double min, double max);

class Command {
 public:
  using Action = std::function<ExitCode(Console&)>;
  /// The result of parsing.
  struct Invocation {
    Action action;
    std::vector<std::function<void()>> range_checks;
    bool quiet = false;
  };

  Command(CLI::App& app, Invocation& invocation) : app_(&app), invocation_(&invocation) {}

  /// Adds a subcommand with --quiet. Returns it with the options that `handler` will receive.
  template <class Options>
  std::pair<Command, Options&> add_command(const char* name, const char* help,
                                           ExitCode (*handler)(const Options&, Console&)) const {
    const auto options = std::make_shared<Options>();
    const Command command =
        add_group(name, help, [=](Console& console) { return handler(*options, console); });
    command.add_flag("--quiet", invocation_->quiet, "Print only notes and errors");
    return {command, *options};
  }
  /// Adds a subcommand without options. `action` runs unless one of its own subcommands is named.
  Command add_group(const char* name, const char* help, const Action& action) const;

  /// T is std::string, Strings (repeatable), std::int64_t or double, and `value` holds the default.
  /// `metavar` names the value in --help, as in "DIR". An empty `help` hides the option. A `name`
  /// without leading dashes is a positional argument.
  template <class T>
  void add_option(const char* name, const char* metavar, T& value, const std::string& help,
                  bool is_required = false) const;
  void add_required(const char* name, const char* metavar, auto& value, const char* help) const {
    add_option(name, metavar, value, help, true);
  }
  /// A number from `min` to `max`; --help shows its default.
  void add_number(const char* name, const char* metavar, auto& value, double min, double max,
                  const char* help) const {
    add_option(name, metavar, value, fmt::format("{} ({})", help, value));
    invocation_->range_checks.push_back(
        [=, &value] { require_in_range(name, double(value), min, max); });
  }
  void add_flag(const char* name, bool& value, const char* help) const;

 private:
  CLI::App* app_;
  Invocation* invocation_;
};

/// Parses the command line and executes the named command.
ExitCode dispatch_command(int argc, char** argv);

void add_run(const Command& program);
void add_sweep(const Command& program);
void add_validate(const Command& program);
void add_matrix(const Command& program);
void add_compare(const Command& program);
void add_probe(const Command& program);
void add_bench(const Command& program);
void add_verify(const Command& program);
void add_report(const Command& program);
void add_convert(const Command& program);
void add_doctor(const Command& program);

}  // namespace mdmini::cli
