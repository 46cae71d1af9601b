// A trajectory is valid after any prefix of the writes to it, after a full disk and after a kill.
// The linker routes pwrite and ftruncate through this file, which records them.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <thread>

#include "io/h5md/hdf5.hpp"
#include "tests/io/support.hpp"
#include "util/file.hpp"

namespace {

/// Bytes at an offset. With no bytes, the file's new size.
struct Change {
  std::size_t offset;
  std::string bytes;
};
std::vector<Change>* recording = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
ssize_t __real_pwrite(int descriptor, const void* data, size_t count, off_t offset);
int __real_ftruncate(int descriptor, off_t size);

/// A kill can stop a write at the end of any page.
ssize_t __wrap_pwrite(int descriptor, const void* data, size_t count, off_t offset) {
  if (recording != nullptr) {
    const size_t left_in_page = mdmini::kPageBytes - offset % mdmini::kPageBytes;
    const bool index_node =
        count > 4 && std::string_view(static_cast<const char*>(data), 4) == "TREE";
    EXPECT_FALSE(index_node && count > left_in_page) << "a kill could tear the node at " << offset;
    count = std::min(count, left_in_page);
    recording->push_back(
        {static_cast<std::size_t>(offset), {static_cast<const char*>(data), count}});
  }
  return __real_pwrite(descriptor, data, count, offset);
}

int __wrap_ftruncate(int descriptor, off_t size) {
  if (recording != nullptr) recording->push_back({static_cast<std::size_t>(size), {}});
  return __real_ftruncate(descriptor, size);
}
}
// NOLINTEND(readability-identifier-naming)

namespace mdmini::testing {
namespace {

namespace fs = std::filesystem;
namespace h5 = io::h5;

/// Frame i has step i. `history` tells frames that were written again from the ones they replaced.
class Crash : public ::testing::TestWithParam<TrajectoryFormat> {
 protected:
  [[nodiscard]] auto open(const fs::path& path, std::optional<std::int64_t> keep_before) const {
    return io::open_trajectory(path, make_full_config(GetParam()), composition, Precision::Double,
                               keep_frames_before(keep_before));
  }

  void append(io::TrajectoryWriter& writer, std::int64_t from, std::int64_t to,
              int history = 0) const {
    for (std::int64_t step = from; step < to; ++step)
      writer.append(make_frame(composition, step, history));
  }

  void expect_frame(const fs::path& path, std::int64_t step, int history = 0) const {
    const Frame read = io::read_snapshot(path, step).frame;
    const Frame written = make_frame(composition, step, history);
    EXPECT_EQ(read.step, step);
    EXPECT_TRUE(read.image == written.image && read.velocity == written.velocity &&
                read.force == written.force)
        << "frame " << step;
  }

  /// Checks the frames that a B-tree node split could lose, and returns the frame count.
  [[nodiscard]] std::int64_t count_valid_frames(const fs::path& path) const {
    const std::int64_t frames = io::read_snapshot(path, -1).frame.step + 1;
    EXPECT_THAT(get_read_error(path, frames),
                HasSubstr("holds " + std::to_string(frames) + " frame"));
    for (const std::int64_t back : {1, 2, 7, 60, 200})
      expect_frame(path, std::max<std::int64_t>(frames - back, 0));
    if (GetParam() == TrajectoryFormat::H5md) {
      const h5::Handle root = h5::open_file(path);
      for (const std::string name :
           {"position/step", "position/time", "box/edges/value", "position/value", "image/value",
            "velocity/value", "force/value"}) {
        EXPECT_EQ(h5::get_shape(h5::open(root, "particles/trajectory/" + name))[0], frames) << name;
      }
    }
    return frames;
  }

  /// Continues a copy of `path` before `step`, with other frames than it had.
  void expect_continues(const fs::path& path, std::int64_t step, std::int64_t more) const {
    const fs::path copy = directory / "continued";
    fs::copy_file(path, copy, fs::copy_options::overwrite_existing);
    append(*open(copy, step), step, step + more, 1);
    EXPECT_EQ(io::read_snapshot(copy, -1).frame.step, step + more - 1);
    expect_frame(copy, step - 1);
    for (const std::int64_t at : {step, step + more / 2, step + more - 1})
      expect_frame(copy, at, 1);
  }

  /// Runs `job`, then calls `check` on each state that `file` was in meanwhile, and on the last.
  void check_after_each_write(const std::function<void()>& job,
                              const std::function<void(const fs::path&)>& check) const {
    const fs::path state = directory / "state";
    fs::copy_file(file, state, fs::copy_options::overwrite_existing);
    std::vector<Change> changes;
    recording = &changes;
    job();
    recording = nullptr;
    ASSERT_FALSE(changes.empty());
    for (std::size_t i = 0; i < changes.size() && !HasFailure(); ++i) {
      SCOPED_TRACE("after write " + std::to_string(i) + " of " + std::to_string(changes.size()));
      if (changes[i].bytes.empty()) {
        fs::resize_file(state, changes[i].offset);
      } else {
        std::fstream out(state, std::ios::in | std::ios::out | std::ios::binary);
        out.seekp(static_cast<std::streamoff>(changes[i].offset)) << changes[i].bytes;
      }
      check(state);
    }
    EXPECT_TRUE(contents(state) == contents(file)) << "a write was not recorded";
  }

  TemporaryDirectory directory;
  fs::path file = directory / get_trajectory_name(GetParam());
  Composition composition = make_composition(5, 1);
};

// A node of HDF5's chunk index has 64 entries and keeps 57 when it splits. So the root splits at
// frame 64, a leaf at 121, and both at 3655. The step array starts a chunk at 256. GSD's index
// moves at frames 2, 6, 14 and so on.
TEST_P(Crash, EveryPrefixOfAnAppendIsValidAndResumable) {
  const auto writer = open(file, {});
  std::int64_t written = 0;
  for (const std::int64_t step : {1, 2, 64, 121, 256, 3655}) {
    SCOPED_TRACE("appending frame " + std::to_string(step));
    append(*writer, written, step);
    const std::uintmax_t size = fs::file_size(file);
    check_after_each_write([&] { append(*writer, step, step + 1); },
                           [&](const fs::path& state) {
                             const std::int64_t frames = count_valid_frames(state);
                             EXPECT_THAT(frames, ::testing::AnyOf(step, step + 1));
                             expect_continues(state, frames, step == 121 ? 70 : 2);
                             if (step > 20) expect_continues(state, step - 20, 25);
                           });
    written = step + 1;
    EXPECT_EQ(count_valid_frames(file), written);
    if (GetParam() == TrajectoryFormat::H5md && (step == 64 || step == 121 || step == 3655)) {
      const std::uintmax_t new_nodes = step == 121 ? 4 : step == 64 ? 8 : 12;
      EXPECT_GT(fs::file_size(file) - size, new_nodes * 3000) << "the index did not split here";
    }
  }
}

TEST_P(Crash, EveryPrefixOfAResumeIsValidAndResumable) {
  append(*open(file, {}), 0, 130);
  check_after_each_write([&] { append(*open(file, 50), 50, 52); },
                         [&](const fs::path& state) {
                           const std::int64_t frames = count_valid_frames(state);
                           EXPECT_THAT(frames, ::testing::AnyOf(50, 51, 52, 130));
                           expect_continues(state, 50, 90);
                         });
}

/// During its lifetime, no file can grow past `bytes`, as on a full disk.
class SizeLimit {
 public:
  explicit SizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~SizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  void (*handler_)(int);
};

TEST_P(Crash, AFullDiskLosesOnlyTheFrameBeingWritten) {
  for (rlim_t limit = 0; limit < 130'000 && !HasFailure(); limit += 200 + limit / 40) {
    SCOPED_TRACE(limit);
    std::int64_t written = 0;
    const std::string message = catch_error<MachineError>([&] {
      const SizeLimit full(limit);
      const auto writer = open(file, {});
      for (; written < 1000; ++written) append(*writer, written, written + 1);
    });
    EXPECT_EQ(message, file.string() + ": cannot write: File too large");
    EXPECT_FALSE(fs::exists(file.string() + ".tmp"));
    EXPECT_EQ(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
    ASSERT_EQ(fs::exists(file), written > 0);
    if (written == 0) continue;
    EXPECT_EQ(count_valid_frames(file), written);
    expect_continues(file, written, 3);
  }
}

TEST_P(Crash, SurvivesRepeatedKills) {
  composition = make_composition(2000, 1);
  append(*open(file, {}), 0, 1);
  std::mt19937_64 random(1);
  std::int64_t frames = 1;
  for (int round = 0; round < 30 && !HasFailure(); ++round) {
    const std::int64_t from = std::max<std::int64_t>(1, frames - round % 3);
    std::array<int, 2> ready{};
    ASSERT_EQ(pipe(ready.data()), 0);
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      [&]() noexcept {
        const auto writer = open(file, from);
        append(*writer, from, from + 3);
        close(ready[1]);
        append(*writer, from + 3, from + 100);
        pause();
      }();
      _exit(1);
    }
    close(ready[1]);
    char none = 0;
    EXPECT_EQ(read(ready[0], &none, 1), 0);
    close(ready[0]);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_EQ(WTERMSIG(status), SIGKILL);
    frames = count_valid_frames(file);
    EXPECT_GE(frames, from + 3);
  }
  for (std::int64_t step = 0; step < frames; ++step) expect_frame(file, step);
}

INSTANTIATE_TEST_SUITE_P(Formats, Crash, kFormats, get_format_name);

TEST(CheckpointCrash, FullDiskKeepsPreviousCheckpoint) {
  const TemporaryDirectory directory;
  const fs::path file = directory / "checkpoint.h5";
  io::write_checkpoint(file, make_checkpoint(200, 1));
  const std::string before = contents(file);
  for (rlim_t limit = 0; limit < before.size(); limit += 499) {
    const std::string message = catch_error<MachineError>([&] {
      const SizeLimit full(limit);
      io::write_checkpoint(file, make_checkpoint(200, 5));
    });
    EXPECT_EQ(message, file.string() + ": cannot write: File too large");
    EXPECT_TRUE(contents(file) == before);
    EXPECT_EQ(std::distance(fs::directory_iterator(directory.path()), {}), 1);
  }
}

}  // namespace
}  // namespace mdmini::testing
