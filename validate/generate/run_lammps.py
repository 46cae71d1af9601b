"""Runs a case in LAMMPS, from the environment that lammps.yml describes."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from cases import STEPS, Case, Outcome, Particles

LAMMPS = Path(__file__).resolve().parents[2] / ".tools/lammps/bin/lmp"


def format_data_file(case: Case, start: Particles) -> str:
    lines = [case.name, "", f"{len(case.types)} atoms", f"{len(case.names)} atom types"]
    for axis, lo, length in zip("xyz", case.lo, case.length, strict=True):
        lines.append(f"{lo} {lo + length} {axis}lo {axis}hi")
    lines += ["", "Atoms", ""]
    for i, (x, y, z) in enumerate(start.position):
        lines.append(f"{i + 1} {case.types[i] + 1} {x} {y} {z}")
    lines += ["", "Velocities", ""]
    lines += [f"{i + 1} {x} {y} {z}" for i, (x, y, z) in enumerate(start.velocity)]
    return "\n".join(lines) + "\n"


def format_script(case: Case) -> str:
    masses = "\n".join(f"mass {k + 1} {mass}" for k, mass in enumerate(case.masses))
    pairs = "\n".join(
        f"pair_coeff {a + 1} {b + 1} {pair.epsilon} {pair.sigma} {pair.r_cut}"
        for (a, b), pair in case.pair_of.items()
    )
    sums = ["pe", "ke", "temp", "press", "pxx", "pxy", "pxz", "pyy", "pyz", "pzz"]
    shift = {"none": "no", "shift": "yes", "force_shift": "no"}[case.mode]
    return f"""
units lj
read_data start.data
{masses}
pair_style {"lj/smooth/linear" if case.mode == "force_shift" else "lj/cut"} 2.5
{pairs}
pair_modify shift {shift} tail {"yes" if case.tail else "no"}
neigh_modify every 1 delay 0 check yes
timestep {case.dt}
fix move all nve
thermo_style custom {" ".join(sums)}
thermo_modify norm no
run 0
print "{" ".join(f"$({name}:%.17g)" for name in sums)}" file thermo.txt
write_dump all custom force.txt fx fy fz modify sort id format float %.17g header no
run {STEPS}
write_dump all custom end.txt xu yu zu vx vy vz modify sort id format float %.17g header no
"""


def run(case: Case, start: Particles) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "start.data").write_text(format_data_file(case, start))
        log = subprocess.check_output([LAMMPS], input=format_script(case), cwd=directory, text=True)
        sums = np.loadtxt(directory / "thermo.txt").tolist()
        force = np.loadtxt(directory / "force.txt")
        end = np.loadtxt(directory / "end.txt")
    keys = ["potential_energy", "kinetic_energy", "temperature", "pressure"]
    thermo = {**dict(zip(keys, sums, strict=False)), "pressure_tensor": sums[4:]}
    return Outcome(log.splitlines()[0], force, thermo, Particles(end[:, :3], end[:, 3:]))
