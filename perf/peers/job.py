"""What an engine is asked to do, and what it reports. All numbers are in reduced units.

The workers import this under their engine's own Python, so it needs nothing beyond NumPy.
"""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

# A timed run is a whole number of the longest rebuild interval of any engine.
STEP_UNIT = 400
# Engines that miss pairs drift in energy, so a longer run would end in another state.
MAX_STEPS = 10_000


class Pair(NamedTuple):
    a: int
    b: int
    epsilon: float
    sigma: float
    r_cut: float


class Thermostat(NamedTuple):
    kT: float
    tau: float


@dataclass(frozen=True)
class Physics:
    """Particles of unit mass, with a Nosé-Hoover thermostat or none."""

    types: tuple[str, ...]
    pairs: tuple[Pair, ...]
    shifted: bool
    dt: float
    thermostat: Thermostat | None

    @property
    def r_cut(self) -> float:
        return max(pair.r_cut for pair in self.pairs)

    def with_one_cutoff(self) -> Self:
        return replace(self, pairs=tuple(pair._replace(r_cut=self.r_cut) for pair in self.pairs))


class Particles(NamedTuple):
    """Positions lie between 0 and the side of the box."""

    type: NDArray[np.int64]
    position: NDArray[np.float64]
    velocity: NDArray[np.float64]


@dataclass(frozen=True)
class Job:
    """One workload at one size. `directory` holds its melted particles, and the engine's files."""

    physics: Physics
    directory: str
    atoms: int
    side: float
    temperature: float
    gpu: bool
    threads: int
    seconds: float
    mdmini_steps_per_s: float  # while melting: the first guess at how long a trial should be

    @property
    def warmup_steps(self) -> int:
        return 600 if self.gpu else 100

    def get_timed_steps(self, steps_per_s: float) -> int:
        units = round(self.seconds * steps_per_s / STEP_UNIT)
        return min(max(units, 1) * STEP_UNIT, MAX_STEPS)

    def path(self, name: str) -> Path:
        return Path(self.directory, name)

    def save_particles(self, particles: Particles) -> None:
        np.savez(self.path("start.npz"), **particles._asdict())

    def load_particles(self) -> Particles:
        with np.load(self.path("start.npz")) as arrays:
            return Particles(**arrays)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        job = json.loads(text)
        physics = job.pop("physics")
        physics["types"] = tuple(physics["types"])
        physics["pairs"] = tuple(Pair(*pair) for pair in physics["pairs"])
        physics["thermostat"] = physics["thermostat"] and Thermostat(*physics["thermostat"])
        return cls(Physics(**physics), **job)


@dataclass(frozen=True)
class Trial:
    """One timed run. Energies are potential energies per atom. A `problem` voids the trial."""

    setting: str = ""
    version: str = ""
    precision: str = ""
    steps: int = 0
    seconds: float = 0.0
    start_energy: float = 0.0
    end_energy: float = 0.0
    end_temperature: float = 0.0
    problem: str = ""

    @property
    def steps_per_s(self) -> float:
        return self.steps / self.seconds if self.seconds > 0 else 0.0

    def to_json(self) -> str:
        return json.dumps(asdict(self))
