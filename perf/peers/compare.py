"""Times mdmini, GROMACS, LAMMPS, HOOMD-blue and OpenMM on the same work. See docs/peers.md."""

import argparse
import math
import os
import platform
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from engine import Engine, EngineError
from engine_gromacs import Gromacs
from engine_lammps import Lammps
from engine_mdmini import Mdmini
from engine_python import Hoomd, Openmm
from job import Job, Trial
from results import Entry, Results, ResultsError
from same_work import check_trial
from table import NAMES, format_markdown, format_rate

# The atoms of each workload on a GPU, unless --atoms is given.
GPU_ATOMS = {
    "melt": [4_000, 32_000, 256_000, 1_048_576],
    "mixture": [256_000],
    "long-cutoff": [256_000],
}
CPU_ATOMS = [32_000]
MIN_ATOMS = 4_000  # a smaller box cannot hold r_cut 5 with the peers' widest buffers
PROGRAMS = {
    "mdmini": "build/mdmini",
    "gromacs": "gmx",
    "lammps": "lmp",
    "hoomd": Path(sys.executable).name,
    "openmm": Path(sys.executable).name,
    "mpirun": "mpirun",
}


class UsageError(Exception):
    pass


def count_fcc_cells(atoms: int) -> int:
    return round(math.cbrt(atoms / 4))


def atom_count(text: str) -> int:
    atoms = int(text)
    nearest = max(4 * count_fcc_cells(atoms) ** 3, MIN_ATOMS)
    if atoms != nearest:
        raise argparse.ArgumentTypeError(f"must be 4 n^3, from {MIN_ATOMS}; try {nearest}")
    return atoms


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, required=True, help="the JSON file; one that exists is added to")
    add("--device", choices=["cpu", "gpu"], default="gpu", help="default: gpu")
    add("--workloads", nargs="+", choices=GPU_ATOMS, default=list(GPU_ATOMS))
    add("--atoms", nargs="+", type=atom_count, help="sizes, for each workload")
    add("--engines", nargs="+", choices=NAMES, default=list(NAMES))
    add("--seconds", type=float, default=1.0, help="the timed part of a trial; default: 1")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="default: all")
    add("--table-only", action="store_true", help="print the table of --out, and run nothing")
    for name, program in PROGRAMS.items():
        add(f"--{name}", metavar="COMMAND", default=program, help="default: %(default)s")
    arguments = parser.parse_args()
    if not 0 < arguments.seconds < math.inf or arguments.threads < 1:
        parser.error("--seconds and --threads must be above 0")
    return arguments


def find_command(text: str) -> list[str] | None:
    """The words of a command, with its program found beside this Python or on PATH."""
    program, *rest = shlex.split(text) or [""]
    search = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    found = shutil.which(program, path=search)
    return [os.path.abspath(found), *rest] if found else None


def require_command(name: str, arguments: argparse.Namespace) -> list[str]:
    text = getattr(arguments, name)
    if command := find_command(text):
        return command
    raise UsageError(f"cannot find {text!r}; give the command with --{name}")


def make_engine(name: str, arguments: argparse.Namespace) -> Engine:
    command = require_command(name, arguments)
    if name == "lammps":
        return Lammps(command, find_command(arguments.mpirun))
    kinds: dict[str, Callable[[list[str]], Engine]]
    kinds = {"mdmini": Mdmini, "gromacs": Gromacs, "hoomd": Hoomd, "openmm": Openmm}
    return kinds[name](command)


def measure(workload: str, job: Job, engines: dict[str, Engine], mdmini: Mdmini) -> Iterator[Entry]:
    start_energy = cache(mdmini.start_energy)
    for name, engine in engines.items():
        started = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        given = replace(job, physics=engine.get_supported_physics(job.physics))
        reference = start_energy(given)
        try:
            trials = [check_trial(trial, given, reference) for trial in engine.time_settings(given)]
        except EngineError as error:
            trials = [Trial("every setting", problem=str(error))]
        yield Entry(workload, job.atoms, name, started, engine.list_caveats(job), trials)


def show_progress(entry: Entry) -> None:
    for trial in entry.trials:
        outcome = f"FAILED: {trial.problem}" if trial.problem else format_rate(entry.rate(trial))
        label = f"{entry.workload} {entry.atoms} {entry.engine} ({trial.setting})"
        print(f"{label}: {outcome}", file=sys.stderr)


def compare(arguments: argparse.Namespace) -> Results:
    results = Results.load(arguments.out) if arguments.out.exists() else Results()
    mdmini = Mdmini(require_command("mdmini", arguments))
    engines = {name: make_engine(name, arguments) for name in arguments.engines}
    results.save(arguments.out)  # an unwritable --out fails before the first timing
    gpu, threads = arguments.device == "gpu", arguments.threads
    for workload in arguments.workloads:
        for atoms in arguments.atoms or (GPU_ATOMS[workload] if gpu else CPU_ATOMS):
            with tempfile.TemporaryDirectory(prefix="mdmini-peers-") as directory:
                cells, seconds = count_fcc_cells(atoms), arguments.seconds
                job, device = mdmini.melt(
                    workload, cells, directory, gpu=gpu, threads=threads, seconds=seconds
                )
                results.set_machine({"host": platform.node(), "name": device, "threads": threads})
                for entry in measure(workload, job, engines, mdmini):
                    show_progress(entry)
                    results.add(entry)
                    results.save(arguments.out)
    return results


def main() -> int:
    arguments = parse_arguments()
    try:
        results = Results.load(arguments.out) if arguments.table_only else compare(arguments)
        if not results.entries:
            raise ResultsError(f"{arguments.out} holds no timings")
    except (UsageError, ResultsError, OSError, EngineError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 3 if isinstance(error, EngineError) else 2
    sys.stdout.write(format_markdown(results) + "\n")
    return 1 if results.list_failures() else 0


if __name__ == "__main__":
    sys.exit(main())
