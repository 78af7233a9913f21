"""One run's record in MLflow, written in a few batches."""

from __future__ import annotations

import functools
import importlib.metadata
import json
import math
import numbers
import platform
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import neuroevo
from neuroevo.tracking.names import NAMED, run_name
from neuroevo.tracking.run_files import plain
from neuroevo.tracking.store import FORMAT, store_errors

if TYPE_CHECKING:
    from mlflow import MlflowClient

CURVE = "best_error"
CURVE_STEPS = "curve_steps"  # the tag that holds a finished curve's first and last step
VERSION = "version.neuroevo"
LONGEST_TAG = 8000
_LONGEST_PARAMETER = 6000


class RunLog:
    """A run in MLflow, and how much of its curve is there."""

    def __init__(self, client: MlflowClient, run_id: str, last_step: int = -1) -> None:
        self.client, self.run_id = client, run_id
        self._last_step = last_step
        self._params: dict[str, str] = {}

    @classmethod
    def start(
        cls, client: MlflowClient, experiment: str, tags: dict[str, str], config: Mapping[str, Any]
    ) -> RunLog:
        """Create a run."""
        with store_errors(client.tracking_uri):
            tags = tags | {"format": FORMAT} | _versions()
            run = client.create_run(experiment, tags=tags, run_name=run_name(tags))
        log = cls(client, run.info.run_id)
        # They go with the first batch, which for a short run is the only one.
        log._params = _as_params(config)
        return log

    @classmethod
    def reopen(
        cls, client: MlflowClient, run_id: str, tags: dict[str, str], config: Mapping[str, Any]
    ) -> RunLog:
        """Continue a run that was stopped."""
        with store_errors(client.tracking_uri):
            earlier = client.get_run(run_id).data
            steps = [point.step for point in client.get_metric_history(run_id, CURVE)]
            log = cls(client, run_id, max(steps, default=-1))
            if not earlier.params:  # MLflow refuses to change one, and a path may have changed
                log._params = _as_params(config)
            log.write(tags={key: tags[key] for key in tags.keys() - NAMED})
            client.update_run(run_id, "RUNNING")
            for tag in earlier.tags.keys() & {"failure", "stop_reason"}:
                client.delete_tag(run_id, tag)
        return log

    def write(
        self,
        curve: Sequence[tuple[int, float]] = (),
        scores: Mapping[str, float] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        """Send one batch. Of the curve's steps and errors, only the new ones go."""
        from mlflow.entities import Metric, Param, RunTag

        new = [(CURVE, error, step) for step, error in curve if step > self._last_step]
        now = int(time.time() * 1000)
        # A NumPy integer as the step would be stored as a blob, which breaks the UI's search.
        metrics = [
            Metric(key, float(value), now, int(step))
            for key, value, step in [*new, *((*score, 0) for score in (scores or {}).items())]
        ]
        params = [Param(key, value) for key, value in self._params.items()]
        labels = [RunTag(key, value[:LONGEST_TAG]) for key, value in (tags or {}).items()]
        with store_errors(self.client.tracking_uri):
            self.client.log_batch(self.run_id, metrics, params, labels, synchronous=True)
        self._params = {}
        self._last_step = max([self._last_step, *(step for step, _ in curve)])

    def abandon(self, status: str, reason: str) -> None:
        """Record why a run has nothing to show."""
        self.write(tags={"failure": reason})
        self.end(status)

    def end(self, status: str) -> None:
        """Give the run its last status."""
        with store_errors(self.client.tracking_uri):
            self.client.set_terminated(self.run_id, status)


def scores_of(result: Mapping[str, Any]) -> dict[str, float]:
    """A result's numbers, as MLflow's metrics."""
    kept = {key: value for key, value in result.items() if key not in ("seed", "x")}
    leaves = _flattened(kept, into_lists=True)
    scores = {key: float(value) for key, value in leaves if isinstance(value, numbers.Real)}
    if 0 < scores.get("best_value", 0) < math.inf:  # MLflow's table cuts off an exponent
        scores["log10_best_value"] = round(math.log10(scores["best_value"]), 2)
    return scores


def _flattened(data: Any, prefix: str = "", into_lists: bool = False) -> Iterator[tuple[str, Any]]:
    """The leaves of nested data, under dotted keys that MLflow accepts."""
    if into_lists and isinstance(data, list):
        data = dict(enumerate(data))
    if not isinstance(data, Mapping):
        yield prefix.removesuffix(".")[:250], data
        return
    for key, value in data.items():
        yield from _flattened(value, prefix + re.sub(r"[^\w-]", "_", str(key)) + ".", into_lists)


def _as_params(config: Mapping[str, Any]) -> dict[str, str]:
    def text(value: Any) -> str:
        bare = isinstance(value, str | float)
        return str(value) if bare else json.dumps(plain(value), ensure_ascii=False)

    return {key: text(value)[:_LONGEST_PARAMETER] for key, value in _flattened(config)}


@functools.cache
def _versions() -> dict[str, str]:
    packages = ("numpy", "numba", "scipy", "deap")
    versions = {name: importlib.metadata.version(name) for name in packages}
    versions |= {"neuroevo": neuroevo.__version__, "python": platform.python_version()}
    return {f"version.{name}": version for name, version in versions.items()}
