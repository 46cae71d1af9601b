"""The engines that are Python libraries. A worker script runs each under its own interpreter."""

import json
from collections.abc import Iterator
from pathlib import Path

from engine import Engine, find_all, run_command
from job import Job, Trial


def run_worker(python: list[str], script: str, job: Job) -> Iterator[Trial]:
    """A worker takes the job as its argument, and prints each trial as a line of JSON."""
    command = [*python, str(Path(__file__).with_name(script)), job.to_json()]
    log = run_command(command, job.directory)
    return (Trial(**json.loads(line)) for line in find_all(r'^\{"setting".*', log))


class Hoomd(Engine):
    def list_caveats(self, job: Job) -> list[str]:
        return [
            "may miss pairs, as it does not check its lists for some steps after a rebuild.",
            "runs as PTX if built for an older GPU, which may cost it."
            if job.gpu
            else "uses one core: it has no threads, and conda-forge's build has no MPI.",
        ]

    def time_settings(self, job: Job) -> Iterator[Trial]:
        return run_worker(self.command, "worker_hoomd.py", job)


class Openmm(Engine):
    def list_caveats(self, job: Job) -> list[str]:
        caveats = ["is not tried in double precision."]
        if len(job.physics.pairs) > 1:
            caveats.append("needs a CustomNonbondedForce for the mixture, not its built-in force.")
        return caveats

    def time_settings(self, job: Job) -> Iterator[Trial]:
        return run_worker(self.command, "worker_openmm.py", job)
