// Times reading and writing each file format: read_files DIRECTORY N...
// Each job runs in a process of its own, which gives its peak memory. Files are read from the page
// cache. The text files have 17 digits and the ids of the dump are shuffled.
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/times.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <functional>
#include <numeric>
#include <random>

#include "io/files.hpp"
#include "util/process.hpp"
#include "util/stopwatch.hpp"

namespace {

using namespace mdmini;
namespace fs = std::filesystem;

constexpr int kRepeats = 3;
constexpr double kSide = 100;

Checkpoint make_particles(std::size_t count) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  Checkpoint particles;
  particles.composition = {
      {{}, {kSide, kSide, kSide}}, {"A"}, {1}, std::vector<std::uint8_t>(count)};
  particles.state.image.resize(count, {1, 0, -1});
  for (std::size_t i = 0; i < count; ++i) {
    particles.state.position.push_back({random(), random(), random()});
    particles.state.velocity.push_back({normal(random), normal(random), normal(random)});
  }
  return particles;
}

/// A custom dump with shuffled ids, as a parallel LAMMPS run writes it. mdmini has no writer for
/// it.
void write_dump(const fs::path& file, const Frame& frame) {
  std::vector<std::size_t> ids(frame.position.size());
  std::iota(ids.begin(), ids.end(), 1);
  std::ranges::shuffle(ids, std::mt19937_64(1));
  std::ofstream dump(file);
  dump << fmt::format(
      "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n{0}\nITEM: BOX BOUNDS pp pp pp\n0 {1}\n0 {1}\n0 "
      "{1}\nITEM: ATOMS id type x y z ix iy iz vx vy vz\n",
      ids.size(), kSide);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const Vec3d r = frame.position[i], v = frame.velocity[i];
    dump << fmt::format("{} 1 {} {} {} 1 0 -1 {} {} {}\n", ids[i], r.x, r.y, r.z, v.x, v.y, v.z);
  }
}

/// The user and system time of this process and of its finished children, which read HDF5 files.
double get_cpu_seconds() {
  tms ticks{};
  times(&ticks);
  return double(std::clock()) / CLOCKS_PER_SEC +
         double(ticks.tms_cutime + ticks.tms_cstime) / double(sysconf(_SC_CLK_TCK));
}

/// Prints the medians of the wall and CPU times of `job`, and the peak memory of this process.
void measure_job(std::size_t count, const std::string& name, const std::function<void()>& job) {
  std::array<double, kRepeats> wall_seconds{}, cpu_seconds{};
  for (int i = 0; i < kRepeats; ++i) {
    const Stopwatch watch;
    const double start = get_cpu_seconds();
    job();
    wall_seconds[i] = watch.get_seconds();
    cpu_seconds[i] = get_cpu_seconds() - start;
  }
  std::ranges::sort(wall_seconds);
  std::ranges::sort(cpu_seconds);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{:>10}  {:<18}{:8.3f}{:8.3f}{:9}\n", count, name, wall_seconds[kRepeats / 2],
             cpu_seconds[kRepeats / 2], usage.ru_maxrss / 1024);
}

/// Times the writer of `file`, which then holds the particles.
void write_file(const fs::path& file, std::size_t count) {
  const Checkpoint particles = make_particles(count);
  const std::string suffix = file.extension().string();
  if (suffix == ".h5")
    return measure_job(count, "write checkpoint", [&] { io::write_checkpoint(file, particles); });
  Snapshot snapshot;
  snapshot.composition = particles.composition;
  snapshot.frame = to_frame(particles.state, particles.composition.box, 1);
  if (suffix == ".dump") return write_dump(file, snapshot.frame);
  if (suffix == ".data" || suffix == ".xyz")
    return measure_job(count, "write " + suffix, [&] { io::write_snapshot(file, snapshot); });
  const auto format = suffix == ".gsd" ? TrajectoryFormat::Gsd : TrajectoryFormat::H5md;
  const auto writer =
      io::open_trajectory(file, {.format = format}, particles.composition, Precision::Fixed, {});
  writer->append(snapshot.frame);
  measure_job(count, "append " + suffix, [&] { writer->append(snapshot.frame); });
}

void read_file(const fs::path& file, std::size_t count) {
  measure_job(count, "read " + file.extension().string(), [&] {
    if (io::read_snapshot(file, -1).frame.velocity.size() != count) std::abort();
  });
}

void run_in_child_process(const std::function<void()>& job) {
  std::fflush(stdout);
  ChildProcess child([&](int /*pipe*/) {
    job();
    std::fflush(stdout);
  });
  if (!child.wait().is_ok()) std::exit(1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    fmt::print(stderr, "usage: read_files DIRECTORY N...\n");
    return 2;
  }
  const fs::path directory = argv[1];
  fmt::print("{:>10}  {:<18}{:>8}{:>8}{:>9}\n", "N", "job", "wall s", "CPU s", "peak MiB");
  for (int i = 2; i < argc; ++i) {
    const std::size_t count = std::stoul(argv[i]);
    for (const char* name :
         {"bench.gsd", "bench.h5md", "bench.h5", "bench.data", "bench.xyz", "bench.dump"}) {
      run_in_child_process([&] { write_file(directory / name, count); });
      run_in_child_process([&] { read_file(directory / name, count); });
      fs::remove(directory / name);
    }
  }
}
