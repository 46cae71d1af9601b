"""Each directory of dialects/ holds a file, its config and the totals of an all-pairs sum."""

import json

import pytest
from io_support import FILES, ROOT, convert, make_config, make_pair, run

DIALECTS = ROOT / "tests/io/dialects"


def load_config(case):
    """Each line of config.yaml is a key and a JSON value."""
    lines = (line.split(":", 1) for line in (case / "config.yaml").read_text().splitlines())
    config = {key: json.loads(value) for key, value in lines}
    config["system"]["file"] = str(case / config["system"]["file"])
    return config


def assert_energies(thermo, case):
    expected = json.loads((case / "expected.json").read_text())
    for key in ("potential_energy", "kinetic_energy"):
        assert thermo[key] == pytest.approx(expected[key], rel=1e-8, abs=0)


@pytest.mark.parametrize("case", sorted(DIALECTS.iterdir()), ids=lambda case: case.name)
def test_energies(case, tmp_path):
    assert_energies(run(tmp_path, load_config(case))["first"], case)


@pytest.mark.parametrize("suffix", ["data", "xyz", "gsd", "h5md"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("data_units_real", []),
        ("h5md_group_per_species", []),
        ("dump_unwrapped", ["--mass", "1=1", "--mass", "2=2.5"]),
        ("xyz_plain", ["--box", "5.258,5.258,6.572"]),
    ],
)
def test_conversion_keeps_the_energies(name, options, suffix, tmp_path):
    config = load_config(DIALECTS / name)
    result = convert(config["system"]["file"], tmp_path / f"a.{suffix}", *options)
    assert result.returncode == 0, result.stderr
    config["system"] = {"file": f"a.{suffix}"}
    assert_energies(run(tmp_path, config)["first"], DIALECTS / name)


def test_convert_overwrites_only_with_force(tmp_path):
    output = tmp_path / "a.xyz"
    output.write_text("original")
    result = convert(FILES / "hoomd_trajectory.gsd", output)
    assert (result.returncode, output.read_text()) == (2, "original")
    assert convert(FILES / "refuse_bonds.gsd", output, "--force").returncode == 2
    assert output.read_text() == "original"
    assert (
        convert(FILES / "hoomd_trajectory.gsd", output, "--force", "--frame", "0").returncode == 0
    )
    assert "Lattice" in output.read_text()


@pytest.mark.parametrize(
    ("source", "target", "options", "cause"),
    [
        ("lammps_melt.data", "a.pdb", [], "the suffix must be"),
        ("lammps_melt.data", "a.xyz", ["--mass", "Z=1"], "no type 'Z'"),
        ("lammps_melt.data", "a.xyz", ["--mass", "1=0"], "positive number"),
        ("lammps_melt.data", "a.xyz", ["--frame", "1"], "no frame 1"),
        ("ase_element_mass.extxyz", "a.gsd", [], "--mass Ar=MASS"),
        ("refuse_no_box.xyz", "a.gsd", ["--box", "1,2"], "three lengths"),
    ],
)
def test_convert_errors(source, target, options, cause, tmp_path):
    result = convert(FILES / source, tmp_path / target, *options)
    assert result.returncode == 2 and cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_uniform_numbers_column_takes_the_name_in_the_config(tmp_path):
    header = 'Lattice="9 0 0 0 9 0 0 0 9" Properties=numbers:I:1:pos:R:3'
    (tmp_path / "a.xyz").write_text(f"2\n{header}\n18 0 0 0\n18 1.5 0 0\n")
    thermo = run(tmp_path, make_config("a.xyz", [make_pair("Ar", "Ar")]))["first"]
    assert thermo["potential_energy"] == pytest.approx(4 * (1.5**-12 - 1.5**-6), rel=1e-12)
