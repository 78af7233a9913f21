"""Reading runs from MLflow."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from neuroevo.errors import NeuroevoError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

PAGE_SIZE = 1000
_OURS = "tags.format = '1'"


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
    def seed(self) -> str:
        """The seed. A run that had none repeats no other, so its id stands in."""
        seed = self.tag("seed")
        return seed if seed.isdigit() else self.run_id

    def tag(self, name: str) -> str:
        """A tag, or nothing if the run ended before it was known."""
        return self.tags.get(name, "")


def latest_sweep(client: MlflowClient) -> str:
    """The id of the sweep that started last."""
    newest = ["tags.sweep DESC"]
    for run in client.search_runs(_experiments(client), _OURS, max_results=1, order_by=newest):
        return str(run.data.tags["sweep"])
    raise _no_runs()


def read_runs(client: MlflowClient, sweeps: Sequence[str] | None) -> list[TrackedRun]:
    """The runs of some sweeps, or of all, oldest first. Deleted runs are left out."""
    if sweeps is None:
        runs = _search(client, _OURS)
        if not runs:
            raise _no_runs()
        return runs
    runs = []
    for sweep in dict.fromkeys(sweeps):
        # MLflow's filters cannot escape a quote, and no sweep's id has one.
        quotable = not set(sweep) & set("'\"\\")
        found = _search(client, f"{_OURS} and tags.sweep = '{sweep}'") if quotable else []
        if not found:
            raise NeuroevoError(f"There is no sweep {sweep!r}. See `neuroevo report --list`.")
        runs += found
    return sorted(runs, key=lambda run: run.started)


def _no_runs() -> NeuroevoError:
    return NeuroevoError(
        "There are no runs to report on. Run a sweep in this folder first, or set "
        "MLFLOW_TRACKING_URI to the store that holds them."
    )


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    token = None
    while True:
        page = search(max_results=PAGE_SIZE, page_token=token)
        yield from page
        if not (token := page.token):
            return


def _experiments(client: MlflowClient) -> list[str]:
    return [experiment.experiment_id for experiment in _pages(client.search_experiments)]


def _search(client: MlflowClient, condition: str) -> list[TrackedRun]:
    # Oldest first, so that runs which start meanwhile do not shift the pages.
    oldest = ["attributes.start_time ASC"]
    search = partial(client.search_runs, _experiments(client), condition, order_by=oldest)
    return [_tracked(run) for run in _pages(search)]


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
