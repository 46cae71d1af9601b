"""LAMMPS: Kokkos on a GPU; on the CPU, the OPENMP package with threads and OPT with MPI ranks."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from engine import Engine, find_all, format_rows, run_command, run_trials
from job import Job, Trial

# Full lists: half lists were 3 to 4 times slower on an H100, in the build of 29 Aug 2024.
KOKKOS = "-k on g 1 -sf kk -pk kokkos neigh full newton off gpu/aware off"
# Keeps the MPI library of a lone rank from looking for a network.
ONE_RANK = {"UCX_TLS": "self", "FI_PROVIDER": "shm"}


class Lists(NamedTuple):
    skin: float
    every: int
    check: bool

    def __str__(self) -> str:
        checked = "checked" if self.check else "unchecked"
        return f"skin {self.skin}, every {self.every} {checked}"


# As in the LJ benchmark that ships with LAMMPS.
UNCHECKED = Lists(0.3, 20, False)
CHECKED = Lists(0.45, 5, True)


def format_data_file(job: Job) -> str:
    kind, position, velocity = job.load_particles()
    ids = np.arange(job.atoms) + 1
    box = "".join(f"0 {job.side!r} {axis}lo {axis}hi\n" for axis in "xyz")
    return (
        f"melted start\n\n{job.atoms} atoms\n{len(job.physics.types)} atom types\n{box}"
        f"\nAtoms\n\n{format_rows('%d %d %.7f %.7f %.7f', ids, kind + 1, position)}"
        f"\nVelocities\n\n{format_rows('%d %.7f %.7f %.7f', ids, velocity)}"
    )


def format_script(job: Job, lists: Lists, steps: int) -> str:
    physics = job.physics
    pairs = "\n".join(
        f"pair_coeff {a + 1} {b + 1} {epsilon} {sigma} {r_cut}"
        for a, b, epsilon, sigma, r_cut in physics.pairs
    )
    thermostat = physics.thermostat
    fix = (
        f"nvt temp {thermostat.kT} {thermostat.kT} {thermostat.tau} tchain 1"
        if thermostat
        else "nve"
    )
    return f"""units lj
read_data start.data
mass * 1
pair_style lj/cut {physics.r_cut}
{pairs}
pair_modify shift {"yes" if physics.shifted else "no"}
neighbor {lists.skin} bin
neigh_modify delay 0 every {lists.every} check {"yes" if lists.check else "no"}
timestep {physics.dt}
fix move all {fix}
thermo_style custom step pe temp
run {job.warmup_steps}
run {steps}
"""


def parse_log(log: str) -> Trial:
    """The log has two runs, the warm-up and the timed one, each with a first and a last row."""
    thermo = find_all(r"^ +\d+ +(-?[\d.]\S*) +(\d\S*) *$", log, at_least=4)
    seconds, steps = find_all(r"^Loop time of (\S+) on \d+ procs for (\d+) steps", log, 2)[-1]
    return Trial(
        version=find_all(r"^LAMMPS \((.*)\)", log)[0],
        precision="double",
        steps=int(steps),
        seconds=float(seconds),
        start_energy=float(thermo[0][0]),
        end_energy=float(thermo[-1][0]),
        end_temperature=float(thermo[-1][1]),
    )


@dataclass
class Lammps(Engine):
    mpirun: list[str] | None = None

    def list_caveats(self, job: Job) -> list[str]:
        caveats = ["may miss pairs, as it rebuilds or checks its lists only every few steps."]
        if job.gpu:
            caveats.append("runs as PTX if built for an older GPU, which may cost it.")
        else:
            caveats.append("is not tried with its INTEL package, which conda-forge's build lacks.")
            if not self.mpirun:
                caveats.append("was not tried with MPI ranks, for want of an mpirun.")
        return caveats

    def time_settings(self, job: Job) -> Iterator[Trial]:
        job.path("start.data").write_text(format_data_file(job))
        runs = {
            f"{mode}, {lists}": partial(self._run_trial, job, command, env, lists)
            for mode, (command, env) in self._list_commands(job).items()
            for lists in ([UNCHECKED] if job.gpu else [UNCHECKED, CHECKED])
        }
        return run_trials(job, job.mdmini_steps_per_s / 4, runs)

    def _list_commands(self, job: Job) -> dict[str, tuple[list[str], dict[str, str]]]:
        """The command and environment of each way to use the device."""
        serial = {"OMP_NUM_THREADS": "1"}
        if job.gpu:
            return {"Kokkos, full lists": (self.command + KOKKOS.split(), serial | ONE_RANK)}
        threaded = {"OMP_NUM_THREADS": str(job.threads), "OMP_PROC_BIND": "true"} | ONE_RANK
        modes = {f"OPENMP, {job.threads} threads": ([*self.command, "-sf", "omp"], threaded)}
        if self.mpirun:
            ranks = [*self.mpirun, "-np", str(job.threads), *self.command, "-sf", "opt"]
            # Open MPI would count cores, and job.threads counts hardware threads.
            env = serial | {"PRTE_MCA_rmaps_default_mapping_policy": ":hwtcpus"}
            if os.geteuid() == 0:  # as in a container
                env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
            modes[f"OPT, {job.threads} ranks"] = ranks, env
        return modes

    @staticmethod
    def _run_trial(
        job: Job, command: list[str], env: dict[str, str], lists: Lists, steps: int
    ) -> Trial:
        job.path("in.lammps").write_text(format_script(job, lists, steps))
        # A build with CUDA can fail in its exit handlers, after a whole run.
        log = run_command([*command, "-in", "in.lammps"], job.directory, env, "Total wall time")
        return parse_log(log)
