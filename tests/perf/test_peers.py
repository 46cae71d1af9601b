"""perf/peers, with no peer installed: logs as they print them, and a script in place of LAMMPS."""

import json
import math
import os
import shlex
import subprocess
import sys
from dataclasses import replace

import compare
import engine_gromacs
import engine_lammps
import pytest
from engine import EngineError, run_trials
from job import Job, Pair, Physics, Thermostat, Trial
from results import Entry, Results, ResultsError
from same_work import check_trial
from table import format_markdown

PAIRS = Pair(0, 0, 1.0, 1.0, 2.5), Pair(0, 1, 1.5, 0.8, 2.0), Pair(1, 1, 0.5, 0.88, 2.2)
MIXTURE = Physics(("A", "B"), PAIRS, True, 0.005, Thermostat(1.0, 0.5))
JOB = Job(MIXTURE, "unused", 32_000, 29.9, 1.0, False, 2, 1.0, 300.0)
SOUND = Trial("default", "1", "double", 1000, 1.0, -6.0, -6.01, 0.99)

LAMMPS_LOG = """LAMMPS (22 Jul 2025 - Update 5)
  4000 atoms
   Step         PotEng          Temp
         0  -6.0129754      1.0012
       100  -6.0051234      0.99512
Loop time of 0.2 on 2 procs for 100 steps with 4000 atoms
   Step         PotEng          Temp
       100  -6.0051234      0.99512
       300  -5.9824939      0.98336208
Loop time of 0.5 on 2 procs for 200 steps with 4000 atoms
Total wall time: 0:00:01
"""

GROMACS_LOG = """GROMACS version:     2026.3-conda_forge
Precision:           mixed
   Energies (kJ/mol)
        LJ (SR)   Coulomb (SR)      Potential    Kinetic En.   Total Energy
   -2.45924e+04    0.00000e+00   -2.45924e+04    6.04280e+03   -1.85496e+04
  Conserved En.    Temperature Pressure (bar)
   -1.85496e+04    1.21130e+02    4.09019e+03

   Energies (kJ/mol)
        LJ (SR)   Coulomb (SR)      Potential    Kinetic En.   Total Energy
   -2.46328e+04    0.00000e+00   -2.46328e+04    5.93531e+03   -1.86975e+04
  Conserved En.    Temperature Pressure (bar)
   -1.89923e+04    1.18976e+02    4.07080e+03

\t<====  A V E R A G E S  ====>
   Energies (kJ/mol)
      Potential    Temperature
   -1.00000e+00    1.00000e+00

Performance:     2032.347        0.012        0.458            8.739
"""


def entry(engine, *trials):
    return Entry("melt", 1_000_000, engine, "2027-01-01T00:00:00Z", ["has a caveat."], list(trials))


def timed(precision, steps_per_s, **more):
    return replace(SOUND, precision=precision, steps=steps_per_s, **more)


def test_lammps_is_timed_after_the_warm_up():
    assert engine_lammps.parse_log(LAMMPS_LOG) == Trial(
        "", "22 Jul 2025 - Update 5", "double", 200, 0.5, -6.0129754, -5.9824939, 0.98336208
    )


def test_gromacs_is_read_in_reduced_units_and_without_its_averages():
    trial = engine_gromacs.parse_log(GROMACS_LOG, 4000, 0.005, 6000)
    # The log's last column is GROMACS's own figure in millions of atom-steps per second.
    assert trial.steps_per_s * 4000 / 1e6 == pytest.approx(8.739, rel=1e-3)
    found = trial.start_energy, trial.end_energy, trial.end_temperature
    assert found == pytest.approx((-6.17279, -6.18293, 0.99319), rel=1e-5)


def test_an_unfinished_log_is_an_error():
    with pytest.raises(EngineError):
        engine_lammps.parse_log(LAMMPS_LOG.partition("Loop time of 0.5")[0])
    with pytest.raises(EngineError):
        engine_gromacs.parse_log(GROMACS_LOG.partition("Performance")[0], 4000, 0.005, 6000)


def test_gromacs_says_that_it_has_one_cutoff():
    gromacs = engine_gromacs.Gromacs([])
    assert {pair.r_cut for pair in gromacs.get_supported_physics(MIXTURE).pairs} == {2.5}
    assert any("one cutoff" in caveat for caveat in gromacs.list_caveats(JOB))


def test_a_job_reaches_a_worker_unchanged():
    assert Job.from_json(JOB.to_json()) == JOB


def test_a_short_trial_is_run_again_and_a_failure_stops_no_other():
    def broken(steps):
        raise EngineError("no device")

    def fast(steps):
        return Trial(steps=steps, seconds=steps / 4000)

    first, second = run_trials(JOB, 100, {"broken": broken, "fast": fast})
    assert (first.setting, first.problem) == ("broken", "no device")
    assert (second.setting, second.steps) == ("fast", 4000)


def test_the_same_work_passes():
    assert check_trial(SOUND, JOB, -6.0001) == SOUND


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"start_energy": -6.002}, "energy per atom at the start"),
        ({"end_energy": -5.8}, "energy per atom at the end"),
        ({"end_temperature": 0.85}, "temperature"),
        ({"end_temperature": math.nan}, "temperature"),
    ],
)
def test_other_work_fails(change, named):
    assert named in check_trial(replace(SOUND, **change), JOB, -6.0).problem


def test_ratios_are_to_the_best_valid_trial_of_the_fastest_peer():
    entries = [
        entry("mdmini", timed("fixed", 4000), timed("double", 3000)),
        entry("gromacs", timed("mixed", 1000), timed("mixed", 1600, setting="the winner")),
        entry("lammps", timed("double", 1000), timed("double", 9000, problem="too cold")),
        entry("hoomd", timed("double", 900)),
        entry("openmm", Trial(problem="no device")),
    ]
    text = format_markdown(Results({"name": "a GPU", "threads": 16}, entries))
    assert "| `fixed` over the fastest peer | **2.50** (!) |" in text
    assert "| `double` over the fastest FP64 peer | **3.00** (!) |" in text
    assert "| OpenMM | FAILED |" in text
    assert all(part in text for part in ("the winner", "too cold", "- GROMACS has a caveat."))


def test_runs_on_one_machine_merge(tmp_path):
    path = tmp_path / "peers.json"
    Results({"host": "a"}, [entry("mdmini", SOUND), entry("lammps", SOUND)]).save(path)
    results = Results.load(path)
    results.set_machine({"host": "a"})
    results.add(entry("lammps", timed("double", 5)))
    assert results.entries == [entry("mdmini", SOUND), entry("lammps", timed("double", 5))]
    with pytest.raises(ResultsError):
        results.set_machine({"host": "b"})


def run_compare(out, *options):
    command = [sys.executable, compare.__file__, "--out", out, "--mdmini", os.environ["MDMINI"]]
    command += ["--device", "cpu", "--threads", "1", "--atoms", "4000", "--workloads", "melt"]
    return subprocess.run([*command, *options], capture_output=True, text=True, check=False)


def test_a_peer_that_does_other_work_fails_the_command(tmp_path):
    out = tmp_path / "peers.json"
    lammps = shlex.join([sys.executable, "-c", f"print({LAMMPS_LOG!r})"])
    options = "--engines", "mdmini", "lammps", "--lammps", lammps, "--mpirun", ""
    done = run_compare(out, "--seconds", "0.01", *options)
    assert done.returncode == 1, done.stderr
    assert "| LAMMPS | FAILED |" in done.stdout
    assert "not the same work" in done.stderr
    ours, _ = json.loads(out.read_text())["entries"]
    assert [(t["precision"], t["problem"]) for t in ours["trials"]] == [
        ("fixed", ""),
        ("double", ""),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--atoms", "30000"], "try 32000"),
        (["--engines", "gromacs", "--gromacs", "absent/gmx"], "--gromacs"),
    ],
)
def test_bad_usage(options, message, tmp_path):
    done = run_compare(tmp_path / "peers.json", *options)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_another_file_is_not_overwritten(tmp_path):
    out = tmp_path / "record.json"
    out.write_text("{}")
    assert run_compare(out, "--engines", "mdmini").returncode == 2
    assert out.read_text() == "{}"
