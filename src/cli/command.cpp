#include "cli/command.hpp"

#include <CLI/CLI.hpp>

#include "record/build.hpp"

namespace mdmini::cli {

void require_in_range(const char* option, double value, double min, double max) {
  if (value >= min && value <= max) return;
  throw InputError(fmt::format("{} {}: expected a number from {} to {}", option, value, min, max));
}

Command Command::add_group(const char* name, const char* help, const Action& action) const {
  CLI::App* const group = app_->add_subcommand(name, help);
  // CLI11 calls a subcommand's callback before its parent's.
  group->callback([invocation = invocation_, action] {
    if (!invocation->action) invocation->action = action;
  });
  return {*group, *invocation_};
}

template <class T>
void Command::add_option(const char* name, const char* metavar, T& value, const std::string& help,
                         bool is_required) const {
  const bool is_repeatable = std::same_as<T, Strings> && name[0] == '-';
  CLI::Option* const option =
      app_->add_option(name, value, help + (is_repeatable ? "; repeatable" : ""));
  option->type_name(metavar)->required(is_required);
  // One value per occurrence, or --set would also consume CONFIG. option_text removes the "..."
  // that --help shows for a vector.
  if (!option->get_positional()) option->allow_extra_args(false)->option_text(metavar);
  if (help.empty()) option->group("");
}

template void Command::add_option(const char*, const char*, std::string&, const std::string&,
                                  bool) const;
template void Command::add_option(const char*, const char*, Strings&, const std::string&,
                                  bool) const;
template void Command::add_option(const char*, const char*, std::int64_t&, const std::string&,
                                  bool) const;
template void Command::add_option(const char*, const char*, double&, const std::string&,
                                  bool) const;

void Command::add_flag(const char* name, bool& value, const char* help) const {
  app_->add_flag(name, value, std::string(help));
}

ExitCode dispatch_command(int argc, char** argv) {
  CLI::App app("A Lennard-Jones simulator with the same bits on every GPU and CPU", "mdmini");
  app.set_version_flag("--version", "mdmini " + kBuild.version + " (commit " + kBuild.commit + ")");
  app.require_subcommand(0, 1);
  Command::Invocation invocation;
  for (const auto add_command :
       {add_run, add_sweep, add_convert, add_validate, add_matrix, add_compare, add_probe,
        add_bench, add_verify, add_report, add_doctor}) {
    add_command({app, invocation});
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitCode::Ok;
  } catch (const CLI::ParseError& error) {
    const bool is_extra =
        error.get_exit_code() == int(CLI::ExitCodes::ExtrasError) && !app.get_subcommands().empty();
    throw InputError(std::string(error.what()) + " (--help lists the commands and options" +
                     (is_extra ? "; an option takes one value, as in --set A=1 --set B=2)" : ")"));
  }
  if (!invocation.action)
    throw InputError("name a command, as in `mdmini run lj.yaml`\n\n" + app.help());
  for (const auto& check_range : invocation.range_checks) check_range();
  Console console(invocation.quiet);
  return invocation.action(console);
}

}  // namespace mdmini::cli
