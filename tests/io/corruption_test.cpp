// HDF5 files with corrupt metadata are refused or read. They never crash or hang the process.
#include <csignal>

#include "io/h5md/isolation.hpp"
#include "tests/io/support.hpp"
#include "util/format_error.hpp"

namespace mdmini::testing {
namespace {

const char* const kIntactFile = "tests/io/version1/trajectory.h5md";

std::string get_child_error(const std::function<void()>& read) {
  return catch_error<FormatError>(
      [&] { io::read_in_child_process(kIntactFile, read, [](io::Channel& /*channel*/) {}); });
}

TEST(ChildProcess, ACrashAndAnEndlessLoopAreErrors) {
  EXPECT_THAT(get_child_error([] { std::raise(SIGSEGV); }), HasSubstr("crashed"));
  EXPECT_THAT(get_child_error([] {
                for (volatile bool loops = true; loops;) {
                }
              }),
              HasSubstr("did not finish"));
  EXPECT_EQ(get_child_error([] { throw_format_error("the cause"); }), "the cause");
}

TEST(CorruptHdf5, IsRefusedOrRead) {
  const std::string intact = contents(kIntactFile);
  std::mt19937 random(1);
  TemporaryDirectory scratch;
  int refusal_count = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string bytes = intact;
    for (int k = 0; k < 8; ++k) bytes[8 + random() % 16000] = char(random());
    const std::string error = get_read_error(scratch.write("corrupt.h5md", bytes));
    if (error == "no error") continue;
    EXPECT_THAT(error, HasSubstr("corrupt.h5md: "));
    ++refusal_count;
  }
  EXPECT_GT(refusal_count, 50);
}

// HDF5 1.10 loops forever over a global heap whose first object has index 0 and size 0.
TEST(CorruptHdf5, AnEmptyHeapObjectIsRefused) {
  std::string bytes = contents(kIntactFile);
  bytes.replace(bytes.find("GCOL") + 16, 16, 16, '\0');
  TemporaryDirectory scratch;
  EXPECT_THAT(get_read_error(scratch.write("corrupt.h5md", bytes)), HasSubstr("corrupt.h5md: "));
}

}  // namespace
}  // namespace mdmini::testing
