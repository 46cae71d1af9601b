// A check, and the context in which it runs.
#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "record/validation.hpp"

namespace mdmini::validate {

/// Ends a check as failed.
struct Mismatch : std::runtime_error {
  /// With `failed_step`, the message gets the prefix "step N: ".
  Mismatch(Stage failed_stage, const std::string& message,
           std::optional<std::int64_t> failed_step = {});
  Stage stage;
  std::optional<std::int64_t> step;  ///< set if a saved case could reproduce the failure
};

/// Ends a check as skipped: it cannot run in its precision or kernel set. That prevents a pass.
struct Skip : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Collects the stage and the measurements of a running check.
class CheckContext {
 public:
  CheckContext() = default;
  explicit CheckContext(std::function<void(Stage)> on_enter) : on_enter_(std::move(on_enter)) {}

  /// Sets the stage to which a crash or timeout is attributed, and sends a heartbeat.
  void enter(Stage stage);

  /// Records a measurement, and throws Mismatch at the current stage if it is out of tolerance.
  void expect(const Measurement& measurement, const std::string& detail = {},
              std::optional<std::int64_t> step = {});

  /// For diagnosing a failure: sends heartbeats, but keeps its measurements apart.
  [[nodiscard]] CheckContext make_scratch_context() const { return CheckContext(on_enter_); }

  Result result;

 private:
  std::function<void(Stage)> on_enter_;
};

/// Runs `work`. Only stable systems are checked, so an instability is a Mismatch.
void require_stable(const CheckContext& context, const std::function<void()>& work);

struct Check {
  Result label;  ///< the name, precision and kernels; and the message, if there is nothing to run
  std::function<void(CheckContext&)> run;
};

}  // namespace mdmini::validate
