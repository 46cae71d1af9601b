#include "validate/harness/saved_case.hpp"

#include <fmt/format.h>

#include "config/load.hpp"
#include "config/resolved.hpp"
#include "io/files.hpp"
#include "util/file.hpp"
#include "util/format_error.hpp"
#include "validate/checks/checks.hpp"
#include "validate/harness/report.hpp"
#include "validate/harness/result_json.hpp"

namespace mdmini::validate {
namespace {

using nlohmann::json;

constexpr const char* kSchema = "mdmini-case/1";

/// Starts 1 or 100 steps before `step`, if that reproduces the failure. One that depends on
/// history, such as a missed rebuild, needs the earlier start.
TestSystem shorten_run(const TestSystem& test, std::int64_t step, CheckContext context) {
  TestSystem shorter = test;
  shorter.last_step = step;
  // A check may pass the end of its segment, but a checkpoint must lie within it. A ramp's
  // increment depends on the segment's length, so only other segments are extended.
  const bool has_ramp = test.get_segment().has_ramp();
  Config& config = shorter.config;
  std::int64_t& steps = config.protocol.empty()
                            ? config.integrate.steps
                            : config.protocol[test.start.get_segment_index()].steps;
  const std::int64_t step_in_segment = step - test.start.get_segment_start();
  if (!has_ramp) steps = std::max(steps, step_in_segment);
  for (const std::int64_t step_count : {1, 100}) {
    if (step - step_count <= test.start.step) break;
    if (step_in_segment - step_count > steps) continue;
    const std::optional<State> start = try_advance(test.make_tested(), step - step_count);
    if (!start) continue;
    shorter.start = *start;
    try {
      replay(shorter, context);
    } catch (const Mismatch&) {
      return shorter;
    }
  }
  shorter.start = test.start;
  return shorter;
}

}  // namespace

void save_case(const std::filesystem::path& directory, const TestSystem& test,
               const Mismatch& mismatch, const CheckContext& context) {
  const TestSystem saved = shorten_run(test, mismatch.step.value(), context.make_scratch_context());
  json description = {
      {"schema", kSchema},
      {"check", context.result.name},
      {"device", test.backends.device.name},
      {"stage", to_string(mismatch.stage)},
      {"message", mismatch.what()},
      {"replay", format_replay_command(directory.filename(), test.backends.device.gpu.has_value())},
      {"last_step", saved.last_step},
      {"config", json::parse(dump_resolved_config(saved.config))}};
  // A replay requires the kernel set that failed, whichever `auto` would choose on its GPU.
  if (!context.result.kernels.empty())
    description["config"]["compute"]["kernels"] = context.result.kernels;
  // A replay does not read these files, and a shared case should not disclose their paths.
  if (saved.config.field && !saved.config.field->pore) {
    const FieldGrid& grid = saved.system.field->grid;
    description["field"] = {{"size", {grid.size.x, grid.size.y, grid.size.z}},
                            {"energy", grid.energy}};
    description["config"]["field"]["file"] = saved.config.field->file.filename();
  }
  if (saved.config.system.is_from_file()) {
    description["config"]["system"]["file"] = saved.config.system.file.filename();
  }
  std::filesystem::create_directories(directory);
  io::write_checkpoint(directory / kCaseFiles[1],
                       {saved.system.composition, saved.start, saved.physics,
                        saved.system.start_key, saved.system.precision});
  write_text(directory / kCaseFiles[0], dump_text(description, 1) + "\n");
}

TestSystem load_case(const std::filesystem::path& directory, const Backends& backends,
                     const std::vector<std::string>& overrides, const LogCallback& notify) {
  const std::string name = directory / kCaseFiles[0];
  try {
    const json description =
        with_file_context<InputError>(name, [&] { return json::parse(MappedFile(name).bytes()); });
    if (description.at("schema") != kSchema) {
      throw InputError(fmt::format("{}: the schema is not {}", name, kSchema));
    }
    Config config = parse_config(dump_text(description.at("config")), name, directory, overrides);
    InputFiles files;
    if (config.field && !config.field->pore) {
      const json& size = description.at("field").at("size");
      const FieldGrid& grid = files.field.emplace(
          FieldGrid{{size.at(0), size.at(1), size.at(2)}, description.at("field").at("energy")});
      if (std::min({grid.size.x, grid.size.y, grid.size.z}) < 1 ||
          grid.size.as<double>().product() != static_cast<double>(grid.energy.size())) {
        throw InputError(name + ": field: the size does not match the energies");
      }
    }
    InitialState prepared = prepare_resumed(config, std::move(files),
                                            io::read_checkpoint(directory / kCaseFiles[1]), notify);
    TestSystem test(backends, std::move(config), std::move(prepared));
    test.last_step = description.value("last_step", test.last_step);
    return test;
  } catch (const json::exception& error) {
    throw InputError(fmt::format("{}: {}", name, error.what()));
  }
}

void replay(const TestSystem& test, CheckContext& context) {
  const std::int64_t interval = test.is_exact() ? 500 : kShortRun;
  std::vector<std::int64_t> check_steps;
  for (std::int64_t step = test.start.step; step < test.last_step;) {
    check_steps.push_back(step = std::min(step + interval, test.last_step));
  }
  require_stable(context, [&] { check_stages(test, check_steps, context); });
}

}  // namespace mdmini::validate
