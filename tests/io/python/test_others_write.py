"""H5MD, GSD and field files as h5py and gsd users make them."""

import gsd.hoomd
import h5py
import numpy as np
import pytest
from io_support import make_config, make_pair, run, run_process, run_refused

POSITIONS = np.array([[1.0, 1, 1], [2.5, 1, 1], [6, 6, 6]])
PAIR_ENERGY = 4 * (1.5**-12 - 1.5**-6)


def write_h5md(directory, change):
    """Two frames, at steps 100 and 110; the last holds POSITIONS."""
    with h5py.File(directory / "start.h5md", "w", libver=("earliest", "v110")) as file:
        group = file.create_group("particles/atoms")
        group["position/value"] = [POSITIONS * 1.1, POSITIONS]
        group["position/step"] = [100, 110]
        group["box/edges"] = [10, 11, 12]
        group["box"].attrs.update(dimension=3, boundary=[b"periodic"] * 3)
        change(group)
    return make_config(directory / "start.h5md", [make_pair("A", "A")])


def set_dataset(name, value=None, **options):
    def change(group):
        group.pop(name, None)
        if value is not None or options:
            group.create_dataset(name, data=value, **options)

    return change


def test_h5md_with_ids_intervals_and_compression(tmp_path):
    def change(group):
        set_dataset("position/step", 10)(group)
        group["position/step"].attrs["offset"] = 100
        velocities = np.zeros((3, 3, 3), ">f4")
        velocities[2, 0, 0] = 2
        group.create_dataset("velocity/value", data=velocities, compression="gzip")
        group["velocity/step"] = [100, 105, 110]
        group["id"] = [30, 10, 20]
        group["mass"] = [3.0, 3.0, 5.0]
        names = h5py.enum_dtype({"Kr": 36, "Ar": 18}, basetype=">i2")
        group.create_dataset("species/value", data=[[18, 18, 36]], dtype=names)
        group["species/step"] = [0]

    config = write_h5md(tmp_path, change)
    config["pair"]["params"] = [make_pair("Ar", "Ar"), make_pair("Ar", "Kr"), make_pair("Kr", "Kr")]
    config["output"]["trajectory"] = {"every": 1}
    thermo = run(tmp_path, config)["first"]
    assert thermo["potential_energy"] == pytest.approx(PAIR_ENERGY, rel=1e-12)
    assert thermo["kinetic_energy"] == pytest.approx(6, rel=1e-12)
    with h5py.File(tmp_path / "out/trajectory.h5md") as file:
        particles = file["particles/trajectory"]
        np.testing.assert_allclose(particles["position/value"][0], POSITIONS[[1, 2, 0]])
        assert list(particles["mass"]) == [3, 5, 3]


def test_h5md_placeholder_rows_and_unused_elements(tmp_path):
    def change(group):
        set_dataset("position", [*POSITIONS[:2], [-10] * 3, [-10] * 3])(group)
        set_dataset("id", [1, 0, -10, -10], fillvalue=-10)(group)
        set_dataset("/connectivity/atoms/value", np.full((1, 2, 2), -10), fillvalue=-10)(group)
        for name, value in {"mass": [2, 2], "charge": [0, 0], "energy": [1, 1]}.items():
            group[name] = [*value, -10, -10]
        group["momenta"] = np.full((4, 3), 4.0)

    config = write_h5md(tmp_path, change)
    thermo = run(tmp_path, config)["first"]
    assert thermo["potential_energy"] == pytest.approx(PAIR_ENERGY, rel=1e-12)
    assert thermo["kinetic_energy"] == pytest.approx(6 * 4**2 / (2 * 2), rel=1e-12)
    notes = run_process(tmp_path, config, "--force").stderr
    assert "not particles: 2 of 4" in notes and "not used: 'energy'" in notes


def add_unaligned_velocity(group):
    group["velocity/value"] = np.ones((2, 3, 3))
    group["velocity/step"] = [100, 120]


def set_different_units(group):
    group["position/value"].attrs["unit"] = "nm"
    group["box/edges"].attrs["unit"] = "Angstrom"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (set_dataset("box"), "no box"),
        (lambda group: group["box"].attrs.update(dimension=2), "2D"),
        (lambda group: group["box"].attrs.update(boundary=["periodic", "none"]), "not periodic"),
        (set_dataset("/connectivity/bonds", [[0, 1]]), "bonds"),
        (set_dataset("/particles/more/position", POSITIONS), "no box in '/particles/more'"),
        (set_dataset("charge", [0, 1, -1]), "particle 1 has charge 1"),
        (set_dataset("mass", [1, 1, 2]), "masses differ"),
        (set_dataset("mass", [1, 1]), "shape (2) where (3)"),
        (set_dataset("id", [4, 5, 4]), "id 4 appears twice"),
        (set_dataset("species", [b"Ar"] * 3), "real numbers"),
        (set_dataset("image", np.full((3, 3), 0.5)), "whole number"),
        (set_dataset("position", POSITIONS * [1, np.nan, 1]), "not finite"),
        (set_dataset("position", shape=(10**9, 3), dtype="f8"), "does not hold"),
        (
            set_dataset("position", shape=(10**5, 3), dtype="f8", compression="gzip"),
            "does not hold",
        ),
        (set_dataset("position/step", [100]), "truncated"),
        (add_unaligned_velocity, "velocity has no sample at step 110"),
        (set_different_units, "'Angstrom' but the positions are in 'nm'"),
        (lambda group: group.create_group("/h5md").attrs.update(version=[2, 0]), "newer"),
    ],
)
def test_h5md_refusals(change, cause, tmp_path):
    assert cause in run_refused(tmp_path, write_h5md(tmp_path, change))


def write_gsd(directory, *changes):
    """A frame for each dictionary of particle properties."""
    with gsd.hoomd.open(directory / "start.gsd", "w") as file:
        for change in changes:
            frame = gsd.hoomd.Frame()
            frame.configuration.box = [20, 20, 20, 0, 0, 0]
            for name, value in {"N": 3, "position": POSITIONS, **change}.items():
                setattr(frame.particles, name, value)
            file.append(frame)
    return make_config(directory / "start.gsd", [make_pair("Ar", "Ar")])


def test_gsd_frame_with_fewer_particles_takes_nothing_from_frame_0(tmp_path):
    config = write_gsd(tmp_path, {"velocity": np.ones((3, 3))}, {"N": 2, "position": POSITIONS[:2]})
    thermo = run(tmp_path, config)["first"]
    assert thermo["potential_energy"] == pytest.approx(PAIR_ENERGY, rel=1e-12)
    assert thermo["kinetic_energy"] == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mass": [1, 1, 2]}, "masses differ"),
        ({"charge": [0, 0, 1]}, "particle 2 has charge"),
        ({"body": [0, 0, -1]}, "rigid body"),
        ({"typeid": [0, 1, 0]}, "particle 1 has typeid 1"),
        ({"N": 10**9, "position": None}, "no particles/position"),
        ({"types": [f"t{i}" for i in range(257)]}, "257 types"),
    ],
)
def test_gsd_refusals(change, cause, tmp_path):
    assert cause in run_refused(tmp_path, write_gsd(tmp_path, change))


def test_gsd_masses_that_differ_are_replaced_by_the_config(tmp_path):
    config = write_gsd(tmp_path, {"mass": [1, 2, 3], "velocity": np.ones((3, 3))})
    config["system"]["masses"] = {"Ar": 4}
    assert run(tmp_path, config)["first"]["kinetic_energy"] == pytest.approx(18, rel=1e-12)


def write_field(directory, **datasets):
    config = write_h5md(directory, set_dataset("position", [[3.0, 4.4, 6.0]]))
    with h5py.File(directory / "field.h5", "w") as file:
        for name, options in datasets.items():
            file.create_dataset(name, **options)
    return {**config, "field": {"file": "field.h5"}}


@pytest.mark.parametrize(
    ("name", "options"),
    [("energy", {"dtype": "f8"}), ("U", {"dtype": ">i4", "compression": "gzip"})],
)
def test_field_axes_are_numpys(name, options, tmp_path):
    # Interpolation is exact for a linear function, and the particle is at node (3, 8, 15).
    i, j, k = np.indices((10, 20, 30))
    grid = {name: {"data": i + 100 * j + 10000 * k, **options}}
    config = write_field(tmp_path, x={"data": np.arange(10)}, **grid)
    assert run(tmp_path, config)["first"]["potential_energy"] == pytest.approx(150803, rel=1e-12)


CUBE = {"data": np.zeros((4, 4, 4))}


@pytest.mark.parametrize(
    ("datasets", "cause"),
    [
        ({"a": CUBE, "b": CUBE}, "2 3D datasets"),
        ({"energy": {"data": np.zeros((4, 4))}}, "2 axes"),
        ({"energy": {"data": np.zeros((4, 0, 4))}}, "empty"),
        ({"energy": {"data": np.zeros((4, 4, 4), complex)}}, "real numbers"),
        ({"energy": {"data": np.pad([[[np.inf]]], [(1, 2), (2, 1), (3, 0)])}}, "[1, 2, 3] is inf"),
        ({"energy": {"shape": (2000,) * 3, "dtype": "f4", "chunks": True}}, "over the limit"),
        ({"energy": {"shape": (1000,) * 3, "dtype": "f4", "compression": 1}}, "does not hold"),
        ({"energy": {**CUBE, "compression": "lzf"}}, "lzf"),
    ],
)
def test_field_refusals(datasets, cause, tmp_path):
    message = run_refused(tmp_path, write_field(tmp_path, **datasets))
    assert "field.h5" in message and cause in message
