"""The result file, which runs of single engines or workloads can fill one after another."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from job import Trial

SCHEMA = "mdmini-peers/1"


class ResultsError(Exception):
    """The file is not a result, or is one from another machine."""


@dataclass(frozen=True)
class Entry:
    """One engine on one workload at one size."""

    workload: str
    atoms: int
    engine: str
    started: str
    caveats: list[str]
    trials: list[Trial]

    @property
    def case(self) -> tuple[str, int]:
        return self.workload, self.atoms

    def find_fastest(self, precision: str | None = None) -> Trial | None:
        """The fastest trial without a problem, in any precision or the one given."""
        valid = [t for t in self.trials if not t.problem and precision in (None, t.precision)]
        return max(valid, key=lambda trial: trial.steps_per_s, default=None)

    def rate(self, trial: Trial) -> float:
        """In millions of atom-steps per second."""
        return trial.steps_per_s * self.atoms / 1e6


@dataclass
class Results:
    machine: dict[str, str | int] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)

    def set_machine(self, machine: dict[str, str | int]) -> None:
        """Refuses to mix timings from two machines."""
        if self.entries and machine != self.machine:
            raise ResultsError(f"the results are from {self.machine}, and this is {machine}")
        self.machine = machine

    def add(self, entry: Entry) -> None:
        """Replaces any earlier entry for the same engine and case."""
        kept = [e for e in self.entries if (e.case, e.engine) != (entry.case, entry.engine)]
        self.entries = [*kept, entry]

    def list_failures(self) -> list[tuple[Entry, Trial]]:
        return [(entry, trial) for entry in self.entries for trial in entry.trials if trial.problem]

    def save(self, path: Path) -> None:
        temporary = path.with_name(path.name + ".tmp")
        temporary.write_text(json.dumps({"schema": SCHEMA, **asdict(self)}, indent=1) + "\n")
        temporary.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            stored = json.loads(path.read_text())
            if stored["schema"] != SCHEMA:
                raise ValueError(f"its schema is {stored['schema']}")
            entries = [
                Entry(**entry | {"trials": [Trial(**trial) for trial in entry["trials"]]})
                for entry in stored["entries"]
            ]
            return cls(stored["machine"], entries)
        except (KeyError, TypeError, ValueError) as error:
            raise ResultsError(f"{path} is not a {SCHEMA} file: {error!r}") from error
