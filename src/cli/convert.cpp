#include <algorithm>
#include <cmath>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "io/files.hpp"
#include "io/text/text.hpp"

namespace mdmini::cli {
namespace {

struct ConvertArguments {
  std::string input, output, box;
  std::vector<std::string> masses;
  io::ConvertOptions options;
};

double parse_positive_number(std::string_view token, const std::string& option) {
  const double value = io::try_parse_real(token).value_or(0);
  if (value > 0 && std::isfinite(value)) return value;
  throw InputError(option + ": expected a positive number, not " + quote(token));
}

ExitCode run_convert(const ConvertArguments& given, Console& console) {
  ConvertArguments arguments = given;
  io::ReadOptions& read = arguments.options.read;
  if (!arguments.box.empty()) {
    std::ranges::replace(arguments.box, ',', ' ');
    io::Tokens lengths;
    io::split_tokens(arguments.box, lengths);
    if (lengths.size() != 3) throw InputError("--box: expected three lengths, as in 10,10,20");
    read.box.emplace();
    for (int axis = 0; axis < 3; ++axis)
      (*read.box)[axis] = parse_positive_number(lengths[axis], "--box");
  }
  for (const std::string& entry : arguments.masses) {
    const std::size_t separator = entry.rfind('=');
    if (separator == 0 || separator == std::string::npos)
      throw InputError("--mass: expected TYPE=MASS, not " + quote(entry));
    read.masses[entry.substr(0, separator)] =
        parse_positive_number(entry.substr(separator + 1), "--mass");
  }
  for (const std::string& note :
       io::convert_file(arguments.input, arguments.output, arguments.options))
    console.note(note);
  return ExitCode::Ok;
}

}  // namespace

void add_convert(const Command& program) {
  const auto [command, arguments] = program.add_command(
      "convert", "Write one frame of a file as LAMMPS data, extended XYZ, GSD or H5MD",
      run_convert);
  io::ConvertOptions& options = arguments.options;
  command.add_required("input", "IN", arguments.input, "Any starting file, or a checkpoint");
  command.add_required("output", "OUT", arguments.output,
                       "Its suffix selects the format: .data, .xyz, .gsd or .h5md");
  command.add_option("--frame", "N", options.frame, "Counted from 0, or from the end if negative");
  command.add_option("--box", "LX,LY,LZ", arguments.box, "The box of a plain XYZ file");
  command.add_option("--mass", "TYPE=MASS", arguments.masses, "Set the mass of a type; repeatable");
  command.add_flag("--float32", options.is_float32,
                   "Write GSD or H5MD in float32, as HOOMD-blue before 7 needs");
  command.add_flag("--force", options.overwrites, "Overwrite OUT");
}

}  // namespace mdmini::cli
