// Checkpoints and records store the fingerprint and the resolved config, so their text is a format.
// Each line of released_records.jsonl has a config, with `config` and `physics` from the
// record.json that the executable of commit 010968e wrote for it.
#include <fstream>

#include "config/json.hpp"
#include "tests/config/sample.hpp"

namespace mdmini::testing {
namespace {

TEST(ReleasedRecords, HaveTheSameResolvedConfigAndFingerprint) {
  std::ifstream records("tests/config/released_records.jsonl");
  int record_count = 0;
  for (std::string line; std::getline(records, line); ++record_count) {
    const Json expected = Json::parse(line);
    SCOPED_TRACE(expected["name"].get<std::string>());
    const Config config = parse_sample(expected["yaml"]);

    // The release has no output.checkpoint.seconds, and omits the section if it is empty.
    Json resolved = to_json(config);
    EXPECT_EQ(resolved["output"]["checkpoint"].erase("seconds"), 1);
    if (resolved["output"]["checkpoint"].empty()) resolved["output"].erase("checkpoint");
    EXPECT_EQ(resolved.dump(), expected["config"].dump());

    Fingerprint expected_fingerprint = expected["physics"];
    // compute_fingerprint replaces this name by a checksum of the grid.
    if (expected_fingerprint.contains("field.file")) expected_fingerprint["field.file"] = "grid.h5";
    EXPECT_EQ(compute_config_fingerprint(config), expected_fingerprint);
  }
  EXPECT_EQ(record_count, 13);
}

}  // namespace
}  // namespace mdmini::testing
