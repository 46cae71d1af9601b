"""What the engines have in common: how they are started, and how long their trials are."""

import os
import re
import shlex
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from job import Job, Physics, Trial
from numpy.typing import NDArray

TIMEOUT_S = 600


class EngineError(Exception):
    """A program failed, or its output lacks what a finished run prints."""


@dataclass
class Engine(ABC):
    command: list[str]

    def get_supported_physics(self, physics: Physics) -> Physics:
        """The closest thing to `physics` that this engine can run."""
        return physics

    @abstractmethod
    def list_caveats(self, job: Job) -> list[str]:
        """Notes that qualify the rate. `job` has the requested physics."""

    @abstractmethod
    def time_settings(self, job: Job) -> Iterator[Trial]:
        """One trial for each setting."""


def run_command(
    command: Sequence[str], directory: str, env: Mapping[str, str] | None = None, done: str = ""
) -> str:
    """Returns what the command printed. Having printed `done`, it may exit with any code."""
    try:
        process = subprocess.run(
            command,
            cwd=directory,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise EngineError(str(error)) from error
    if process.returncode and not (done and done in process.stdout):
        tail = process.stdout[-800:].strip()
        raise EngineError(f"{shlex.join(command)} exited with {process.returncode}: {tail}")
    return process.stdout


def find_all(pattern: str, log: str, at_least: int = 1) -> list[Any]:
    found = re.findall(pattern, log, re.MULTILINE)
    if len(found) < at_least:
        raise EngineError(f"the output has no {pattern!r}; it ends: {log[-400:].strip()}")
    return found


def format_rows(layout: str, *columns: NDArray[Any]) -> str:
    """A line of `layout` for each particle; one format call is far faster than np.savetxt."""
    table = np.column_stack(columns)
    return (layout + "\n") * len(table) % tuple(table.ravel().tolist())


def run_trials(
    job: Job, steps_per_s: float, runs: Mapping[str, Callable[[int], Trial]]
) -> Iterator[Trial]:
    """Runs each setting, for programs that must be told the number of steps before they start.

    That number comes from the trial before, or at first from the guess `steps_per_s`. A trial that
    proves less than half as long as it should be is run again.
    """
    for setting, run in runs.items():
        try:
            trial = run(job.get_timed_steps(steps_per_s))
            if job.get_timed_steps(trial.steps_per_s) > 2 * trial.steps:
                trial = run(job.get_timed_steps(trial.steps_per_s))
            steps_per_s = trial.steps_per_s
        except EngineError as error:
            trial = Trial(problem=str(error))
        yield replace(trial, setting=setting)
