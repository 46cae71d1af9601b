// Error messages, size limits, and seeded property tests on mutated configs.
#include <fmt/format.h>

#include <cstdlib>
#include <random>

#include "tests/config/sample.hpp"

namespace mdmini::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string repeat_text(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

TEST(ConfigError, NamesFileLineKeyAndCause) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"temperature", "temprature",
       "my.yaml:3: system.temprature: unknown key; the nearest is \"temperature\""},
      {"temperature", "temp", "the nearest is \"temperature\""},
      {"r_cut", "rcut", "my.yaml:6: pair.params.0.rcut: unknown key; the nearest is \"r_cut\""},
      {"integrate", "integrator",
       "my.yaml:7: integrator: unknown key; the nearest is \"integrate\""},
      {"fcc", "fc", "my.yaml:2: system.lattice.kind: unknown word \"fc\"; the nearest is \"fcc\""},
      {"1000", "1000\n  dt: 1", "my.yaml:10: integrate.dt: repeated key; it is also on line 8"},
      {"2.5", "2.5, sigma: 2", "my.yaml:6: pair.params.0.sigma: repeated key"},
      {"  dt: 0.005\n", "", "my.yaml:7: integrate.dt: is missing"},
      {"0.005", "0", "my.yaml:8: integrate.dt: expected a number above 0, found \"0\""},
      {"0.005", "nan", "my.yaml:8: integrate.dt: expected a finite number"},
      {"0.005", ".inf", "expected a finite number"},
      {"0.005", "inf", "expected a finite number"},
      {"0.005", "1e999", "expected a finite number"},
      {"0.005", "5 fs", "expected a finite number"},
      {"0.005", "[1]", "found a list"},
      {"0.005", "0,005", "write numbers like 0.5"},
      {"0.8442", "1,2", "my.yaml:2: system.lattice.2: a comma ends a value"},
      {"1.44", "", "my.yaml:3: system.temperature: expected a finite number, found no value"},
      {"1000", "10.5", "my.yaml:9: integrate.steps: expected an integer from 0"},
      {"1000", "-1", "expected an integer"},
      {"1000", "1e30", "expected an integer"},
      {"1000", "0x10", "expected an integer"},
      {"20", "4294967300", "system.lattice.cells: expected an integer"},
      {"20", "[1, 2]", "system.lattice.cells: expected 1 number or a list of 3"},
      {"kind: fcc", "kind:fcc", "a colon needs a space after it"},
      {"  dt",
       "  \xC2\xA0"
       "dt",
       "non-breaking space"},
      {"  steps", "\tsteps", "my.yaml:9: not valid YAML: indent with spaces, not tabs"},
      {"  dt", "\tdt", "my.yaml:8: not valid YAML: indent with spaces, not tabs"},
      {"dt: ", "dt:\u00A0", "non-breaking space"},
      {"system:", "```yaml\nsystem:", "my.yaml:1: not valid YAML: remove the ```"},
      {"2.5}", "2.5", "not valid YAML"},
      {"[A, A]", "[A]", "pair.params.0.types: expected two type names"},
      {"pair:", "---\npair:", "my.yaml:5: a second YAML document"},
      {"1.44", "*warm", "my.yaml:3: not valid YAML"},
      {"1.44", "&a [*a]", "inside its own anchor"},
      {"1.44", "!include t.yaml", "my.yaml:3: the tag !include"},
      {"r_cut: 2.5", "<<: 3", "<< takes a map"},
      {"system:", ",", "my.yaml:1: not valid YAML"},
      {kMelt, "# nothing\n", "my.yaml: the config is empty"},
      {kMelt, "units lj\n", "my.yaml:1: not a config"},
  };
  for (const auto& [from, to, message] : cases) {
    EXPECT_THAT(get_parse_error(replace_all(kMelt, from, to)), HasSubstr(message));
  }
}

TEST(ConfigError, CoversRangesAndRulesBetweenKeys) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"system.file=a.gsd"}, "--set: system.file: give lattice or file, not both"},
      {{"system.lattice=null"}, "my.yaml:1: system: needs lattice or random or file"},
      {{"system.frame=0"}, "applies only to system.file"},
      {{"system.lattice=null", "system.file=a", "system.fractions.A=1"}, "only to a lattice"},
      {{"system.lattice.box_scale=0.9"}, "at least 1"},
      {{"system.seed=-1"}, "system.seed: expected an integer"},
      {{"system.temperature=-1"}, "at least 0"},
      {{"system.masses.A=0"}, "system.masses.A: expected a number above 0"},
      {{"system.fractions={A: 0.8, B: 0.21}"}, "must sum to 1, not 1.01"},
      {{"system.fractions={A: 0.8, B: 0.195}"}, "must sum to 1"},
      {{"system.fractions={A: 0.3, B: 0.3, C: 0.3}"}, "must sum to 1"},
      {{"system.fractions={A: 80, B: 20}"}, "must sum to 1, not 100"},
      {{"system.fractions={A: 1.2, B: -0.2}"}, "system.fractions.B"},
      {{"pair.mode=shift", "pair.tail_correction=true"}, "only to pair.mode none"},
      {{"pair.tail_correction=1"}, "expected true or false"},
      {{"pair.mode=xplor"}, "my.yaml:6: pair.params.0: pair.mode xplor needs r_on"},
      {{"pair.r_on=2"}, "only to pair.mode xplor"},
      {{"pair.params=[]"}, "needs at least one pair"},
      {{"pair.params.0.types.0=B", "pair.params.1={types: [A, B], epsilon: 1, sigma: 1, r_cut: 1}"},
       "already given by pair.params.0"},
      {{"field={file: f.h5, width: 3}"}, "field.width: applies only to field.shape"},
      {{"field={file: f.h5, filter: hardware}"}, "needs compute.precision single"},
      {{"field={shape: slit}"}, "field.width: is missing"},
      {{"integrate.thermostat={kind: bussi, kT: 1, gamma: 1}"}, "gamma: does not belong to bussi"},
      {{"integrate.thermostat={kind: langevin, kT: 1, tau: 1}"},
       "tau: does not belong to langevin"},
      {{"integrate.thermostat={kind: mttk, kT: 1, tau: 0}"}, "tau: expected a number above 0"},
      {{"integrate.thermostat={kind: mttk, kt: 1}"}, "the nearest is \"kT\""},
      {{"integrate.thermostat=bussi"}, "expected a map with the keys kind, kT"},
      {{"integrate.max_seconds=0"}, "above 0"},
      {{"compute.launch.block=100"}, "a multiple of 32"},
      {{"compute.launch.threads_per_atom=3"}, "1, 2, 4 or 8"},
      {{"compute.launch.batch=257"}, "from 1 to 256"},
      {{"compute.skin=-0.1"}, "at least 0"},
      {{"output.thermo.every=0"}, "from 1 to"},
      {{"output.trajectory={every: 1, fields: [forces]}"}, "the nearest is \"force\""},
      {{"integrate.step=5"}, "--set: integrate.step: unknown key; the nearest is \"steps\""},
      {{"integrate.thermostt=null"}, "the nearest is \"thermostat\""},
      {{"integrate.steps"}, "--set integrate.steps: expected dotted.key=value"},
      {{"integrate..steps=1"}, "expected dotted.key=value"},
      {{"system.temperature="}, "no value; null removes a key"},
      {{"system.lattice.cells=[1, 2"}, "--set system.lattice.cells=[1, 2: not valid YAML"},
      {{"system.lattice.cells.0=1"}, "cells is a single value"},
      {{"pair.params.2.r_cut=1"}, "params is a list of 1, counted from 0, with no item 2"},
  };
  for (const auto& [overrides, message] : cases) {
    EXPECT_THAT(get_parse_error(kMelt, overrides), HasSubstr(message));
  }
}

TEST(Suggestion, NamesASynonymOrANearName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"integrate.thermostat.kind=Nose-Hoover", "use \"mttk\" (of: bussi, mttk, langevin)"},
      {"integrate.thermostat.kind=v-rescale", "use \"bussi\""},
      {"integrate.thermostat.kind=nve", "leave out integrate.thermostat"},
      {"integrate.thermostat.temperature=1", "use \"kT\""},
      {"system.kT=1", "use \"temperature\""},
      {"pair.params.0.cutoff=3", "use \"r_cut\""},
      {"pair.rcut=3", "the nearest is \"r_cut\""},
      {"pair.sigma=1", "in each entry of pair.params"},
      {"integrate.timestep=1", "use \"dt\""},
      {"integrate.n_steps=1", "use \"steps\""},
      {"pair.params.0.sgima=1", "the nearest is \"sigma\""},
      {"integrate.thermostat.kind=langevan", "the nearest is \"langevin\""},
  };
  for (const auto& [assignment, message] : cases) {
    EXPECT_THAT(get_parse_error(kMelt, {assignment}), HasSubstr(message));
  }
}

TEST(Suggestion, OnlyListsTheNamesIfNoneIsNear) {
  for (const char* assignment :
       {"integrate.thermostat.kind=berendsen", "integrate.kT=1", "system.lattice.kind=hcp",
        "system.timestep=1", "pair.mode=nve", "barostat=1"}) {
    EXPECT_THAT(get_parse_error(kMelt, {assignment}), HasSubstr("; expected one of: "));
  }
}

TEST(Limits, AreEnforced) {
  EXPECT_THAT(get_parse_error(kMelt + std::string(8 << 20, '\n')), HasSubstr("8 MiB"));
  EXPECT_THAT(get_parse_error("a: " + repeat_text("[", 16) + repeat_text("]", 16)),
              HasSubstr("more than 16 deep"));
  EXPECT_THAT(get_parse_error(repeat_text("[", 1'000'000)), HasSubstr("500000 keys and values"));
  EXPECT_THAT(get_parse_error(kMelt, {repeat_text("a.", 20) + "a=1"}),
              HasSubstr("more than 16 deep"));
  EXPECT_THAT(get_parse_error("a: &a " + repeat_text("x", 100'000) + "\nb: [" +
                              repeat_text("*a, ", 100) + "]"),
              HasSubstr("aliases written out"));
  std::string doubling = "a0: &a0 {k: 1}\n";
  for (int i = 1; i < 60; ++i) {
    doubling += fmt::format("a{0}: &a{0} {{<<: [*a{1}, *a{1}]}}\n", i, i - 1);
  }
  EXPECT_THAT(get_parse_error(doubling), HasSubstr("aliases written out"));
}

TEST(Limits, AllowEveryPairOfTheMaximumTypeCount) {
  Config config = parse_sample(kMelt, {"pair.mode=xplor", "pair.r_on=2"});
  config.pair.params.clear();
  for (int a = 0; a < kMaxTypes; ++a) {
    for (int b = a; b < kMaxTypes; ++b) {
      config.pair.params.push_back(
          {{std::to_string(a), std::to_string(b)}, {1 / 3., 1 / 7., 7 / 3., 5 / 3.}});
    }
  }
  EXPECT_EQ(parse_sample(dump_resolved_config(config)).pair.params.size(), 256 * 257 / 2);
  // Four keys for each pair, and the ten of kMelt outside pair.params.
  EXPECT_EQ(compute_config_fingerprint(config).size(), 4 * (256 * 257 / 2) + 10);
}

/// Expects an InputError with a location, or a lossless round trip through the resolved JSON.
/// Returns whether the config was accepted.
bool check_round_trip(const std::string& text, const std::vector<std::string>& overrides) {
  std::string resolved;
  try {
    resolved = dump_resolved_config(parse_sample(text, overrides));
  } catch (const InputError& error) {
    EXPECT_THAT(error.what(), ::testing::AnyOf(StartsWith("my.yaml:"), StartsWith("--set")));
    return false;
  }
  // Bytes that are not UTF-8 are replaced, which may make two names one.
  if (resolved.find("\xEF\xBF\xBD") == std::string::npos) {
    EXPECT_EQ(dump_resolved_config(parse_sample(resolved)), resolved);
  }
  return true;
}

TEST(Property, ResolvedConfigsReadBackExactly) {
  std::mt19937_64 random(1);
  const auto draw_number = [&] {
    return std::ldexp(std::uniform_real_distribution(0.5, 1.0)(random),
                      static_cast<int>(random() % 400) - 200);
  };
  const std::vector<std::string> names = {"null",   "~",   "<<",  "a: b", "#",   "\"\\",
                                          "a\tb\n", "é😀", "1.0", " ",    "\x01"};
  const std::vector<std::string> edits = {"field=null",
                                          "output=null",
                                          "compute.launch=null",
                                          "system.temperature=null",
                                          "field={file: f.h5}",
                                          "integrate.thermostat={kind: langevin, kT: 1}",
                                          "integrate.thermostat={kind: bussi, kT: 2}",
                                          "system.fractions={A: 0.33, B: 0.33, C: 0.33}",
                                          "compute.skin=auto"};
  for (int i = 0; i < 200; ++i) {
    Config config =
        parse_sample(kEveryKey, {edits[random() % edits.size()], edits[random() % edits.size()]});
    const std::string& name = names[random() % names.size()];
    config.integrate.dt = config.system.masses[name] = draw_number();
    config.pair.params[0] = {{name, "A"},
                             {draw_number(), draw_number(), draw_number(), draw_number()}};
    config.system.seed = random();
    const std::string resolved = dump_resolved_config(config);
    const Config again = parse_sample(resolved);
    EXPECT_EQ(again.integrate.dt, config.integrate.dt);
    EXPECT_EQ(again.system.masses, config.system.masses);
    EXPECT_EQ(again.system.fractions, config.system.fractions);
    EXPECT_EQ(again.system.seed, config.system.seed);
    EXPECT_EQ(again.pair.params[0].types, config.pair.params[0].types);
    EXPECT_EQ(dump_resolved_config(again), resolved);
  }
}

/// MDMINI_FUZZ_ROUNDS sets the number of mutations.
TEST(Property, MutatedConfigsAreRejectedOrRoundTrip) {
  const char* const requested_rounds = std::getenv("MDMINI_FUZZ_ROUNDS");
  const int rounds = requested_rounds != nullptr ? std::stoi(requested_rounds) : 3000;
  const std::vector<std::string> tokens = {
      "[", "]",  "{",  "}", ",",  ": ",  "- ",     "\n",   "\t",     "\r",   "\"",
      "'", "#",  "? ", "|", ">",  "&a ", "*first", "<<: ", "!!map ", "null", "---\n",
      "%", "\\", ".",  "=", "e9", "_",   "-",      "0",    "\xFF",   {'\0'}};
  std::mt19937_64 random(2);
  const auto mutate_text = [&](std::string text) {
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
      const std::string insert = random() % 4 == 0
                                     ? text.substr(random() % (text.size() + 1), random() % 40)
                                     : tokens[random() % tokens.size()];
      text.replace(random() % (text.size() + 1), random() % 4, insert);
    }
    return text;
  };
  int accepted = 0;
  for (int i = 0; i < rounds && !HasFailure(); ++i) {
    const bool by_override = i % 4 == 0;
    const std::string text = by_override ? kEveryKey : mutate_text(i % 2 == 0 ? kEveryKey : kMelt);
    const std::string assignment =
        by_override ? mutate_text("pair.params.1.types=[A, C]") : "system.seed=2";
    SCOPED_TRACE(text + assignment);
    accepted += check_round_trip(text, {assignment}) ? 1 : 0;
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, rounds);
}

}  // namespace
}  // namespace mdmini::testing
