"""Every row of files/expected.csv, through `mdmini run`."""

import csv

import h5py
import numpy as np
import pytest
from io_support import FILES, make_config, make_pair, run, run_refused

ROWS = list(csv.DictReader((FILES / "expected.csv").read_text().splitlines()))


def parametrize_rows(expect):
    chosen = [row for row in ROWS if row["expect"] == expect]
    return pytest.mark.parametrize("row", chosen, ids=lambda row: row["file"] + row["frame"])


@parametrize_rows("read")
def test_values(row, tmp_path):
    entries = [entry.split() for entry in row["pairs"].split(";")]
    pairs = [make_pair(a, b, *map(float, numbers)) for a, b, *numbers in entries]
    config = make_config(FILES / row["file"], pairs, int(row["frame"]), row["mode"])
    config["output"]["trajectory"] = {"every": 1}
    if row["file"] == "ase_element_mass.extxyz":
        assert "system.masses" in run_refused(tmp_path, config)
        config["system"]["masses"] = {"Ar": float(row["masses"])}

    thermo = run(tmp_path, config)["first"]
    for key in ("potential_energy", "kinetic_energy", "pressure"):
        assert thermo[key] == pytest.approx(float(row[key]), rel=1e-8, abs=0)
    with h5py.File(tmp_path / "out/trajectory.h5md") as file:
        position, image, edges = (
            file[f"particles/trajectory/{name}/value"][0]
            for name in ("position", "image", "box/edges")
        )
    assert len(position) == int(row["N"])
    expected = np.array(row["first_unwrapped"].split(), float)
    np.testing.assert_allclose(position[0] + image[0] * edges, expected, rtol=0, atol=1e-8)


@parametrize_rows("refuse")
def test_refusals(row, tmp_path):
    config = make_config(FILES / row["file"], [make_pair("1", "1")])
    assert row["cause"] in run_refused(tmp_path, config).replace(row["file"], "")
