"""MDAnalysis, h5py, gsd and HOOMD-blue read what mdmini writes."""

import csv
import resource

import gsd.hoomd
import h5py
import hoomd
import MDAnalysis
import numpy as np
import pytest
from io_support import FILES, make_config, make_pair, run, run_process

# A mixture with two masses, in a box with unequal sides and an origin away from zero.
START = FILES / "lammps_mixture_origin.data"
PAIRS = [
    make_pair("1", "1"),
    make_pair("1", "2", 1.5, 0.8, 2.0),
    make_pair("2", "2", 0.5, 0.88, 2.2),
]
SIDES = np.array([5.975206328742887, 5.975206328742886, 7.4690079109286085])
CENTRE = np.array([2.987603164371443, -10.456611075300051, 14.938015821857215]) + SIDES / 2
FIRST_UNWRAPPED = [3.96620264448, -11.4038511808, 14.2148702269]

precisions = pytest.mark.parametrize(
    ("precision", "real"), [("fixed", np.float32), ("double", np.float64)]
)
formats = pytest.mark.parametrize("kind", ["h5md", "gsd"])


def make_mixture_config(kind, precision, steps=25, every=10):
    config = make_config(START, PAIRS, mode="shift", steps=steps, precision=precision)
    fields = ["position", "velocity", "force"]
    config["output"] = {
        "thermo": {"every": every},
        "trajectory": {"every": every, "format": kind, "fields": fields},
    }
    return config


def read_thermo_column(directory, name):
    lines = (directory / "out/thermo.csv").read_text().splitlines()
    return [float(row[name]) for row in csv.DictReader(lines)]


def compute_kinetic_energy(masses, velocities):
    return np.sum(masses[:, None] * velocities.astype(float) ** 2) / 2


def compute_forces(positions, types):
    table = np.array(
        [
            [PAIRS[a + b][key] for a in (0, 1) for b in (0, 1)]
            for key in ("epsilon", "sigma", "r_cut")
        ]
    )
    epsilon, sigma, r_cut = table[:, 2 * types[:, None] + types]
    delta = positions[:, None].astype(float) - positions
    delta -= SIDES * np.round(delta / SIDES)
    r2 = np.sum(delta**2, axis=2) + np.diag(np.full(len(types), np.inf))
    s6 = (sigma**2 / r2) ** 3
    return np.sum(
        (24 * epsilon * (2 * s6**2 - s6) / r2 * (r2 < r_cut**2))[..., None] * delta, axis=1
    )


def read_velocities(file):
    if file.suffix == ".gsd":
        with gsd.hoomd.open(file) as frames:
            return [frame.particles.velocity for frame in frames]
    # While a handle stays open, HDF5 answers each later opening from its cache.
    with MDAnalysis.Universe(file).trajectory as frames:
        return [frame.velocities.copy() for frame in frames]


@precisions
def test_mdanalysis_opens_h5md(precision, real, tmp_path):
    run(tmp_path, make_mixture_config("h5md", precision))
    with h5py.File(tmp_path / "out/trajectory.h5md") as file:
        particles = file["particles/trajectory"]
        assert list(file["h5md"].attrs["version"]) == [1, 1]
        for name, key in [
            ("h5md/author", "name"),
            ("h5md/creator", "name"),
            ("h5md/creator", "version"),
            ("particles/trajectory/box", "boundary"),
        ]:
            assert file[name].attrs.get_id(key).dtype.kind == "S"  # fixed length
        assert particles["position/value"].dtype == real
        assert h5py.check_enum_dtype(particles["species"].dtype) == {"1": 0, "2": 1}
        types, masses = particles["species"][:], particles["mass"][:]
        image = particles["image/value"][0, 0]
    assert list(np.bincount(types)) == [256, 64]

    trajectory = MDAnalysis.Universe(str(tmp_path / "out/trajectory.h5md")).trajectory
    np.testing.assert_allclose(trajectory[0].positions[0] + image * SIDES, FIRST_UNWRAPPED, 1e-6)
    kinetic = read_thermo_column(tmp_path, "kinetic_energy")
    for frame, step, energy in zip(trajectory, [0, 10, 20, 25], kinetic, strict=True):
        assert frame.data["step"] == step
        assert frame.time == pytest.approx(0.002 * step)
        np.testing.assert_allclose(frame.dimensions, [*SIDES, 90, 90, 90], 1e-6)
        assert compute_kinetic_energy(masses, frame.velocities) == pytest.approx(energy, rel=1e-6)
        # Positions near 20 have a float32 step of 2e-6, and a pair's stiffness reaches 3,000.
        expected = compute_forces(frame.positions, types)
        np.testing.assert_allclose(frame.forces, expected, rtol=0, atol=0.02)


@precisions
def test_gsd_opens_gsd(precision, real, tmp_path):
    run(tmp_path, make_mixture_config("gsd", precision))
    with gsd.hoomd.open(tmp_path / "out/trajectory.gsd") as file:
        frames = list(file)
        assert file.file.schema_version == ((2, 0) if real == np.float64 else (1, 4))
    first = frames[0].particles
    unwrapped = first.position[0] + first.image[0] * SIDES + CENTRE
    np.testing.assert_allclose(unwrapped, FIRST_UNWRAPPED, 1e-6)
    kinetic = read_thermo_column(tmp_path, "kinetic_energy")
    for frame, step, energy in zip(frames, [0, 10, 20, 25], kinetic, strict=True):
        particles, box = frame.particles, frame.configuration.box
        assert frame.configuration.step == step
        assert particles.types == ["1", "2"]
        assert particles.position.dtype == real
        np.testing.assert_allclose(box, [*SIDES, 0, 0, 0], 1e-7)
        assert np.all((particles.position >= -box[:3] / 2) & (particles.position < box[:3] / 2))
        assert compute_kinetic_energy(particles.mass, particles.velocity) == pytest.approx(
            energy, rel=1e-6
        )
        expected = compute_forces(particles.position, particles.typeid)
        np.testing.assert_allclose(frame.log["particles/force"], expected, rtol=0, atol=0.02)


@pytest.mark.parametrize(("precision", "tolerance"), [("fixed", 1e-5), ("double", 1e-10)])
def test_hoomd_continues_from_gsd(precision, tolerance, tmp_path):
    thermo = run(tmp_path, make_mixture_config("gsd", precision))
    simulation = hoomd.Simulation(hoomd.device.CPU(), seed=1)
    simulation.create_state_from_gsd(str(tmp_path / "out/trajectory.gsd"), frame=2)
    lj = hoomd.md.pair.LJ(hoomd.md.nlist.Cell(buffer=0.3), mode="shift")
    for entry in PAIRS:
        lj.params[tuple(entry["types"])] = {key: entry[key] for key in ("epsilon", "sigma")}
        lj.r_cut[tuple(entry["types"])] = entry["r_cut"]
    nve = hoomd.md.methods.ConstantVolume(hoomd.filter.All())
    simulation.operations.integrator = hoomd.md.Integrator(0.002, methods=[nve], forces=[lj])
    simulation.run(5)
    assert simulation.timestep == 25
    assert lj.energy == pytest.approx(thermo["last"]["potential_energy"], rel=tolerance)


@formats
def test_each_frame_has_its_box_after_a_barostat_is_added(kind, tmp_path):
    config = make_mixture_config(kind, "fixed", steps=20)
    run(tmp_path, config)
    thermostat = {"kind": "bussi", "kT": 1.0, "tau": 0.1}
    barostat = {"pressure": 0.0, "tau": 0.1, "every": 1}
    config["protocol"] = [
        {"name": "nve", "steps": config["integrate"].pop("steps")},
        {"name": "npt", "steps": 30, "thermostat": thermostat, "barostat": barostat},
    ]
    last = run(tmp_path, config, "--resume")["last"]
    file = tmp_path / f"out/trajectory.{kind}"
    if kind == "gsd":
        with gsd.hoomd.open(file) as frames:
            sides = [frame.configuration.box[:3] for frame in frames]
    else:
        with MDAnalysis.Universe(file).trajectory as frames:
            sides = [frame.dimensions[:3].copy() for frame in frames]
    scales = np.cbrt(np.array(read_thermo_column(tmp_path, "volume")) / np.prod(SIDES))
    assert abs(scales[-1] - 1) > 1e-3
    np.testing.assert_allclose(sides, np.outer(scales, SIDES), 1e-6)
    (tmp_path / "next").mkdir()
    for start in (file, tmp_path / "out/checkpoint.h5"):
        first = run(tmp_path / "next", make_config(start, PAIRS, mode="shift"), "--force")["first"]
        for key in ("volume", "potential_energy"):
            assert first[key] == pytest.approx(last[key], rel=1e-5)


def test_gsd_appends_to_gsd(tmp_path):
    run(tmp_path, make_mixture_config("gsd", "fixed"))
    with gsd.hoomd.open(tmp_path / "out/trajectory.gsd", "r+") as file:
        file.append(file[1])
    with gsd.hoomd.open(tmp_path / "out/trajectory.gsd") as file:
        assert [frame.configuration.step for frame in file] == [0, 10, 20, 25, 10]


@formats
def test_frames_open_after_a_full_disk_and_after_resuming(kind, tmp_path):
    config = make_mixture_config(kind, "fixed", steps=150, every=1)
    config["output"]["checkpoint"] = {"every": 50}
    file = tmp_path / f"out/trajectory.{kind}"
    run(tmp_path, config)
    unbroken = read_velocities(file)
    limit = file.stat().st_size * 9 // 10

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    result = run_process(tmp_path, config, "--force", preexec_fn=fill_disk)
    assert result.returncode == 3
    assert "File too large" in result.stderr and "HDF5" not in result.stderr
    kept = read_velocities(file)
    assert 130 <= len(kept) < 151
    np.testing.assert_array_equal(kept, unbroken[: len(kept)])
    run(tmp_path, config, "--resume")
    np.testing.assert_array_equal(read_velocities(file), unbroken)


def test_equal_runs_write_equal_files_without_timestamps(tmp_path):
    config = make_mixture_config("h5md", "fixed")
    config["output"]["checkpoint"] = {"every": 25}
    written = []
    for _ in range(2):
        run(tmp_path, config, "--force")
        files = [tmp_path / "out" / name for name in ("trajectory.h5md", "checkpoint.h5")]
        written.append([file.read_bytes() for file in files])
    assert written[0] == written[1]
    for path in files:
        with h5py.File(path) as file:
            names = ["/"]
            file.visit(names.append)
            assert {h5py.h5g.get_objinfo(file.id, name.encode()).mtime for name in names} == {0}


@pytest.mark.parametrize("name", ["checkpoint.h5", "trajectory.h5md", "trajectory.gsd"])
def test_mdmini_starts_from_its_own_files(name, tmp_path):
    config = make_mixture_config("gsd" if name.endswith("gsd") else "h5md", "double")
    config["output"]["checkpoint"] = {"every": 25}
    last = run(tmp_path, config)["last"]
    (tmp_path / "next").mkdir()
    first = run(tmp_path / "next", make_config(tmp_path / "out" / name, PAIRS, mode="shift"))[
        "first"
    ]
    for key in ("potential_energy", "kinetic_energy", "pressure"):
        assert first[key] == pytest.approx(last[key], rel=1e-12)
