"""Reading runs from MLflow."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from neuroevo.common.errors import require
from neuroevo.tracking.store import FORMAT, find_runs, store_errors

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

# How a setting with no value is tracked.
UNSET = "null"
# A run that a resumed sweep took over has this tag, followed by the id of its former sweep.
_REUSED = "also_in."
_NO_RUNS = (
    "There are no runs to report on. Run a sweep in this folder first, or set "
    "MLFLOW_TRACKING_URI to the store that holds them."
)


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
        former = [key.removeprefix(_REUSED) for key in self.tags if key.startswith(_REUSED)]
        return [*former, self.tag("sweep")]

    @property
    def seed(self) -> str:
        """The seed. A run that had none repeats no other, so its id stands in."""
        seed = self.tag("seed")
        return seed if seed.isdigit() else self.run_id

    def tag(self, name: str) -> str:
        """A tag, or nothing if the run ended before it was known."""
        return self.tags.get(name, "")


def latest_sweep(client: MlflowClient) -> str:
    """The id of the sweep that started last."""
    with store_errors(client.tracking_uri):
        experiments = [each.experiment_id for each in client.search_experiments()]
        found = client.search_runs(
            experiments, f"tags.format = '{FORMAT}'", max_results=1, order_by=["tags.sweep DESC"]
        )
    require(found, _NO_RUNS)
    return str(found[0].data.tags["sweep"])


def read_runs(client: MlflowClient, sweeps: Sequence[str] | None) -> list[TrackedRun]:
    """The runs of some sweeps, or of all, oldest first. Deleted runs are left out."""
    found = []
    if sweeps is None:
        found = [_tracked(run) for run in find_runs(client, "tags.sweep != ''")]
        require(found, _NO_RUNS)
    for sweep in sweeps or ():
        conditions = [f"tags.sweep = '{sweep}'", f"tags.`{_REUSED}{sweep}` = 'true'"]
        # MLflow's filters cannot escape a quote, and no sweep's id has one.
        valid = re.fullmatch(r"[\w.-]+", sweep)
        own = [_tracked(run) for each in conditions if valid for run in find_runs(client, each)]
        require(own, f"There is no sweep {sweep!r}. See `neuroevo report --list`.")
        found += [replace(run, tags=run.tags | {"sweep": sweep}) for run in own]
    # A run may be in two sweeps, and one that starts meanwhile shifts the pages.
    unique = {run.run_id: run for run in found}
    return sorted(unique.values(), key=lambda run: run.started)


def _tracked(run: Run) -> TrackedRun:
    info, data = run.info, run.data
    metrics = {name: _unclamped(value) for name, value in data.metrics.items()}
    return TrackedRun(
        info.run_id,
        info.status,
        info.start_time,
        info.artifact_uri,
        data.tags,
        data.params,
        metrics,
    )


def _unclamped(value: float) -> float:
    """MLflow stores infinity as the largest float. NaN is as bad as an error gets."""
    return value if value < sys.float_info.max else math.inf
