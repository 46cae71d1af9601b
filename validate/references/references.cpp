#include "validate/references/references.hpp"

#include <fmt/format.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "model/state.hpp"
#include "validate/harness/check.hpp"

namespace mdmini::validate {

const std::map<std::string_view, std::string_view>& get_reference_files();  // see CMakeLists.txt

namespace {

using nlohmann::json;

Vec3d to_vector(const json& list) { return {list.at(0), list.at(1), list.at(2)}; }

/// Reads `count` vectors from the front of `bytes`, and removes them from it.
template <class T>
std::vector<Vec3d> read_vectors(std::string_view& bytes, std::size_t count) {
  const std::string_view rest = bytes.substr(count * sizeof(Vec3<T>));  // throws if too short
  std::vector<Vec3d> vectors(count);
  for (std::size_t i = 0; i < count; ++i) {
    Vec3<T> stored;
    std::memcpy(&stored, bytes.data() + i * sizeof stored, sizeof stored);
    vectors[i] = stored.template as<double>();
  }
  bytes = rest;
  return vectors;
}

Reference read_reference(const json& entry) {
  Reference result;
  entry.at("name").get_to(result.name);
  entry.at("program").get_to(result.program);
  entry.at("growth").get_to(result.growth);
  result.config = entry.at("config").dump();
  result.end.step = entry.at("config").at("integrate").at("steps");

  Composition& composition = result.start.composition;
  composition.box = {to_vector(entry.at("lo")), to_vector(entry.at("length"))};
  entry.at("types").get_to(composition.type_names);
  entry.at("masses").get_to(composition.masses);
  std::uint8_t type = 0;
  for (const std::size_t count : entry.at("counts")) {
    composition.type.insert(composition.type.end(), count, type++);
  }

  const json& thermo = entry.at("thermo");
  thermo.at("potential_energy").get_to(result.thermo.potential_energy);
  thermo.at("kinetic_energy").get_to(result.thermo.kinetic_energy);
  thermo.at("temperature").get_to(result.thermo.temperature);
  thermo.at("pressure").get_to(result.thermo.pressure);
  thermo.at("pressure_tensor").get_to(result.thermo.pressure_tensor);

  std::string_view bytes = get_reference_files().at(result.name + ".bin");
  result.start.frame.position = read_vectors<float>(bytes, composition.size());
  result.start.frame.velocity = read_vectors<float>(bytes, composition.size());
  result.force = read_vectors<double>(bytes, composition.size());
  result.end.position = read_vectors<double>(bytes, composition.size());
  result.end.velocity = read_vectors<double>(bytes, composition.size());
  return result;
}

}  // namespace

const std::vector<Reference>& get_references() {
  static const std::vector<Reference> all = [] {
    const json index = json::parse(get_reference_files().at("index.json"));
    std::vector<Reference> cases;
    for (const json& entry : index.at("cases")) {
      cases.emplace_back(read_reference(entry)).velocity_steps = index.at("velocity_steps");
    }
    return cases;
  }();
  return all;
}

const Reference& get_reference(const std::string& name) {
  for (const Reference& candidate : get_references()) {
    if (candidate.name == name) return candidate;
  }
  throw std::out_of_range("no reference named " + name);
}

std::vector<NptReference> get_npt_references() {
  const auto to_average = [](const json& pair) { return Average{pair.at(0), pair.at(1)}; };
  std::vector<NptReference> all;
  for (const json& entry : json::parse(get_reference_files().at("npt.json"))) {
    all.push_back({entry.at("name"), entry.at("cells"), entry.at("r_cut"),
                   entry.at("tail_correction"), entry.at("kT"), entry.at("pressure"),
                   to_average(entry.at("mean")), to_average(entry.at("variance"))});
  }
  return all;
}

Hashes load_stored_hashes() {
  const json stored = json::parse(get_reference_files().at("hashes.json"));
  if (const int version = stored.at("number_format"); version != kNumberFormatVersion) {
    throw Mismatch(Stage::Unknown,
                   fmt::format("the stored hashes are for number format {}, and this build has {}",
                               version, kNumberFormatVersion));
  }
  return stored.at("runs");
}

std::string format_hashes_file(const Hashes& hashes) {
  const json stored = {{"version", 1},
                       {"number_format", kNumberFormatVersion},
                       {"interval", kHashInterval},
                       {"runs", hashes}};
  return stored.dump(1) + "\n";
}

}  // namespace mdmini::validate
