"""Runs a case in HOOMD-blue, on the CPU and in double precision."""

from typing import Any

import hoomd
import numpy as np
from cases import STEPS, Case, Outcome, Particles


def make_simulation(case: Case, start: Particles, cutoff_scale: float = 1.0) -> Any:
    """`cutoff_scale` scales the cutoffs."""
    snapshot = hoomd.Snapshot()
    snapshot.configuration.box = [*case.length, 0, 0, 0]
    snapshot.particles.N = len(case.types)
    snapshot.particles.types = case.names
    snapshot.particles.typeid[:] = case.types
    snapshot.particles.mass[:] = np.array(case.masses)[case.types]
    snapshot.particles.position[:] = start.position
    snapshot.particles.velocity[:] = start.velocity
    snapshot.wrap()
    sim = hoomd.Simulation(device=hoomd.device.CPU(notice_level=0), seed=1)
    sim.create_state_from_snapshot(snapshot)
    lists = hoomd.md.nlist.Cell(buffer=0.2 * case.pairs[0].sigma)
    mode = "shift" if case.mode == "force_shift" else case.mode  # those cases only melt here
    lj = hoomd.md.pair.LJ(lists, mode=mode, tail_correction=case.tail)
    for (a, b), pair in case.pair_of.items():
        key = (case.names[a], case.names[b])
        lj.params[key] = {"epsilon": pair.epsilon, "sigma": pair.sigma}
        lj.r_cut[key] = pair.r_cut * cutoff_scale
        lj.r_on[key] = pair.r_on
    sim.operations.integrator = hoomd.md.Integrator(dt=case.dt, forces=[lj])
    return sim


def get_particles(case: Case, sim: Any) -> Particles:
    now = sim.state.get_snapshot().particles
    return Particles(now.position + now.image * case.length, now.velocity.copy())


def melt_lattice(case: Case, rng: np.random.Generator) -> Particles:
    """A fluid at the case's temperature with no net momentum, in a box centred on the origin."""
    count = len(case.types)
    extent = np.array(case.length) * (1, 1, case.filled)
    cells = np.ceil(extent * (count / extent.prod()) ** (1 / 3)).astype(int)
    sites = np.indices(tuple(cells)).reshape(3, -1).T
    position = ((rng.permutation(sites)[:count] + 0.5) / cells - 0.5) * extent
    sim = make_simulation(case, Particles(position, np.zeros((count, 3))), cutoff_scale=0.9)
    integrator = sim.operations.integrator
    for dt, steps in ((case.dt / 10, 500), (case.dt, 1500)):  # sites may be too close for case.dt
        drag = 0.02 * min(case.masses) / dt
        integrator.dt = dt
        integrator.methods = [hoomd.md.methods.Langevin(hoomd.filter.All(), case.kT, False, drag)]
        sim.run(steps)
    now = sim.state.get_snapshot().particles
    drift = np.average(now.velocity, axis=0, weights=now.mass)
    return Particles(now.position.copy(), now.velocity - drift)


def run(case: Case, start: Particles) -> Outcome:
    sim = make_simulation(case, start)
    sim.always_compute_pressure = True
    sim.operations.integrator.methods = [hoomd.md.methods.ConstantVolume(hoomd.filter.All())]
    sums = hoomd.md.compute.ThermodynamicQuantities(hoomd.filter.All())
    sim.operations.computes.append(sums)
    sim.run(0)
    force = sim.operations.integrator.forces[0].forces.copy()
    thermo = {
        "potential_energy": sums.potential_energy,
        "kinetic_energy": sums.kinetic_energy,
        "temperature": sums.kinetic_temperature,
        "pressure": sums.pressure,
        "pressure_tensor": list(sums.pressure_tensor),
    }
    sim.run(STEPS)
    return Outcome(f"HOOMD-blue {hoomd.version.version}", force, thermo, get_particles(case, sim))
