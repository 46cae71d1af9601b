"""Writes validate/references/npt.json: the density's mean and variance under LAMMPS's `fix npt`.

.ci/setup .ci/python.yml && .ci/setup validate/generate/lammps.yml
.tools/python/bin/python validate/generate/make_npt_references.py
"""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import run_lammps
from cases import Array

CELLS = 3
PARTICLE_COUNT = 4 * CELLS**3
BLOCK_COUNT = 25


class StatePoint(NamedTuple):
    name: str
    r_cut: float
    tail_correction: bool
    kT: float
    pressure: float
    steps: int


STATE_POINTS = [
    StatePoint("lammps_wca", 1.122462, False, 1.0, 3.0, 1_500_000),
    StatePoint("lammps_supercritical", 2.5, True, 1.5, 1.0, 1_000_000),
]


def format_script(point: StatePoint) -> str:
    return f"""
units lj
lattice fcc 0.6
region all block 0 {CELLS} 0 {CELLS} 0 {CELLS}
create_box 1 all
create_atoms 1 box
mass 1 1
velocity all create {point.kT} 1
pair_style lj/cut {point.r_cut}
pair_coeff 1 1 1 1
pair_modify tail {"yes" if point.tail_correction else "no"}
neighbor 0.5 bin
neigh_modify every 1 delay 0 check yes
timestep 0.004
fix move all npt temp {point.kT} {point.kT} 0.2 iso {point.pressure} {point.pressure} 1.0
run 20000
fix volume all print 20 "$(vol)" file volume.txt screen no
run {point.steps}
"""


def compute_moments(volume: Array) -> tuple[float, float]:
    """LAMMPS samples V^(N-1) exp(-(U + PV) / kT). A weight of V gives mdmini's V^N."""
    density = PARTICLE_COUNT / volume
    mean = float(np.average(density, weights=volume))
    return mean, float(np.average((density - mean) ** 2, weights=volume))


def make_reference(point: StatePoint) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as directory:
        script = format_script(point)
        log = subprocess.check_output([run_lammps.LAMMPS], input=script, cwd=directory, text=True)
        volume = np.loadtxt(Path(directory) / "volume.txt")
    blocks = [compute_moments(block) for block in np.array_split(volume, BLOCK_COUNT)]
    errors = np.std(blocks, axis=0, ddof=1) / np.sqrt(BLOCK_COUNT)
    moments = {
        key: [float(f"{value:.6g}"), float(f"{error:.2g}")]
        for key, value, error in zip(
            ("mean", "variance"), compute_moments(volume), errors, strict=True
        )
    }
    return {**point._asdict(), "program": log.splitlines()[0], "cells": CELLS, **moments}


def main() -> None:
    entries = ",\n".join(json.dumps(make_reference(point)) for point in STATE_POINTS)
    (Path(__file__).resolve().parents[1] / "references/npt.json").write_text(f"[\n{entries}\n]\n")


if __name__ == "__main__":
    main()
