#include "validate/harness/check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "util/errors.hpp"

namespace mdmini::validate {

Mismatch::Mismatch(Stage failed_stage, const std::string& message,
                   std::optional<std::int64_t> failed_step)
    : std::runtime_error((failed_step ? fmt::format("step {}: ", *failed_step) : "") + message),
      stage(failed_stage),
      step(failed_step) {}

void CheckContext::enter(Stage stage) {
  result.stage = stage;
  if (on_enter_) on_enter_(stage);
}

void CheckContext::expect(const Measurement& measurement, const std::string& detail,
                          std::optional<std::int64_t> step) {
  std::vector<Measurement>& all = result.measurements;
  const auto kept = std::ranges::find(all, measurement.quantity, &Measurement::quantity);
  if (kept == all.end()) {
    all.push_back(measurement);
  } else if (measurement.get_error_ratio() > kept->get_error_ratio()) {
    *kept = measurement;
  }
  if (measurement.error <= measurement.tolerance) return;
  const std::string summary =
      fmt::format("{}: error {:.3g}, tolerance {:.3g}", measurement.quantity, measurement.error,
                  measurement.tolerance);
  throw Mismatch(result.stage, detail.empty() ? summary : detail + '\n' + summary, step);
}

void require_stable(const CheckContext& context, const std::function<void()>& work) {
  try {
    work();
  } catch (const InstabilityError& error) {
    const std::string message = fmt::format("particle {} became unstable", error.particle);
    throw Mismatch(context.result.stage, message + " in a stable system", error.step);
  }
}

}  // namespace mdmini::validate
