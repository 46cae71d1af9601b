"""mdmini: it melts the start that every engine gets, gives the reference energy, and is timed."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from engine import Engine, run_command, run_trials
from job import Job, Pair, Particles, Physics, Thermostat, Trial

SUITE = Path(__file__).resolve().parents[1] / "bench/suite"
MELT_STEPS = 1000
START = "melt/trajectory.h5md"


def parse_physics(config: dict[str, Any]) -> Physics:
    """From the `config` of a run's record."""
    params = config["pair"]["params"]
    types = tuple(sorted({name for entry in params for name in entry["types"]}))
    pairs = []
    for entry in params:
        a, b = sorted(map(types.index, entry["types"]))
        pairs.append(Pair(a, b, entry["epsilon"], entry["sigma"], entry["r_cut"]))
    options = config["integrate"].get("thermostat")
    thermostat = Thermostat(options["kT"], options["tau"]) if options else None
    shifted = config["pair"]["mode"] == "shift"
    return Physics(types, tuple(pairs), shifted, config["integrate"]["dt"], thermostat)


def make_config(physics: Physics) -> dict[str, Any]:
    """A config that continues from the melted start."""
    params = [
        {"types": [physics.types[a], physics.types[b]], "epsilon": eps, "sigma": sig, "r_cut": cut}
        for a, b, eps, sig, cut in physics.pairs
    ]
    integrate: dict[str, Any] = {"dt": physics.dt, "steps": 0}
    if physics.thermostat:
        integrate["thermostat"] = {"kind": "mttk", **physics.thermostat._asdict()}
    return {
        "system": {"file": START},
        "pair": {"mode": "shift" if physics.shifted else "none", "params": params},
        "integrate": integrate,
    }


def read_last_frame(path: Path, types: tuple[str, ...]) -> tuple[Particles, float]:
    """The particles, and the side of their cubic box."""
    with h5py.File(path) as file:
        group = file["particles/trajectory"]
        side = float(group["box/edges/value"][-1, 0])
        codes = h5py.check_enum_dtype(group["species"].dtype)
        index = np.array([types.index(name) for name in sorted(codes, key=codes.get)])
        position = group["position/value"][-1].astype(float) - group["box"].attrs["origin"]
        velocity = group["velocity/value"][-1].astype(float)
        return Particles(index[group["species"][:]], position % side, velocity), side


class Mdmini(Engine):
    def list_caveats(self, job: Job) -> list[str]:
        return [
            "runs with its defaults, misses no pair, and measures energy and pressure every 100 "
            "steps, which the peers do not."
        ]

    def melt(
        self, workload: str, cells: int, directory: str, *, gpu: bool, threads: int, seconds: float
    ) -> tuple[Job, str]:
        """The job of a workload of the suite, and the name of the device."""
        run = partial(self._run, str(SUITE / f"{workload}.yaml"), directory, gpu, threads, "melt")
        physics = parse_physics(run("integrate.steps=0")["config"])
        settings = [f"system.lattice.cells={cells}", f"integrate.steps={MELT_STEPS}"]
        if physics.thermostat:  # Nosé-Hoover would ring for thousands of steps after the lattice
            bussi = f"{{kind: bussi, kT: {physics.thermostat.kT}, tau: {20 * physics.dt}}}"
            settings.append(f"integrate.thermostat={bussi}")
        record = run(*settings, f"output.trajectory.every={MELT_STEPS}")

        particles, side = read_last_frame(Path(directory, START), physics.types)
        atoms = record["n_particles"]
        temperature = record["thermo"]["last"]["temperature"]
        job = Job(
            physics=physics,
            directory=directory,
            atoms=atoms,
            side=side,
            temperature=physics.thermostat.kT if physics.thermostat else temperature,
            gpu=gpu,
            threads=threads,
            seconds=seconds,
            mdmini_steps_per_s=record["performance"]["atom_steps_per_s"] / atoms,
        )
        job.save_particles(particles)
        return job, record["device"]["name"]

    def start_energy(self, job: Job) -> float:
        record = self._continue(job, "double", 0)
        return float(record["thermo"]["first"]["potential_energy"] / job.atoms)

    def time_settings(self, job: Job) -> Iterator[Trial]:
        runs = {name: partial(self._run_trial, job, name) for name in ("fixed", "double")}
        return run_trials(job, job.mdmini_steps_per_s, runs)

    def _run_trial(self, job: Job, precision: str, steps: int) -> Trial:
        record = self._continue(job, precision, steps)
        thermo = record["thermo"]
        return Trial(
            version=f"{record['build']['version']} ({record['build']['commit']})",
            precision=record["precision"],
            steps=steps,
            seconds=steps * job.atoms / record["performance"]["atom_steps_per_s"],
            start_energy=thermo["first"]["potential_energy"] / job.atoms,
            end_energy=thermo["last"]["potential_energy"] / job.atoms,
            end_temperature=thermo["last"]["temperature"],
        )

    def _continue(self, job: Job, precision: str, steps: int) -> Any:
        job.path("mdmini.yaml").write_text(json.dumps(make_config(job.physics)))
        settings = f"compute.precision={precision}", f"integrate.steps={steps}"
        return self._run("mdmini.yaml", job.directory, job.gpu, job.threads, "mdmini", *settings)

    def _run(
        self, config: str, directory: str, gpu: bool, threads: int, out: str, *settings: str
    ) -> Any:
        command = [*self.command, "run", config, "--out", out, "--force", "--quiet"]
        command += ["--device", "gpu" if gpu else "cpu", "--set", f"compute.threads={threads}"]
        run_command(command + [f"--set={setting}" for setting in settings], directory)
        return json.loads(Path(directory, out, "record.json").read_text())
