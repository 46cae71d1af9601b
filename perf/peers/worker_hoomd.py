"""Times a job in HOOMD-blue 4 or later. The settings share one simulation, which is tuned once."""

import sys
import time
from typing import Any

import hoomd
from job import Job, Trial

# The list's buffer, and the steps after a rebuild in which it is not checked.
LISTS = (0.4, 6), (0.6, 10), (0.8, 14)
TUNING_SECONDS = 20


def make_simulation(job: Job) -> Any:
    physics, particles = job.physics, job.load_particles()
    snapshot = hoomd.Snapshot()
    snapshot.configuration.box = [job.side] * 3 + [0] * 3
    snapshot.particles.N = job.atoms
    snapshot.particles.types = list(physics.types)
    snapshot.particles.typeid[:] = particles.type
    snapshot.particles.position[:] = particles.position - job.side / 2
    snapshot.particles.velocity[:] = particles.velocity
    device = hoomd.device.GPU if job.gpu else hoomd.device.CPU
    sim = hoomd.Simulation(device(notice_level=0), seed=1)
    sim.create_state_from_snapshot(snapshot)

    lists = hoomd.md.nlist.Cell(buffer=LISTS[0][0])
    lj = hoomd.md.pair.LJ(lists, mode="shift" if physics.shifted else "none")
    for a, b, epsilon, sigma, r_cut in physics.pairs:
        key = physics.types[a], physics.types[b]
        lj.params[key] = {"epsilon": epsilon, "sigma": sigma}
        lj.r_cut[key] = r_cut
    thermostat = physics.thermostat and hoomd.md.methods.thermostats.MTTK(*physics.thermostat)
    method = hoomd.md.methods.ConstantVolume(hoomd.filter.All(), thermostat=thermostat)
    sim.operations.integrator = hoomd.md.Integrator(physics.dt, forces=[lj], methods=[method])
    return sim


def main(job: Job) -> None:
    sim = make_simulation(job)
    lj = sim.operations.integrator.forces[0]
    sums = hoomd.md.compute.ThermodynamicQuantities(hoomd.filter.All())
    sim.operations.computes.append(sums)
    sim.run(0)
    start_energy = lj.energy / job.atoms

    def is_tuned() -> bool:
        return bool(lj.is_tuning_complete and lj.nlist.is_tuning_complete)

    deadline = time.monotonic() + TUNING_SECONDS
    while job.gpu and not is_tuned() and time.monotonic() < deadline:
        sim.run(500)
    for buffer, delay in LISTS:
        lj.nlist.buffer, lj.nlist.rebuild_check_delay = buffer, delay
        sim.run(100)
        steps = job.get_timed_steps(sim.tps)
        still_tuning = ", still tuning" if job.gpu and not is_tuned() else ""
        sim.run(steps)
        trial = Trial(
            setting=f"buffer {buffer}, delay {delay}{still_tuning}",
            version=hoomd.version.version,
            precision="double" if hoomd.version.floating_point_precision[0] == 64 else "single",
            steps=steps,
            seconds=steps / sim.tps,
            start_energy=start_energy,
            end_energy=lj.energy / job.atoms,
            end_temperature=sums.kinetic_temperature,
        )
        print(trial.to_json(), flush=True)


if __name__ == "__main__":
    main(Job.from_json(sys.argv[1]))
