"""The reference cases. Most boxes are wide enough for the tiled kernels, and no wider."""

from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
STEPS = 100


class Pair(NamedTuple):
    epsilon: float
    sigma: float
    r_cut: float
    r_on: float = 0.0


@dataclass
class Case:
    name: str
    program: str
    counts: list[int]  # by type
    length: tuple[float, float, float]
    pairs: list[Pair]  # AA, AB, ..., BB, ...
    mode: str = "none"
    tail: bool = False
    masses: list[float] = field(default_factory=list)
    kT: float = 1.0
    dt: float = 0.005
    centre: tuple[float, float, float] = (0.0, 0.0, 0.0)  # LAMMPS only
    filled: float = 1.0  # the share of z that starts with particles in it

    def __post_init__(self) -> None:
        self.masses = self.masses or [1.0] * len(self.counts)
        self.names = [chr(ord("A") + k) for k in range(len(self.counts))]
        self.types = np.repeat(np.arange(len(self.counts)), self.counts)
        self.lo = np.array(self.centre) - np.array(self.length) / 2
        couples = combinations_with_replacement(range(len(self.counts)), 2)
        self.pair_of = dict(zip(couples, self.pairs, strict=True))

    def config(self) -> dict[str, Any]:
        """The case as mdmini is told it. The start is handed over in place of the file."""
        keys = Pair._fields if self.mode == "xplor" else Pair._fields[:3]
        params = [
            {"types": [self.names[a], self.names[b]], **dict(zip(keys, pair, strict=False))}
            for (a, b), pair in self.pair_of.items()
        ]
        return {
            "system": {"file": f"{self.name}.bin"},
            "pair": {"mode": self.mode, "tail_correction": self.tail, "params": params},
            "integrate": {"dt": self.dt, "steps": STEPS},
        }


class Particles(NamedTuple):
    position: Array  # unwrapped
    velocity: Array


class Outcome(NamedTuple):
    """What a program gives: forces and sums at the start, and the particles after STEPS."""

    version: str
    force: Array
    thermo: dict[str, Any]
    end: Particles


def make_sixteen_type_pairs() -> list[Pair]:
    return [
        Pair(0.5 + (3 * a + 5 * b) % 11 / 10, (180 + a + b) / 200, (30 + (a + 2 * b) % 7) / 20)
        for a, b in combinations_with_replacement(range(16), 2)
    ]


LJ = Pair(1.0, 1.0, 2.5)
KOB_ANDERSEN = [Pair(1.0, 1.0, 2.0), Pair(1.5, 0.8, 1.6), Pair(0.5, 0.88, 1.76)]
UNLIKE = [Pair(1.0, 1.0, 2.0), Pair(0.7, 1.05, 1.9), Pair(1.3, 1.1, 2.1)]
# BB is shifted, since its r_on lies beyond its r_cut, and BC is switched off.
THREE = [
    *(Pair(1.0, 1.0, 2.0, 1.5), Pair(0.8, 0.95, 1.9, 1.2), Pair(1.2, 1.05, 2.0, 1.7)),
    *(Pair(0.6, 0.9, 1.8, 2.5), Pair(0.0, 1.0, 0.0), Pair(1.1, 1.1, 2.0, 0.0)),
]
ARGON = Pair(0.996, 0.3405, 0.7)  # kJ/mol and nm, with masses in u and times in ps

# fmt: off
CASES = [
    Case("melt", "hoomd", [920], (10.29, 10.29, 10.29), [LJ]),
    Case("wca", "hoomd", [257], (6.9, 6.9, 6.9), [Pair(1.0, 1.0, 2 ** (1 / 6))], "shift"),
    Case("xplor", "hoomd", [470], (8.5, 8.5, 8.5), [Pair(1.0, 1.0, 2.0, 1.6)], "xplor"),
    Case("kob_andersen", "hoomd", [584, 146], (8.5, 8.5, 8.5), KOB_ANDERSEN, "shift"),
    Case("mixture_tail", "hoomd", [250, 150], (8.9, 8.9, 8.9), UNLIKE, tail=True, masses=[1, 2.5]),
    Case("three_types", "hoomd", [250, 150, 100], (8.5, 9.1, 10.4), THREE, "xplor",
         masses=[1, 0.7, 3], kT=1.3),
    Case("sixteen_types", "hoomd", [21] * 16, (7.8, 7.8, 7.8), make_sixteen_type_pairs(), "shift",
         masses=[1 + k / 8 for k in range(16)]),
    Case("argon", "hoomd", [500], (2.95, 2.95, 2.95), [ARGON], tail=True, masses=[39.948],
         kT=0.9, dt=0.01),
    Case("heavy_light", "lammps", [200, 200], (8.9, 8.9, 8.9), UNLIKE, tail=True, masses=[1, 20]),
    Case("force_shift", "lammps", [480, 120], (8.2, 8.2, 8.2), KOB_ANDERSEN, "force_shift"),
    Case("hot_gas", "lammps", [331], (10.3, 10.3, 10.3), [LJ], kT=40, dt=0.001),
    Case("far_slab", "lammps", [450], (8.5, 8.5, 40), [Pair(1.0, 1.0, 2.0)], "shift", kT=0.7,
         centre=(100, -250, 30), filled=0.2),
    Case("thin_box", "lammps", [400], (5.2, 5.7, 20), [LJ], "shift"),
    Case("smallest_box", "lammps", [97], (5, 5, 5), [LJ]),
    Case("two_atoms", "lammps", [1, 1], (4.5, 4.5, 4.5), UNLIKE, masses=[1, 3]),
]
# fmt: on
