// Random test systems, and helpers that read them back.
#pragma once

#include <gmock/gmock.h>

#include <random>
#include <string>
#include <vector>

#include "io/files.hpp"
#include "tests/support/scratch.hpp"

namespace mdmini {

template <class T>
void PrintTo(const Vec3<T>& v, std::ostream* out) {
  *out << '(' << v.x << ", " << v.y << ", " << v.z << ')';
}

namespace testing {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

inline double draw_uniform(std::mt19937_64& random, double lo, double hi) {
  return std::uniform_real_distribution<double>(lo, hi)(random);
}

inline Composition make_composition(std::size_t count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Composition composition;
  for (int axis = 0; axis < 3; ++axis) {
    composition.box.length[axis] = draw_uniform(random, 3, 30);
    composition.box.lo[axis] = draw_uniform(random, -20, 20);
  }
  const std::vector<std::string> names = {"solvent", "B", "\u00c5", "2"};
  for (std::size_t type = 0; type <= seed % names.size(); ++type) {
    composition.type_names.push_back(names[type]);
    composition.masses.push_back(draw_uniform(random, 0.5, 40));
  }
  for (std::size_t i = 0; i < count; ++i) {
    composition.type.push_back(random() % composition.masses.size());
  }
  return composition;
}

/// The same for the same step and seed.
inline Frame make_frame(const Composition& composition, std::int64_t step, std::uint64_t seed = 0) {
  std::mt19937_64 random(step * 1000 + seed);
  const auto draw = [&](double limit) {
    return Vec3d{draw_uniform(random, -limit, limit), draw_uniform(random, -limit, limit),
                 draw_uniform(random, -limit, limit)};
  };
  Frame frame;
  frame.step = step;
  frame.time = 0.25 * static_cast<double>(step);
  for (std::size_t i = 0; i < composition.size(); ++i) {
    Vec3d position = composition.box.lo;
    for (int axis = 0; axis < 3; ++axis)
      position[axis] += draw_uniform(random, 0, composition.box.length[axis]);
    frame.position.push_back(position);
    frame.image.push_back(draw(100).as<int>());
    frame.velocity.push_back(draw(3));
    frame.force.push_back(draw(50));
  }
  return frame;
}

inline Checkpoint make_checkpoint(std::size_t count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Checkpoint checkpoint;
  checkpoint.composition = make_composition(count, seed);
  const Frame frame = make_frame(checkpoint.composition, 0, seed);
  const auto any = [&] { return static_cast<std::int64_t>(random()); };
  State& state = checkpoint.state;
  state.step = static_cast<std::int64_t>(random() / 2);
  for (std::size_t i = 0; i < count; ++i) state.position.push_back({random(), random(), random()});
  state.image = frame.image;
  state.velocity = frame.velocity;
  state.velocity_unit = draw_uniform(random, 0.1, 10);
  state.thermostat = {frame.force[0].x, frame.force[0].y, frame.force[0].z, any(), any()};
  state.barostat = {draw_uniform(random, 0.5, 2), draw_uniform(random, -9, 9)};
  state.minimizer = {frame.velocity[0].x, frame.velocity[0].y, frame.velocity[0].z, any(), any()};
  for (std::size_t i = 0; i < seed % 4; ++i) state.finished_segments.push_back({any(), any()});
  checkpoint.start_key = random();
  checkpoint.precision = Precision(seed % 3);
  if (seed > 0)
    checkpoint.physics = {{"integrate.dt", "0.005"}, {"pair.\u00c5", "a\nb"}, {"field", ""}};
  return checkpoint;
}

/// Continues a trajectory with the frames before `step`; with none, replaces it.
inline io::CountKeptFrames keep_frames_before(std::optional<std::int64_t> step) {
  if (!step) return nullptr;
  return [=](const auto& steps) { return std::ranges::lower_bound(steps, *step) - steps.begin(); };
}

inline TrajectoryConfig make_full_config(TrajectoryFormat format) {
  return {.format = format, .force = true};
}

inline std::string get_trajectory_name(TrajectoryFormat format) {
  return "trajectory." + std::string(to_string(format));
}

inline const auto kFormats = ::testing::Values(TrajectoryFormat::H5md, TrajectoryFormat::Gsd);

inline std::string get_format_name(const ::testing::TestParamInfo<TrajectoryFormat>& info) {
  return std::string(to_string(info.param));
}

/// The message of the `Error` that `job` throws.
template <class Error = InputError, class Job>
std::string catch_error(const Job& job) {
  try {
    job();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline std::string get_read_error(const std::filesystem::path& file, std::int64_t frame = -1) {
  return catch_error([&] { io::read_snapshot(file, frame); });
}

/// The step of every frame.
inline std::vector<std::int64_t> read_all_steps(const std::filesystem::path& file) {
  const std::int64_t last = io::read_snapshot(file, -1).frame.step;
  std::vector<std::int64_t> steps;
  while (steps.empty() || steps.back() != last) {
    steps.push_back(io::read_snapshot(file, static_cast<std::int64_t>(steps.size())).frame.step);
  }
  EXPECT_THAT(get_read_error(file, static_cast<std::int64_t>(steps.size())), HasSubstr("no frame"));
  return steps;
}

}  // namespace testing
}  // namespace mdmini
