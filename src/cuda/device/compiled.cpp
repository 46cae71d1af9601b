#include "cuda/device/compiled.hpp"

#include <cxxabi.h>
#include <elf.h>
#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <sstream>

namespace mdmini::cuda {
namespace {

/// Leaves `value` unchanged if `line` has no "NUMBER label".
void read_count(const std::string& line, std::string_view label, int& value) {
  const std::size_t end = line.find(label);
  if (end == std::string::npos || end == 0) return;
  std::from_chars(&line[line.find_last_not_of("0123456789", end - 1) + 1], &line[end], value);
}

std::string_view get_slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

/// Bytes past the end read as zero.
template <class T>
T read_struct(std::string_view bytes, std::uint64_t offset) {
  T value{};
  get_slice(bytes, offset, sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

std::map<std::string_view, std::string_view> read_sections(std::string_view elf) {
  const auto header = read_struct<Elf64_Ehdr>(elf, 0);
  const auto section = [&](int i) {
    return read_struct<Elf64_Shdr>(elf, header.e_shoff + i * sizeof(Elf64_Shdr));
  };
  const Elf64_Shdr names = section(header.e_shstrndx);
  std::map<std::string_view, std::string_view> found;
  for (int i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr entry = section(i);
    const std::string_view name = get_slice(elf, names.sh_offset + entry.sh_name, names.sh_size);
    found[name.substr(0, name.find('\0'))] = get_slice(elf, entry.sh_offset, entry.sh_size);
  }
  return found;
}

/// From sm_70 on an instruction has 128 bits. Before, it has 64, and every fourth word schedules
/// the next three.
int count_instructions(std::string_view code, int target) {
  int count = 0;
  for (std::size_t i = 0; i < code.size() / 8; ++i) {
    const auto word = read_struct<std::uint64_t>(code, 8 * i);
    count += int(target >= 70 ? i % 2 == 0 && (word & 0xfff) != 0x918
                              : i % 4 != 0 && word >> 48 != 0x50b0);
  }
  return count;
}

}  // namespace

std::vector<CompiledKernel> parse_ptxas_log(std::string_view log) {
  constexpr std::string_view kEntry = "Compiling entry function '";
  constexpr std::string_view kTarget = "' for 'sm_";
  std::vector<CompiledKernel> kernels;
  std::istringstream lines{std::string(log)};
  bool own_properties = false;  // and not those of a function that the kernel calls
  for (std::string line; std::getline(lines, line);) {
    const std::size_t entry = line.find(kEntry);
    const std::size_t target = line.find(kTarget);
    if (entry != std::string::npos && target != std::string::npos) {
      kernels.emplace_back().mangled = line.substr(0, target).substr(entry + kEntry.size());
      std::from_chars(&line[target + kTarget.size()], &line[line.size()], kernels.back().target);
    }
    if (kernels.empty()) continue;
    CompiledKernel& kernel = kernels.back();
    if (own_properties) {
      read_count(line, " bytes stack frame", kernel.stack_bytes);
      read_count(line, " bytes spill stores", kernel.spill_store_bytes);
      read_count(line, " bytes spill loads", kernel.spill_load_bytes);
    } else if (line.contains(": Used ")) {
      read_count(line, " registers", kernel.registers);
      read_count(line, " bytes smem", kernel.shared_bytes);
    }
    own_properties = line.contains("properties for " + kernel.mangled);
  }
  return kernels;
}

void find_machine_code(const std::string& file, std::vector<CompiledKernel>& kernels) {
  std::ostringstream stream;
  stream << std::ifstream(file, std::ios::binary).rdbuf();
  const std::string contents = stream.str();
  const std::string_view binary = contents;
  for (std::size_t at = binary.find(ELFMAG); at != std::string_view::npos;
       at = binary.find(ELFMAG, at + 1)) {
    const auto header = read_struct<Elf64_Ehdr>(binary, at);
    if (header.e_machine != EM_CUDA) continue;
    const int target = int(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
    auto found = read_sections(binary.substr(at));
    for (CompiledKernel& kernel : kernels) {
      const auto code = found.find(".text." + kernel.mangled);
      if (kernel.target != target || code == found.end()) continue;
      // Bank 2 holds the constants that do not fit in an instruction.
      const auto constants = found.find(".nv.constant2." + kernel.mangled);
      std::string bytes(code->second);
      if (constants != found.end()) bytes += constants->second;
      kernel.code_hash = fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
      kernel.instructions = count_instructions(code->second, target);
    }
  }
}

std::string parse_kernel_name(const std::string& mangled) {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  std::string name = text ? text.get() : mangled;
  std::size_t end = name.find("_kernel");
  if (end == std::string::npos) return mangled;
  const std::size_t begin = name.find_last_of(": ", end) + 1;
  end += std::strlen("_kernel");
  if (name[end] == '<') end = name.find('>', end) + 1;
  name = name.substr(begin, end - begin);
  // "<mdmini::Fixed, (mdmini::Enum)0, false>" becomes "<Fixed,Enum0,false>".
  for (const std::string_view removed : {"mdmini::", "kernels::", "(", ")", " "}) {
    for (std::size_t at = name.find(removed); at != std::string::npos; at = name.find(removed)) {
      name.erase(at, removed.size());
    }
  }
  return name;
}

}  // namespace mdmini::cuda
