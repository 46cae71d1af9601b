"""GROMACS, in mixed precision. On a GPU the whole step stays on the device."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from argon import ENERGY, KELVIN, LENGTH, MASS, TIME
from engine import Engine, EngineError, find_all, format_rows, run_command, run_trials
from job import Job, Physics, Trial

SECONDS_PER_DAY = 86_400
FIELD = 15  # characters in a column of the log's energies


def format_coordinates(job: Job) -> str:
    """In GROMOS-96 format, since .gro has too few digits to reproduce the energy."""
    kind, position, velocity = job.load_particles()
    order = np.argsort(kind, kind="stable")  # as the topology lists them
    vector = "%15.9f" * 3
    atom = "    1 LJ    LJ         1" + vector
    return (
        "TITLE\nmelted start\nEND\n"
        f"POSITION\n{format_rows(atom, position[order] * LENGTH)}END\n"
        f"VELOCITY\n{format_rows(atom, velocity[order] * LENGTH / TIME)}END\n"
        f"BOX\n{vector % ((job.side * LENGTH,) * 3)}\nEND\n"
    )


def format_topology(job: Job) -> str:
    names = job.physics.types
    like, unlike = [], []
    for a, b, epsilon, sigma, _ in job.physics.pairs:
        size = f"{sigma * LENGTH} {epsilon * ENERGY}"
        if a == b:
            like.append(f"{names[a]} {MASS} 0 A {size}")
        else:
            unlike.append(f"{names[a]} {names[b]} 1 {size}")
    lines = ["[ defaults ]", "1 2", "[ atomtypes ]", *like, "[ nonbond_params ]", *unlike]
    for name in names:
        lines += ["[ moleculetype ]", f"{name} 1", "[ atoms ]", f"1 {name} 1 LJ LJ 1 0"]
    lines += ["[ system ]", "melted start", "[ molecules ]"]
    counts = np.bincount(job.load_particles().type)
    lines += [f"{name} {count}" for name, count in zip(names, counts, strict=True)]
    return "\n".join(lines) + "\n"


def format_parameters(job: Job) -> str:
    # The update on the GPU has no Nosé-Hoover thermostat, and v-rescale is its nearest.
    # At constant energy, a coupling too weak to act tells GROMACS the temperature for its buffer.
    thermostat = job.physics.thermostat
    options = {
        "dt": job.physics.dt * TIME,
        "rvdw": job.physics.r_cut * LENGTH,
        "rcoulomb": job.physics.r_cut * LENGTH,
        "vdw-modifier": "potential-shift",
        "verlet-buffer-pressure-tolerance": -1,
        "nstcalcenergy": 1000,
        "nstenergy": 0,
        "nstlog": 0,
        "comm-mode": "none",
        "tcoupl": "v-rescale",
        "tc-grps": "system",
        "ref-t": job.temperature * KELVIN,
        "tau-t": thermostat.tau * TIME if thermostat else 1000,
        "nsttcouple": -1 if thermostat else 1000,
    }
    return "".join(f"{key} = {value}\n" for key, value in options.items())


def read_energies(log: str) -> list[dict[str, float]]:
    """The blocks of md.log for single steps, in which lines of names and of values alternate."""
    steps = log.partition("A V E R A G E S")[0]
    blocks = []
    for block in find_all(r"Energies \(kJ/mol\)\n((?:.+\n)+)", steps, at_least=2):
        lines = block.splitlines()
        blocks.append(
            {
                names[i : i + FIELD].strip(): float(values[i : i + FIELD])
                for names, values in zip(lines[::2], lines[1::2], strict=False)
                for i in range(0, len(names), FIELD)
            }
        )
    return blocks


def parse_log(log: str, atoms: int, dt: float, steps: int) -> Trial:
    ns_per_day = float(find_all(r"^Performance: +(\S+)", log)[0])
    try:
        first, *_, last = read_energies(log)
        return Trial(
            version=find_all(r"^GROMACS version: +(\S+)", log)[0],
            precision=find_all(r"^Precision: +(\S+)", log)[0],
            steps=steps,
            seconds=steps * dt * TIME / 1000 / ns_per_day * SECONDS_PER_DAY,
            start_energy=first["Potential"] / ENERGY / atoms,
            end_energy=last["Potential"] / ENERGY / atoms,
            end_temperature=last["Temperature"] / KELVIN,
        )
    except (KeyError, ValueError) as error:
        raise EngineError(f"cannot read the energies in md.log: {error!r}") from error


def list_settings(job: Job) -> dict[str, tuple[str, dict[str, str]]]:
    """The options and environment of mdrun, by the setting's name."""
    threads = f"-ntmpi 1 -ntomp {job.threads}"
    if job.gpu:
        resident = f"-nb gpu -update gpu {threads} -nstlist"
        intervals = (100, 200, 400) if job.atoms >= 32_000 else (100, 200)  # as the box allows
        graphs = {"GMX_CUDA_GRAPH": "1"}
        return {
            **{f"nstlist {n}": (f"{resident} {n}", {}) for n in intervals},
            **{f"nstlist {n}, CUDA graphs": (f"{resident} {n}", graphs) for n in (100, 200)},
        }
    modes = {"threads": threads}
    if job.threads > 1:
        modes["ranks"] = f"-ntmpi {job.threads} -ntomp 1"
    return {
        f"{job.threads} {mode}, nstlist {n}": (f"-nb cpu {options} -nstlist {n}", {})
        for mode, options in modes.items()
        for n in (25, 50, 100)
    }


class Gromacs(Engine):
    def get_supported_physics(self, physics: Physics) -> Physics:
        # The shift changes no force. Without it, GROMACS would need a wider buffer.
        return replace(physics.with_one_cutoff(), shifted=True)

    def list_caveats(self, job: Job) -> list[str]:
        caveats = ["misses some pairs, within its default drift, and evaluates charges, all zero."]
        if job.physics != job.physics.with_one_cutoff():
            caveats.append(
                f"has one cutoff, so every pair of the mixture gets {job.physics.r_cut}: "
                "more pairs than the other engines have."
            )
        if job.physics.thermostat:
            caveats.append("has v-rescale every few steps in place of Nosé-Hoover at every step.")
        return caveats

    def time_settings(self, job: Job) -> Iterator[Trial]:
        job.path("conf.g96").write_text(format_coordinates(job))
        job.path("topol.top").write_text(format_topology(job))
        job.path("grompp.mdp").write_text(format_parameters(job))
        run_command([*self.command, "grompp", "-c", "conf.g96", "-maxwarn", "5"], job.directory)
        settings = list_settings(job).items()
        runs = {name: partial(self._run_trial, job, *setting) for name, setting in settings}
        return run_trials(job, job.mdmini_steps_per_s / 3, runs)

    def _run_trial(self, job: Job, options: str, env: dict[str, str], steps: int) -> Trial:
        length = f"-resetstep {job.warmup_steps} -nsteps {job.warmup_steps + steps}"
        mdrun = f"mdrun {options} {length} -pin on -noconfout -nobackup"
        run_command(self.command + mdrun.split(), job.directory, env)
        return parse_log(job.path("md.log").read_text(), job.atoms, job.physics.dt, steps)
