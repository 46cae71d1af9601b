"""Writes validate/references: index.json, and NAME.bin for each case.

    .ci/setup .ci/python.yml && .ci/setup validate/generate/lammps.yml
    .tools/python/bin/python validate/generate/make_references.py

NAME.bin holds little-endian arrays of N x 3: the start's positions and velocities as float32, then
as float64 its forces and the end's unwrapped positions and velocities.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import run_hoomd
import run_lammps
from cases import CASES, Case, Particles

DIRECTORY = Path(__file__).resolve().parents[1] / "references"
# A velocity counts as the length that it covers in this many steps, about one collision.
VELOCITY_STEPS = 20


def compute_distance(case: Case, a: Particles, b: Particles) -> float:
    """The largest difference of one particle, in position or in velocity."""
    position = np.linalg.norm(a.position - b.position, axis=1)
    velocity = np.linalg.norm(a.velocity - b.velocity, axis=1) * VELOCITY_STEPS * case.dt
    return float(max(position.max(), velocity.max()))


def make_reference(case: Case) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    run = {"hoomd": run_hoomd.run, "lammps": run_lammps.run}[case.program]
    if len(case.types) == 2:  # set to collide across a face
        position = np.array([[2.0, 0.1, -0.2], [-1.25, 0.4, 0.3]])
        fluid = Particles(position, np.array([[1.5, 0.3, 0.0], [-0.5, -0.1, 0.0]]))
    else:
        fluid = run_hoomd.melt_lattice(case, rng)
    stored = np.array([fluid.position + case.centre, fluid.velocity], dtype="<f4")
    start = Particles(*stored.astype(np.float64))
    outcome = run(case, start)

    # How much the run magnifies a small error in its start, which sets the tolerance.
    nudge = rng.uniform(-1e-10, 1e-10, (2, *start.position.shape))
    twin = Particles(
        start.position + nudge[0], start.velocity + nudge[1] / VELOCITY_STEPS / case.dt
    )
    growth = compute_distance(case, run(case, twin).end, outcome.end) / compute_distance(
        case, twin, start
    )

    results = np.array([outcome.force, *outcome.end], dtype="<f8")
    (DIRECTORY / f"{case.name}.bin").write_bytes(stored.tobytes() + results.tobytes())
    print(f"{case.name}: {outcome.version}, {len(case.types)} particles, growth {growth:.3g}")
    return {
        "name": case.name,
        "program": outcome.version,
        "growth": round(growth, 1),
        "lo": case.lo.tolist(),
        "length": case.length,
        "types": case.names,
        "counts": case.counts,
        "masses": case.masses,
        "thermo": outcome.thermo,
        "config": case.config(),
    }


def main() -> None:
    cases = ",\n".join(json.dumps(make_reference(case)) for case in CASES)
    head = f'"version": 1, "velocity_steps": {VELOCITY_STEPS}'
    (DIRECTORY / "index.json").write_text(f'{{{head}, "cases": [\n{cases}\n]}}\n')


if __name__ == "__main__":
    main()
