#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>

#include "perf/matrix/matrix.hpp"
#include "util/file.hpp"
#include "util/json.hpp"
#include "util/stopwatch.hpp"

namespace mdmini::perf {
namespace {

namespace fs = std::filesystem;

/// In a build tree: the command that configured it, which also shows that a matrix made the tree.
constexpr const char* kCommandFile = "mdmini-matrix.txt";

/// CMake cannot change a configured tree's compilers, so any change of the command recreates it.
ProcessResult configure_tree(const fs::path& tree, const HostCompilers& compilers,
                             const Strings& settings, const BuildOptions& options) {
  const CompilerSearch& project = options.project;
  Strings command{"cmake", "-GNinja",           "-S", fs::canonical(project.source), "-B",
                  tree,    "-DMDMINI_TESTS=OFF"};
  command.insert(command.end(), settings.begin(), settings.end());
  command.insert(command.end(), project.cmake_options.begin(), project.cmake_options.end());
  // These come last, so that the recorded compilers are those that run.
  command.push_back("-DCMAKE_CXX_COMPILER=" + compilers.cxx.path.string());
  if (!compilers.cuda_host.path.empty()) {
    command.push_back("-DCMAKE_CUDA_HOST_COMPILER=" + compilers.cuda_host.path.string());
  }
  const std::string requested = fmt::format("{}\n", fmt::join(command, "\n"));
  if (fs::exists(tree / kCommandFile)) {
    if (read_text(tree / kCommandFile) == requested) return {};
    fs::remove_all(tree);
  }
  if (!fs::create_directories(tree) && !fs::is_empty(tree)) {
    throw InputError(tree.string() + ": is not a tree that a matrix made; choose another --work");
  }
  write_text(tree / kCommandFile, "");
  ProcessResult exit = execute(command);
  if (exit.is_ok()) write_text(tree / kCommandFile, requested);
  return exit;
}

ProcessResult build_target(const fs::path& tree, const char* target, std::size_t jobs) {
  return execute(
      {"cmake", "--build", tree, "--parallel", std::to_string(jobs), "--target", target});
}

/// The code that sees no CUDA header, which all executables of one C++ compiler link.
struct HostBuild {
  fs::path tree;
  ProcessResult exit;
};

HostBuild build_host(const Compiler& cxx, const BuildOptions& options) {
  HostBuild host{options.project.host_tree, {}};
  if (host.tree.empty() || cxx.path != find_default_cxx(options.project).path) {
    std::string name = "host-" + cxx.path.string();
    std::ranges::replace(name, '/', '_');
    host.tree = options.work / name;
    host.exit = configure_tree(host.tree, {cxx, {}}, {"-DMDMINI_CUDA=OFF"}, options);
  }
  if (host.exit.is_ok()) host.exit = build_target(host.tree, "mdmini_host", options.jobs);
  return host;
}

Strings make_cmake_settings(const CellConfig& cell, const Toolkit& toolkit, const HostBuild& host) {
  Strings targets;
  if (cell.sass) targets.push_back(fmt::format("{}-real", *cell.sass));
  if (cell.ptx) targets.push_back(fmt::format("{}-virtual", *cell.ptx));
  return {"-DCMAKE_CUDA_COMPILER=" + toolkit.nvcc.string(),
          "-DMDMINI_NVCC_VERSION=" + toolkit.version,  // unused, but an upgrade changes the command
          fmt::format("-DCMAKE_CUDA_ARCHITECTURES={}", fmt::join(targets, ";")),
          fmt::format("-DCMAKE_CUDA_FLAGS={}", fmt::join(cell.flags, " ")),
          "-DCMAKE_EXE_LINKER_FLAGS=-s -Wl,--gc-sections",
          "-DMDMINI_HOST_TREE=" + host.tree.string()};
}

std::map<std::string, cuda::CompiledKernel> read_kernels(const fs::path& directory) {
  const fs::path log = directory / "ptxas.log";
  auto all = cuda::parse_ptxas_log(fs::exists(log) ? read_text(log) : "");
  cuda::find_machine_code(directory / "libmdmini_kernels.a", all);
  std::map<std::string, cuda::CompiledKernel> kernels;
  for (const auto& kernel : all) kernels[cuda::parse_kernel_name(kernel.mangled)] = kernel;
  return kernels;
}

bool has_machine_code(const BuiltCell& cell) {
  return !cell.kernels.empty() && std::ranges::none_of(cell.kernels, [](const auto& entry) {
    return entry.second.code_hash.empty();
  });
}

void build_cell(BuiltCell& cell, const Toolkit& toolkit, const HostBuild& host,
                const BuildOptions& options, std::size_t jobs) {
  const auto build_tree = [&](const CellConfig& variant, const fs::path& variant_tree) {
    const Strings settings = make_cmake_settings(variant, toolkit, host);
    const char* const target = variant.kernels_only ? "mdmini_kernels" : "mdmini";
    ProcessResult result = configure_tree(variant_tree, cell.compilers, settings, options);
    if (result.is_ok()) result = build_target(variant_tree, target, jobs);
    if (result.is_ok()) cell.kernels = read_kernels(variant_tree / "kernels");
    return result;
  };
  const CellConfig& config = cell.config;
  const fs::path tree = options.work / config.name;
  const fs::path directory = options.out / kCellsDirectory / config.name;
  ProcessResult exit = host.exit.is_ok() ? build_tree(config, tree) : host.exit;
  if (exit.is_ok() && config.sass && !has_machine_code(cell)) {
    // Compressed cubins cannot be read. Compression follows ptxas, so a second build of the kernels
    // without it has the same machine code.
    CellConfig uncompressed = config;
    uncompressed.flags.emplace_back("-Xfatbin=-compress=false");
    uncompressed.kernels_only = true;
    const std::string first_log = exit.output;
    exit = build_tree(uncompressed, options.work / "_uncompressed" / config.name);
    if (exit.is_ok() && !has_machine_code(cell)) {
      exit.code = 1;
      exit.output = "error: the build's output lacks the kernels' resources or machine code";
    }
    exit.output.insert(0, first_log);
  }
  fs::create_directories(directory);
  write_text(directory / "build.log", exit.output);
  if (exit.is_ok()) {
    if (!config.kernels_only) fs::copy_file(tree / "mdmini", directory / "mdmini");
  } else if (exit.output.contains("unsupported GNU version") ||
             exit.output.contains("unsupported clang version")) {
    const std::string compiler = cell.compilers.cuda_host.path;
    cell.status = CellStatus::Unsupported;
    cell.message = fmt::format("CUDA {} refuses the host compiler {}", toolkit.version,
                               compiler.empty() ? "that CMake chose" : compiler);
  } else {
    cell.status = CellStatus::Failed;
    cell.message = fmt::format("{} (see {}/{}/build.log)", exit.describe_failure(), kCellsDirectory,
                               config.name);
  }
}

Strings find_unbuilt_toolkits(const std::vector<BuiltCell>& cells) {
  std::map<std::string, std::set<std::string>> reasons;
  for (const BuiltCell& cell : cells) reasons[cell.config.toolkit].insert(cell.message);
  for (const BuiltCell& cell : cells) {
    if (cell.status != CellStatus::Unsupported) reasons.erase(cell.config.toolkit);
  }
  Strings gaps;
  for (const auto& [toolkit, messages] : reasons) {
    gaps.push_back(fmt::format(
        "no cell of the toolkit {} was built: {}. Give it targets and host_compilers that it "
        "supports, or select other cells with --only",
        toolkit, fmt::join(messages, "; ")));
  }
  return gaps;
}

}  // namespace

bool Matrix::has_failed() const {
  return std::ranges::any_of(cells, [](const BuiltCell& cell) {
    return is_failure(cell.status) || !cell.changes.empty();
  });
}

const char* Matrix::get_status() const {
  return !gaps.empty() ? "incomplete" : has_failed() ? "failed" : "ok";
}

Matrix plan_matrix(const MatrixConfig& config, const std::map<std::string, Toolkit>& toolkits,
                   const CompilerSearch& search) {
  Matrix matrix{{}, config.workloads};
  std::map<std::pair<std::string, std::string>, HostCompilers> compilers;
  for (const CellConfig& cell_config : config.cells) {
    const Toolkit& toolkit = toolkits.at(cell_config.toolkit);
    BuiltCell& cell = matrix.cells.emplace_back();
    cell.config = cell_config;
    cell.toolkit_version = toolkit.version;
    for (const auto& target : {cell_config.sass, cell_config.ptx}) {
      if (!target || toolkit.targets.contains(*target)) continue;
      cell.status = CellStatus::Unsupported;
      cell.message = fmt::format("CUDA {} has no target {}", toolkit.version, *target);
    }
    if (cell.status == CellStatus::Unsupported) continue;
    const std::pair key{cell_config.toolkit, cell_config.host_compiler};
    if (!compilers.contains(key))
      compilers[key] = find_host_compilers(key.second, toolkit.nvcc, search);
    cell.compilers = compilers[key];
  }
  return matrix;
}

void build_matrix(Matrix& matrix, const std::map<std::string, Toolkit>& toolkits,
                  const BuildOptions& options, const Progress& progress) {
  std::vector<BuiltCell*> supported;
  std::map<fs::path, HostBuild> hosts;
  for (BuiltCell& cell : matrix.cells) {
    if (cell.status == CellStatus::Unsupported) continue;
    supported.push_back(&cell);
    const fs::path& compiler = cell.compilers.cxx.path;
    if (cell.config.kernels_only || hosts.contains(compiler)) continue;
    progress(0, "building the host code with " + compiler.string());
    hosts[compiler] = build_host(cell.compilers.cxx, options);
  }

  std::mutex progress_mutex;
  double done = 0;
  run_in_parallel(supported.size(), options.jobs, [&](std::size_t i) {
    BuiltCell& cell = *supported[i];
    const Stopwatch watch;
    build_cell(cell, toolkits.at(cell.config.toolkit),
               cell.config.kernels_only ? HostBuild{} : hosts.at(cell.compilers.cxx.path), options,
               std::max<std::size_t>(1, options.jobs / supported.size()));
    const std::lock_guard lock(progress_mutex);
    progress(++done / double(supported.size()),
             fmt::format("{}: {} ({:.0f} s)", cell.config.name, to_string(cell.status),
                         watch.get_seconds()));
  });
  matrix.gaps = find_unbuilt_toolkits(matrix.cells);
}

}  // namespace mdmini::perf
