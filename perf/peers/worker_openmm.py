"""Times a job in OpenMM."""

import sys
import time
from typing import Any

import numpy as np
import openmm
from argon import ENERGY, KELVIN, LENGTH, MASS, TIME
from job import Job, Physics, Trial


def make_built_in_force(job: Job) -> Any:
    force = openmm.NonbondedForce()
    force.setUseDispersionCorrection(False)
    pair = job.physics.pairs[0]
    for _ in range(job.atoms):
        force.addParticle(0, pair.sigma * LENGTH, pair.epsilon * ENERGY)
    return force


def make_custom_force(job: Job) -> Any:
    """The built-in force has one cutoff, no shift, and a fixed rule for unlike pairs."""
    n = len(job.physics.types)
    tables = {name: np.zeros((n, n)) for name in ("c12", "c6", "cut", "shift")}
    for a, b, epsilon, sigma, r_cut in job.physics.pairs:
        c12, c6 = (4 * epsilon * ENERGY * (sigma * LENGTH) ** power for power in (12, 6))
        cut = r_cut * LENGTH
        shift = c12 / cut**12 - c6 / cut**6 if job.physics.shifted else 0
        for table, value in zip(tables.values(), (c12, c6, cut, shift), strict=True):
            table[a, b] = table[b, a] = value
    force = openmm.CustomNonbondedForce(
        "step(cut(t1, t2) - r) * (c12(t1, t2) / r^12 - c6(t1, t2) / r^6 - shift(t1, t2))"
    )
    for name, table in tables.items():
        force.addTabulatedFunction(name, openmm.Discrete2DFunction(n, n, table.ravel().tolist()))
    force.addPerParticleParameter("t")
    for kind in job.load_particles().type.tolist():
        force.addParticle([kind])
    return force


def make_system(job: Job) -> Any:
    plain = len(job.physics.pairs) == 1 and not job.physics.shifted
    force = make_built_in_force(job) if plain else make_custom_force(job)
    force.setNonbondedMethod(force.CutoffPeriodic)
    force.setCutoffDistance(job.physics.r_cut * LENGTH)
    system = openmm.System()
    system.setDefaultPeriodicBoxVectors(*(np.eye(3) * job.side * LENGTH))
    for _ in range(job.atoms):
        system.addParticle(MASS)
    system.addForce(force)
    return system


def make_integrator(physics: Physics) -> Any:
    dt = physics.dt * TIME
    if not physics.thermostat:
        return openmm.VerletIntegrator(dt)
    kT, tau = physics.thermostat
    # A chain of one, with one substep: the plain Nosé-Hoover thermostat of the other engines.
    return openmm.NoseHooverIntegrator(kT * KELVIN, 1 / (tau * TIME), dt, 1, 1, 1)


def run(job: Job, system: Any, precision: str) -> Trial:
    integrator = make_integrator(job.physics)
    platform = openmm.Platform.getPlatformByName("CUDA" if job.gpu else "CPU")
    options = {"Precision": precision} if job.gpu else {"Threads": str(job.threads)}
    context = openmm.Context(system, integrator, platform, options)
    _, position, velocity = job.load_particles()
    context.setPositions(position * LENGTH)
    context.setVelocities(velocity * LENGTH / TIME)

    def read_energies() -> tuple[float, float]:
        """Potential and kinetic, per atom."""
        state = context.getState(getEnergy=True)
        unit = openmm.unit.kilojoule_per_mole * ENERGY * job.atoms
        return state.getPotentialEnergy() / unit, state.getKineticEnergy() / unit

    def time_steps(steps: int) -> float:
        start = time.perf_counter()
        integrator.step(steps)
        read_energies()  # waits for the device
        return time.perf_counter() - start

    start_energy, _ = read_energies()
    time_steps(1)  # compiles the integrator's kernels
    steps = job.get_timed_steps(job.warmup_steps / time_steps(job.warmup_steps))
    seconds = time_steps(steps)
    potential, kinetic = read_energies()
    return Trial(
        setting=f"{platform.getName()} platform, {precision}",
        version=openmm.__version__,
        precision=precision,
        steps=steps,
        seconds=seconds,
        start_energy=start_energy,
        end_energy=potential,
        end_temperature=2 / 3 * kinetic,
    )


def main(job: Job) -> None:
    system = make_system(job)
    for precision in ("single", "mixed") if job.gpu else ("mixed",):
        print(run(job, system, precision).to_json(), flush=True)


if __name__ == "__main__":
    main(Job.from_json(sys.argv[1]))
