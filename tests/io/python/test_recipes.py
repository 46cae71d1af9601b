"""Runs the code blocks of docs/recipes.md, and compares the results with mdmini's own."""

import json
import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import gsd.hoomd
import h5py
import numpy as np
import pytest
from io_support import ROOT

SECTIONS = (ROOT / "docs/recipes.md").read_text().split("\n## ")
MASSES = np.array([1.0, 2.5])  # added to the documented run, so that a lost mass shows
EPSILON = np.array([[1.0, 1.5], [1.5, 0.5]])
SIGMA = np.array([[1.0, 0.8], [0.8, 0.88]])


def get_blocks(heading):
    (section,) = [section for section in SECTIONS if section.startswith(heading)]
    return dict(re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL))


def run_shell(script):
    script = script.replace("mdmini ", '"$MDMINI" ')
    subprocess.run(["sh", "-ec", script], check=True, capture_output=True, timeout=60)


def run_recipe(heading):
    """Returns the variables of the Python block."""
    blocks, variables = get_blocks(heading), {}
    run_shell(blocks.get("sh", ""))
    exec(blocks.get("python", ""), variables)
    return variables


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Makes the documented run, and changes to its results directory."""
    monkeypatch.setenv("MDMINI", os.path.abspath(os.environ["MDMINI"]))
    monkeypatch.chdir(tmp_path)
    options = " --set 'system.masses={A: 1, B: 2.5}' --set compute.threads=1"
    run_shell(get_blocks("# Recipes")["sh"].rstrip() + options)
    monkeypatch.chdir("results")
    with h5py.File("trajectory.h5md") as file:
        group = file["particles/trajectory"]
        edges, wrapped = group["box/edges/value"][0], group["position/value"][:]
        assert group["image/value"][-1].any()
        return SimpleNamespace(
            edges=edges,
            wrapped=wrapped,
            unwrapped=wrapped + group["image/value"][:] * edges,
            center=group["box"].attrs["origin"] + edges / 2,
            types=group["species"][:],
            thermo=json.loads((tmp_path / "results/record.json").read_text())["thermo"]["last"],
        )


def compute_distances(positions, edges):
    i, j = np.triu_indices(len(positions), 1)
    delta = positions[i] - positions[j]
    return i, j, np.linalg.norm(delta - edges * np.round(delta / edges), axis=1)


def assert_state(expected, energies, types, masses, unwrapped):
    totals = [expected.thermo[key] for key in ("potential_energy", "kinetic_energy")]
    np.testing.assert_allclose(energies, totals, rtol=1e-10)
    np.testing.assert_array_equal(types, expected.types)
    np.testing.assert_array_equal(masses, MASSES[expected.types])
    np.testing.assert_allclose(unwrapped, expected.unwrapped[-1], rtol=0, atol=1e-12)


def test_msd(expected):
    result = run_recipe("Unwrapped")
    # No particle moves half a box in 200 steps, so the minimum image needs no image flags.
    delta = expected.wrapped[2] - expected.wrapped[0]
    delta -= expected.edges * np.round(delta / expected.edges)
    assert result["msd"][2] == pytest.approx(np.sum(delta**2, axis=1).mean(), rel=1e-5)
    np.testing.assert_allclose(result["lag_time"], [0, 0.5, 1])


def test_rdf(expected):
    result = run_recipe("g(r)")
    bins = np.linspace(0, 2.5, 51)
    distances = [compute_distances(frame, expected.edges)[2] for frame in expected.wrapped]
    ideal = len(expected.types) ** 2 / 2 / expected.edges.prod() * 4 / 3 * np.pi * np.diff(bins**3)
    reference = np.histogram(distances, bins)[0] / len(distances) / ideal
    # freud uses float32, which can move a pair to the next bin: 0.003 of g at r = 0.8.
    np.testing.assert_allclose(result["g"], reference, rtol=0, atol=0.01)


@pytest.mark.skipif(not shutil.which("lmp"), reason="LAMMPS (lmp) is not on PATH")
def test_lammps(expected):
    run_recipe("Continue in LAMMPS")
    script = get_blocks("Continue in LAMMPS")["lammps"] + (
        "thermo_style custom pe ke\nthermo_modify norm no\nrun 0\n"
        'print "$(pe:%.17g) $(ke:%.17g)" file energies\n'
        "write_dump all custom atoms type mass xu yu zu modify sort id format float %.17g\n"
    )
    subprocess.run(["lmp"], input=script, text=True, check=True, timeout=60)
    rows = np.loadtxt("atoms", skiprows=9)
    assert_state(expected, np.loadtxt("energies"), rows[:, 0] - 1, rows[:, 1], rows[:, 2:])


def test_hoomd(expected):
    result = run_recipe("Continue in HOOMD-blue")
    snapshot = result["simulation"].state.get_snapshot()
    particles = snapshot.particles
    assert particles.types == ["A", "B"]
    energies = [result["lj"].energy, np.sum(particles.mass[:, None] * particles.velocity**2) / 2]
    unwrapped = particles.position + particles.image * expected.edges + expected.center
    assert_state(expected, energies, particles.typeid, particles.mass, unwrapped)


def test_float32_for_older_hoomd(expected):
    run_shell(get_blocks("Continue in HOOMD-blue")["sh"].rstrip() + " --float32")
    with gsd.hoomd.open("state.gsd") as trajectory:
        assert trajectory.file.schema_version == (1, 4)
        assert trajectory.file.read_chunk(0, "particles/position").dtype == np.float32
        particles = trajectory[0].particles
    unwrapped = particles.position + particles.image * expected.edges + expected.center
    np.testing.assert_allclose(unwrapped, expected.unwrapped[-1], rtol=0, atol=1e-6)


def test_ase(expected):
    result = run_recipe("Open in ASE")
    atoms, types = result["atoms"], result["atoms"].numbers - 1
    assert list(result["type_names"]) == ["AB"[index] for index in expected.types]
    # ASE's Lennard-Jones calculator has one sigma, so the sum over its positions is done here.
    i, j, r = compute_distances(atoms.positions, atoms.cell.lengths())
    x = np.minimum(r / SIGMA[types[i], types[j]], 2.5)
    energy = np.sum(4 * EPSILON[types[i], types[j]] * (x**-12 - x**-6 - 2.5**-12 + 2.5**-6))
    energies = [energy, atoms.get_kinetic_energy()]
    assert_state(expected, energies, types, atoms.get_masses(), result["unwrapped"])
