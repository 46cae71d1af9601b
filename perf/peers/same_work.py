"""Checks that a trial simulated the system that mdmini did."""

import math
from dataclasses import replace

from job import Job, Trial

# The same positions must give the same energy, but for single precision and the digits printed.
START_TOLERANCE = 1e-4
# By the end the trajectories have diverged, so the state is the same only within its fluctuations.
# Temperature and energy per atom each fluctuate by at most about 1.3 kT / sqrt(N); this allows
# five standard deviations of the difference of two samples.
FLUCTUATION = 9.0
# In kT: what is left of the melting, and what the integrators' differences add.
BIAS = 0.03
# Missed pairs cool a run with no thermostat. GROMACS loses about 0.003 per atom and unit time.
DRIFT_PER_TIME = 0.005


def check_trial(trial: Trial, job: Job, start_energy: float) -> Trial:
    """The trial, with a problem if it deviates from mdmini's `start_energy` or the temperature."""
    if trial.problem:
        return trial
    spread = job.temperature * (BIAS + FLUCTUATION / math.sqrt(job.atoms))
    if not job.physics.thermostat:
        spread += DRIFT_PER_TIME * (job.warmup_steps + trial.steps) * job.physics.dt
    exact = START_TOLERANCE * abs(start_energy)
    comparisons = (
        ("the energy per atom at the start", trial.start_energy, start_energy, exact),
        ("the energy per atom at the end", trial.end_energy, start_energy, spread),
        ("the temperature at the end", trial.end_temperature, job.temperature, spread),
    )
    differences = [
        f"{what} is {value:.6g}, not {expected:.6g} ± {tolerance:.2g}"
        for what, value, expected, tolerance in comparisons
        if not abs(value - expected) <= tolerance  # so that NaN fails
    ]
    if not differences:
        return trial
    return replace(trial, problem="not the same work: " + "; ".join(differences))
