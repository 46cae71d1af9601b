#!/usr/bin/env python3
"""Runs clang-tidy on C++ and CUDA files, with the flags of a CMake build. Called by .ci/lint."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG = ROOT / ".tools/clang"
CUDA = CLANG / "targets/x86_64-linux"
LIBSTDCXX = next(CLANG.glob("lib/gcc/*/13.*/include/c++"))
HEADERS = f"^{re.escape(str(ROOT))}/(src|kernels|validate|perf|tests)/"

# conda's clang would use its own sysroot, which lacks the project's libraries.
COMMON_FLAGS = [
    *("--no-default-config", "--sysroot=/", "--gcc-toolchain=/usr", "-fopenmp", "-w"),
    *(f"-stdlib++-isystem{LIBSTDCXX / name}" for name in ("", "x86_64-conda-linux-gnu")),
    *(f"-I{ROOT}/src", f"-I{ROOT}", f"-isystem{CUDA}/include", f"-idirafter{CLANG}/include"),
]
# The host pass parses device code too, so kernels are checked.
CUDA_FLAGS = [
    *("-xcuda", "-std=c++20", "--cuda-host-only", "-nocudalib", f"--cuda-path={CUDA}"),
    "-fno-openmp",
]


def read_build_flags(build: Path) -> dict[Path, list[str]]:
    """Each translation unit's definitions and include paths, less those of the CUDA toolkit."""
    flags: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(re.sub(r"-isystem[ =]", "-isystem", entry["command"]))
        flags.setdefault(
            Path(entry["file"]),
            [
                word
                for word in words
                if word.startswith(("-D", "-I", "-isystem"))
                and not re.match(r"-isystem.*(cuda|cccl|/targets/)", word)
            ],
        )
    return flags


def list_sources(unit: Path) -> set[Path]:
    """The sources that a unit of a unity build includes, or else the unit itself."""
    if not unit.name.startswith("unity_"):
        return {unit}
    return {Path(name) for name in re.findall(r'#include "(.+)"', unit.read_text())}


def plan_runs(files: set[Path], flags: dict[Path, list[str]]) -> dict[Path, list[str]]:
    """Checks a whole unit at once where all its sources are asked for, and other files singly."""
    sources = {unit: list_sources(unit) for unit in flags}
    runs = {unit: flags[unit] for unit in flags if sources[unit] <= files}
    for file in files.difference(*(sources[unit] for unit in runs)):
        # A header, or a source that this build leaves out, borrows from the sources beside it.
        beside = [unit for unit in flags if file.parent in {one.parent for one in sources[unit]}]
        runs[file] = [flag for unit in beside for flag in flags[unit]]
    return runs


def run_tidy(file: Path, flags: list[str]) -> subprocess.CompletedProcess[str]:
    language = CUDA_FLAGS if file.suffix in (".cu", ".cuh") else ["-xc++", "-std=c++23"]
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy"]
    command += [f"--header-filter={HEADERS}", str(file), "--", *COMMON_FLAGS, *language, *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    if not (arguments.build / "compile_commands.json").exists():
        sys.exit(f"tidy: no build in {arguments.build}. Run `make test`, or set BUILD.")
    files = {file.resolve() for file in arguments.files}
    plan = plan_runs(files, read_build_flags(arguments.build))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = pool.map(run_tidy, plan, plan.values())
        failures = [run for run in runs if run.returncode != 0]
    for run in failures:
        print(run.stdout or run.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
