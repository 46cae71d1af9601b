"""Runs the executable that MDMINI names."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
FILES = ROOT / "tests/io/files"


def make_pair(a, b, epsilon=1.0, sigma=1.0, r_cut=2.5):
    return {"types": [a, b], "epsilon": epsilon, "sigma": sigma, "r_cut": r_cut}


def make_config(file, pairs, frame=-1, mode="none", steps=0, precision="double"):
    return {
        "system": {"file": str(file), "frame": frame},
        "pair": {"mode": mode, "params": pairs},
        "integrate": {"dt": 0.002, "steps": steps},
        "compute": {"precision": precision, "threads": 1},
        "output": {},
    }


def run_process(directory, config, *options, **process_options):
    """Results go to directory/out. JSON is YAML."""
    (directory / "config.yaml").write_text(json.dumps(config))
    command = [os.environ["MDMINI"], "run", directory / "config.yaml", "--device", "cpu"]
    command += ["--out", directory / "out", *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **process_options)


def run(directory, config, *options):
    """Returns the record's thermo."""
    result = run_process(directory, config, *options)
    assert result.returncode == 0, result.stderr
    return json.loads((directory / "out/record.json").read_text())["thermo"]


def convert(*arguments):
    command = [os.environ["MDMINI"], "convert", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def run_refused(directory, config):
    result = run_process(directory, config)
    assert result.returncode == 2, result.stderr
    return result.stderr
