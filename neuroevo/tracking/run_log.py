"""One run's record in MLflow, written in a few batches."""

from __future__ import annotations

import contextlib
import functools
import importlib.metadata
import json
import numbers
import platform
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuroevo.search.run import CurvePoint, Run
from neuroevo.tracking.run_files import plain
from neuroevo.tracking.store import FORMAT, StoreError, store_errors

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Metric

CURVE = "best_error"
_SECONDS_BETWEEN_UPDATES = 10.0
# MLflow gets a point each time the evaluations have grown by this factor. curve.csv has all.
_CURVE_GROWTH = 1.1
_LONGEST_VALUE = 6000


class RunLog:
    """A run that is RUNNING in MLflow. As a listener, it keeps a long run's curve up to date."""

    def __init__(self, client: MlflowClient, run_id: str, last_step: int = -1) -> None:
        self.client, self.run_id = client, run_id
        self._last_step = last_step
        self._points_seen = 0
        self._params: dict[str, str] = {}
        self._next_update = time.monotonic() + _SECONDS_BETWEEN_UPDATES

    @classmethod
    def start(
        cls, client: MlflowClient, experiment: str, tags: dict[str, str], config: Mapping[str, Any]
    ) -> RunLog:
        """Create a run."""
        name = f"{tags['algorithm']} {tags['problem']} seed {tags['seed']}"
        with store_errors(client.tracking_uri):
            tags = tags | {"format": FORMAT} | _versions()
            log = cls(client, client.create_run(experiment, tags=tags, run_name=name).info.run_id)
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
            log._write([], tags)
            client.update_run(run_id, "RUNNING")
            for tag in earlier.tags.keys() & {"failure", "stop_reason"}:
                client.delete_tag(run_id, tag)
        return log

    def __call__(self, run: Run) -> None:
        if time.monotonic() < self._next_update:
            return
        # A store that is down must not stop the search. `finish` reports it if it still is.
        with contextlib.suppress(StoreError):
            self._write_curve(run.curve, [], {"heartbeat": str(int(time.time()))})
        self._next_update = time.monotonic() + _SECONDS_BETWEEN_UPDATES

    def finish(
        self,
        status: str,
        result: Mapping[str, Any],
        curve: Sequence[CurvePoint],
        files: Sequence[Path],
    ) -> None:
        """Record a fit that has something to show."""
        scores = {key: value for key, value in result.items() if key not in ("seed", "x")}
        metrics = [
            _metric(key, value, 0)
            for key, value in _flattened(scores, into_lists=True)
            if isinstance(value, numbers.Real)
        ]
        self._write_curve(curve, metrics, {"stop_reason": result["stop_reason"]})
        upload(self.client, self.run_id, files)
        self._end(status)

    def abandon(self, status: str, reason: str) -> None:
        """Record why a run has nothing to show."""
        self._write([], {"failure": reason[:_LONGEST_VALUE]})
        self._end(status)

    def _end(self, status: str) -> None:
        with store_errors(self.client.tracking_uri):
            self.client.set_terminated(self.run_id, status)

    def _write_curve(
        self, curve: Sequence[CurvePoint], metrics: list[Metric], tags: Mapping[str, str]
    ) -> None:
        last, points = self._last_step, {}
        for point in curve[self._points_seen :]:
            if point.evaluations > last * _CURVE_GROWTH:
                points[last := point.evaluations] = point.error
        points[curve[-1].evaluations] = curve[-1].error
        self._write([*metrics, *(_metric(CURVE, e, step) for step, e in points.items())], tags)
        self._last_step, self._points_seen = last, len(curve)

    def _write(self, metrics: Sequence[Metric], tags: Mapping[str, str]) -> None:
        from mlflow.entities import Param, RunTag

        params = [Param(key, value) for key, value in self._params.items()]
        labels = [RunTag(key, value) for key, value in tags.items()]
        with store_errors(self.client.tracking_uri):
            self.client.log_batch(self.run_id, metrics, params, labels, synchronous=True)
        self._params = {}


def upload(client: MlflowClient, run_id: str, paths: Sequence[Path]) -> None:
    """Add files and folders to a run's artifacts, under their own names."""
    with store_errors(client.tracking_uri):
        for path in paths:
            if path.is_dir():
                client.log_artifacts(run_id, str(path), path.name)
            else:
                client.log_artifact(run_id, str(path))


def _metric(key: str, value: Any, step: int) -> Metric:
    from mlflow.entities import Metric

    # A NumPy integer as the step would be stored as a blob, which breaks the UI's search.
    return Metric(key, float(value), int(time.time() * 1000), int(step))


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

    return {key: text(value)[:_LONGEST_VALUE] for key, value in _flattened(config)}


@functools.cache
def _versions() -> dict[str, str]:
    packages = ("neuroevo", "numpy", "numba", "scipy", "deap")
    versions = {name: importlib.metadata.version(name) for name in packages}
    versions["python"] = platform.python_version()
    return {f"version.{name}": version for name, version in versions.items()}
