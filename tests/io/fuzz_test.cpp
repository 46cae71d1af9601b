// Seeded mutations of the reference files, through the parsers built with ASan and UBSan. Each must
// be refused or give a consistent snapshot. MDMINI_FUZZ_ROUNDS makes the run longer.
#include <algorithm>
#include <random>

#include "io/readers.hpp"
#include "tests/support/scratch.hpp"
#include "util/format_error.hpp"

// No file here justifies more memory than this.
extern "C" const char* __asan_default_options() {  // NOLINT(readability-identifier-naming)
  return "max_allocation_size_mb=16";
}

namespace mdmini::testing {
namespace {

using Parser = Snapshot (*)(std::string_view, std::int64_t, const io::ReadOptions&);

const std::vector<std::string> kTokens = {"0",
                                          "1",
                                          "-1",
                                          "2",
                                          "255",
                                          "257",
                                          "2000000000",
                                          "9223372036854775807",
                                          "1e308",
                                          "1e-320",
                                          "nan",
                                          "\n",
                                          "\r",
                                          " ",
                                          "#",
                                          "\"",
                                          "'",
                                          "\\",
                                          "=",
                                          "[",
                                          ":",
                                          ":id:I:1",
                                          ":image:I:3",
                                          "Origin=",
                                          "\nAtoms\n",
                                          "ITEM: ATOMS\n",
                                          " xy xz yz",
                                          " abc origin",
                                          "1D2",
                                          "\nMasses\n",
                                          "\nVelocities\n",
                                          "\nAtom Type Labels\n",
                                          " atoms\n",
                                          "\xef\xbb\xbf",
                                          {'\0'}};

void mutate(std::string& bytes, bool binary, std::mt19937_64& random) {
  if (bytes.empty()) return;
  // Headers and indexes come first, and matter most.
  const std::size_t range = std::min(bytes.size(), std::size_t{64} << random() % 12);
  const std::size_t at = random() % range;
  const std::string& word = kTokens[random() % kTokens.size()];
  switch (random() % (binary ? 4 : 8)) {
    case 0:
      bytes[at] = static_cast<char>(random());
      break;
    case 1:
      bytes[at] = static_cast<char>(bytes[at] + (random() % 2 == 0 ? 1 : -1));
      break;
    case 2:
      std::fill_n(&bytes[at], std::min(bytes.size() - at, 1 + random() % 8),
                  random() % 2 == 0 ? '\0' : '\xff');
      break;
    case 3:
      bytes.resize(bytes.size() - at);
      break;
    case 4:
      bytes.insert(at, word);
      break;
    case 5:
      bytes.replace(at, bytes.find_first_of(" \n", at) - at, word);
      break;
    case 6:
      bytes.erase(at, random() % 40);
      break;
    default:
      bytes.insert(at, bytes.substr(random() % range, random() % 80));
  }
}

bool is_consistent(const Snapshot& snapshot) {
  const Composition& composition = snapshot.composition;
  const Frame& frame = snapshot.frame;
  const auto fits = [&](const auto& values) {
    return values.empty() || values.size() == composition.size();
  };
  return composition.size() > 0 && frame.position.size() == composition.size() &&
         fits(frame.image) && fits(frame.velocity) && fits(frame.force) &&
         composition.masses.size() == composition.type_names.size() &&
         *std::max_element(composition.type.begin(), composition.type.end()) <
             composition.masses.size();
}

void fuzz(Parser parser, const std::vector<std::string>& names) {
  const char* setting = std::getenv("MDMINI_FUZZ_ROUNDS");
  const int rounds = setting != nullptr ? std::stoi(setting) : 400;
  std::mt19937_64 random(1);
  const io::ReadOptions options{
      .box = Vec3d{9, 9, 9}, .masses = {{"A", 2}}, .uses_type_labels = true};
  for (const std::string& name : names) {
    const std::string original = contents("tests/io/files/" + name);
    int accepted = 0;
    for (int round = 0; round < rounds; ++round) {
      std::string bytes = original;
      for (auto left = 1 + random() % 3; left > 0; --left)
        mutate(bytes, parser == io::read_gsd, random);
      const std::vector<char> exact(bytes.begin(),
                                    bytes.end());  // one byte too far is then an error
      try {
        const Snapshot snapshot =
            parser({exact.data(), exact.size()}, round % 3 == 0 ? 0 : -1, options);
        io::check_snapshot(snapshot);
        ASSERT_TRUE(is_consistent(snapshot)) << name << ", round " << round;
        ++accepted;
      } catch (const FormatError& error) {
        ASSERT_LT(std::string_view(error.what()).size(), 2000U) << name << ", round " << round;
      }
    }
    EXPECT_GT(accepted, 0) << name;
    EXPECT_LT(accepted, rounds) << name;
  }
}

TEST(Fuzz, Gsd) {
  fuzz(io::read_gsd, {"hoomd_trajectory.gsd", "hoomd_images_log.gsd", "hoomd_double.gsd",
                      "gsd_python_lattice.gsd", "../dialects/gsd_replaced_masses/start.gsd"});
}

TEST(Fuzz, LammpsData) {
  fuzz(
      io::read_lammps_data,
      {"lammps_labels_id_gaps.data", "lammps_comments.data", "lammps_zero_tilt.data",
       "../dialects/data_style_without_comment/start.data",
       "../dialects/data_orthogonal_vectors/start.data", "../dialects/data_units_real/start.data"});
}

TEST(Fuzz, LammpsDump) {
  fuzz(io::read_lammps_dump,
       {"../dialects/dump_plain/start.lammpstrj", "../dialects/dump_scaled/start.lammpstrj",
        "../dialects/dump_unwrapped/start.lammpstrj"});
}

TEST(Fuzz, Xyz) {
  fuzz(io::read_xyz, {"ase_positions.xyz", "ase_mixture_momenta.extxyz", "lammps_dump.extxyz",
                      "../dialects/xyz_plain/start.xyz", "../dialects/xyz_hash_comment/start.xyz",
                      "../dialects/xyz_fortran_exponent/start.xyz"});
}

}  // namespace
}  // namespace mdmini::testing
