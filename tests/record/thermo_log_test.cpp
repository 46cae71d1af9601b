#include "record/thermo_log.hpp"

#include <gmock/gmock.h>

#include "tests/support/scratch.hpp"
#include "util/errors.hpp"

namespace mdmini::testing {
namespace {

class ThermoFile : public ::testing::Test {
 protected:
  [[nodiscard]] std::vector<Thermo> read_rows(MalformedRows policy = MalformedRows::Throw) const {
    std::vector<Thermo> rows;
    read_thermo_log(file, policy, [&](const Thermo& row) { rows.push_back(row); });
    return rows;
  }

  TemporaryDirectory directory;
  const std::string version1 = contents("tests/cli/version1/bussi/thermo.csv");  // steps 0 and 40
  std::filesystem::path file = directory.write("thermo.csv", version1);
};

TEST_F(ThermoFile, Version1ReadsWithoutAVolume) {
  const std::vector<Thermo> rows = read_rows();
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[1].step, 40);
  EXPECT_TRUE(std::isnan(rows[1].volume));
  EXPECT_EQ(rows[1].segment, 0);
}

TEST_F(ThermoFile, Version1IsMigratedOnceAndKeepsItsDigits) {
  const std::size_t header_end = version1.find('\n');
  const std::string expected = version1.substr(0, header_end) + ",volume,segment" +
                               version1.substr(header_end, version1.find("\n40,") - header_end) +
                               ",62.5,0\n";
  for (const double volume : {62.5, 1.0}) {
    ThermoLog log(file, ThermoLog::count_bytes_before(file, 40), volume);
    EXPECT_EQ(contents(file), expected);
    log.append({40, 0.2, 1, -2, 3, 4, 5, {6, 7, 8, 9, 10, 11}, 12.5, 3});
    log.flush();
    EXPECT_EQ(contents(file), expected + "40,0.2,1,-2,3,4,5,6,7,8,9,10,11,12.5,3\n");
  }
  const Thermo row = read_rows().at(1);
  EXPECT_EQ(std::tuple(row.pressure, row.pressure_tensor[5], row.volume, row.segment),
            std::tuple(5, 11, 12.5, 3));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(directory.path()), {}), 1);
}

TEST_F(ThermoFile, AnIncompleteLineIsIgnoredAndAMalformedOneIsNamed) {
  directory.write("thermo.csv", version1 + "50,0.25");
  EXPECT_EQ(read_rows().size(), 2);
  directory.write("thermo.csv", version1 + "50,0.25\n");
  EXPECT_EQ(read_rows(MalformedRows::Skip).size(), 2);
  EXPECT_THAT([&] { return read_rows(); },
              ::testing::ThrowsMessage<InputError>(::testing::HasSubstr("thermo.csv:4:")));
}

}  // namespace
}  // namespace mdmini::testing
