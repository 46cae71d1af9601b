// The results of `validate`, and their keys in validation.json, which `report` reads.
#pragma once

#include <algorithm>

#include "model/stages.hpp"
#include "record/json.hpp"

namespace mdmini::validate {

enum class Status { Passed, Failed, Skipped };
constexpr EnumNames<3> get_enum_names(Status /*any*/) { return {"passed", "failed", "skipped"}; }

struct Measurement {
  std::string quantity;
  double error = 0;
  double tolerance = 0;

  /// error / tolerance, or infinity if either is NaN.
  [[nodiscard]] double get_error_ratio() const {
    if (!(error <= tolerance) && !(error / tolerance > 1)) return HUGE_VAL;
    return error == 0 ? 0 : error / tolerance;
  }
};

struct Result {
  std::string name;         ///< GROUP/CASE, then the precision and the kernels where it has them
  std::string precision{};  ///< empty where it has none
  std::string kernels{};    ///< the GPU's kernel set; empty on the CPU
  bool required = false;    ///< selected; if it is skipped, the outcome is inconclusive
  Status status = Status::Skipped;
  Stage stage = Stage::Unknown;             ///< of a failure
  std::string message{};                    ///< why it failed or was skipped
  std::vector<Measurement> measurements{};  ///< for each quantity, the largest error ratio
  std::string saved_case{};                 ///< a directory, if this failure was saved
  double seconds = 0;

  [[nodiscard]] bool is_missing() const { return required && status == Status::Skipped; }
  [[nodiscard]] std::string get_group() const { return name.substr(0, name.find('/')); }
  /// The kernel that executes a failure's stage, as named in a run's timing table.
  [[nodiscard]] std::string get_kernel_name() const {
    using enum Stage;
    const bool is_integration = stage == Field || stage == Rebuild || stage == Integrate;
    if (!is_integration && stage != Force) return std::string(to_string(stage));
    const bool is_fused = kernels.empty() || kernels == to_string(KernelSet::Tiled);
    return std::string(to_string(is_fused ? Step : is_integration ? Integrate : Force));
  }
};

struct Outcome {
  std::string device;
  bool gpu = false;
  std::vector<Result> results;  ///< one for each check of the plan

  [[nodiscard]] std::size_t count(Status status) const {
    return std::ranges::count(results, status, &Result::status);
  }
  [[nodiscard]] const Result* find_first_failure() const {
    const auto found = std::ranges::find(results, Status::Failed, &Result::status);
    return found == results.end() ? nullptr : &*found;
  }
  /// CheckFailed if a check failed, Ok if every required check passed and there is one, and
  /// otherwise Inconclusive.
  [[nodiscard]] ExitCode get_exit_code() const {
    if (find_first_failure() != nullptr) return ExitCode::CheckFailed;
    const bool is_complete = std::ranges::none_of(results, &Result::is_missing);
    return is_complete && count(Status::Passed) > 0 ? ExitCode::Ok : ExitCode::Inconclusive;
  }
};

inline void map_fields(JsonMapper& mapper, Measurement& measurement) {
  mapper.map("quantity", measurement.quantity);
  mapper.map_optional("error", measurement.error);
  mapper.map_optional("tolerance", measurement.tolerance);
  // JSON has no NaN or infinity: they are written as null, and read as infinity.
  for (double* value : {&measurement.error, &measurement.tolerance}) {
    if (std::isnan(*value)) *value = HUGE_VAL;
  }
}

inline void map_fields(JsonMapper& mapper, Result& result) {
  mapper.map("name", result.name);
  mapper.map_optional("precision", result.precision);
  mapper.map_optional("kernels", result.kernels);
  mapper.map_optional("required", result.required);
  std::string status(to_string(result.status));
  mapper.map("status", status);
  using enum Status;
  result.status = status == "passed" ? Passed : status == "skipped" ? Skipped : Failed;
  const bool has_failed = result.status == Failed;
  has_failed ? mapper.map_optional("stage", result.stage) : mapper.map_optional("stage", Json());
  mapper.map_optional("kernel", has_failed ? Json(result.get_kernel_name()) : Json());
  mapper.map_optional("message", result.message);
  mapper.map_optional("measurements", result.measurements);
  mapper.map_optional("saved_case", result.saved_case);
  mapper.map_optional("seconds", result.seconds);
}

/// `status`, the counts and `first_failure` follow from `checks`, so reading discards them.
inline void map_fields(JsonMapper& mapper, Outcome& outcome) {
  const Result* const first = outcome.find_first_failure();
  const bool has_passed = outcome.get_exit_code() == ExitCode::Ok;
  mapper.map("schema", std::string(kValidationSchema));
  mapper.map("status", Json(first != nullptr ? "failed" : has_passed ? "passed" : "inconclusive"));
  mapper.map_optional(kDeviceKey, [&](JsonMapper& device) {
    std::string kind = outcome.gpu ? "gpu" : "cpu";
    device.map_optional("kind", kind);
    outcome.gpu = kind == "gpu";
    device.map_optional("name", outcome.device);
  });
  for (const Status status : {Status::Passed, Status::Failed, Status::Skipped}) {
    mapper.map(to_string(status), outcome.count(status));
  }
  mapper.map_optional("first_failure", first != nullptr ? encode_json(*first) : Json());
  mapper.map("checks", outcome.results);
}

}  // namespace mdmini::validate
