"""A run as a report sees it."""

from __future__ import annotations

import re
from dataclasses import dataclass

# How a setting with no value is tracked.
UNSET = "null"
# A run that a resumed sweep took over has this tag, followed by the id of its former sweep.
REUSED = "also_in."
_BBOB = re.compile(r"bbob:f(?P<function>\d+)(_i(?P<instance>\d+))?_d(?P<dimensions>\d+)")


@dataclass(frozen=True, eq=False)
class TrackedRun:
    """What MLflow knows about one run."""

    run_id: str
    status: str
    started: int  # milliseconds
    artifact_uri: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: dict[str, float]

    @property
    def finished(self) -> bool:
        return self.status == "FINISHED"

    @property
    def failed(self) -> bool:
        return self.status == "FAILED"

    @property
    def refused(self) -> bool:
        """Whether it failed before its settings and data were known, as for a missing file."""
        return self.failed and not self.tag("settings_hash")

    @property
    def sweeps(self) -> list[str]:
        former = [key.removeprefix(REUSED) for key in self.tags if key.startswith(REUSED)]
        return [*former, self.tag("sweep")]

    @property
    def seed(self) -> str:
        """The seed. A run that had none repeats no other, so its id stands in."""
        seed = self.tag("seed")
        return seed if seed.isdigit() else self.run_id

    @property
    def trial(self) -> str:
        """What sets it apart from the runs that it is pooled with."""
        return f"{self.tag('instance')}/{self.seed}"

    @property
    def bbob(self) -> re.Match[str] | None:
        """The function, instance and dimensions of a BBOB problem."""
        return _BBOB.fullmatch(self.tag("problem"))

    def tag(self, name: str) -> str:
        """A tag, or nothing if the run ended before it was known."""
        return self.tags.get(name, "")
