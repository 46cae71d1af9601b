// From a config, and the files that it names, to a system and its starting state.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/backend.hpp"
#include "model/config.hpp"

namespace mdmini {

struct InitialState {
  System system;
  State state;
  std::map<std::string, std::string> physics;  ///< for checkpoints
};

/// The contents of `system.file` and `field.file`, where the config has them.
struct InputFiles {
  std::optional<Snapshot> start;
  std::optional<FieldGrid> field;
};

/// Calls `check_path` on each file before reading it. If `is_start_optional`, a missing
/// `system.file` is no error.
InputFiles read_input_files(const Config& config, bool is_start_optional,
                            const std::function<void(const std::filesystem::path&)>& check_path);

/// Throws InputError for what the particles and the config do not agree on, and MachineError for a
/// lattice that would not fit in memory.
InitialState prepare(const Config& config, InputFiles files, const LogCallback& notify);

/// Continues from `checkpoint`; `files.start` is optional. Throws InputError if the config's
/// physics or starting state differs from the checkpoint's, or if it asks for fewer steps than have
/// run.
InitialState prepare_resumed(const Config& config, InputFiles files, Checkpoint checkpoint,
                             const LogCallback& notify);

}  // namespace mdmini
