// record.json as a struct, and the parts that other commands' JSON files share with it.
#pragma once

#include "config/json.hpp"
#include "record/build.hpp"
#include "record/record.hpp"

namespace mdmini {

constexpr std::string_view kRunSchema = "mdmini-run/1";
constexpr std::string_view kProbeSchema = "mdmini-probe/1";
constexpr std::string_view kDoctorSchema = "mdmini-doctor/1";
constexpr std::string_view kValidationSchema = "mdmini-validation/1";
constexpr std::string_view kComparisonSchema = "mdmini-comparison/1";
constexpr std::string_view kMatrixSchema = "mdmini-matrix/1";
constexpr std::string_view kMatrixRunSchema = "mdmini-matrix-run/1";

/// Keys that `verify` also checks in the raw JSON.
constexpr const char* kStateHashKey = "state_hash";
constexpr const char* kDeviceKey = "device";
constexpr const char* kBuildKey = "build";

struct BuildDescription : HostBuild {
  std::optional<CudaBuild> cuda;
};

/// record.json, as any version wrote it; docs/running.md describes the keys. An absent double is
/// NaN. A probe's record has only `schema`, `status`, `started`, `device`, `gpu_state` and `build`.
struct StoredRecord : RecordFields {
  std::string schema{kRunSchema};
  std::string status;  ///< "running", a RunStatus, or an unknown value
  std::string started;
  RunResult result;  ///< its status is Failed unless `status` names another
  BuildDescription build;
  int number_format = 0;
  int thermo_log_version = 0;
  std::string config_name;
  /// config and backend.launch stay JSON, since another version may have other config keys.
  Json config;
  Json launch;
};

void map_fields(JsonMapper& mapper, StoredRecord& record);
void map_fields(JsonMapper& mapper, BuildDescription& build);

StoredRecord to_stored_record(const RunRecord& record);
/// Throws InputError if `json` is malformed or does not have that `schema`.
StoredRecord read_record(const Json& json, std::string_view schema = kRunSchema);

Json to_json(const Device& device);
Json to_json(const GpuState& state);
Json describe_build_as_json(const std::optional<CudaBuild>& cuda);
std::string format_utc_time(std::time_t time);

}  // namespace mdmini
