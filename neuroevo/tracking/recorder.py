"""Recording a run in MLflow from other threads, so that no store holds up its search."""

from __future__ import annotations

import importlib
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from neuroevo.search.run import CurvePoint, Run
from neuroevo.tracking import recovery, store
from neuroevo.tracking.curve_grid import GridCurve
from neuroevo.tracking.messages import warn
from neuroevo.tracking.run_log import CURVE_STEPS, RunLog, scores_of
from neuroevo.tracking.stopping import StopRequest

if TYPE_CHECKING:
    from mlflow import MlflowClient

T = TypeVar("T")
_SECONDS_BETWEEN_UPDATES = 10.0
# The search starts without a server that takes longer. Waits that are longer are announced.
_PATIENCE_SECONDS = 3.0


@dataclass
class Tracker:
    """Where a job's runs are recorded."""

    uri: str
    experiment_name: str
    tags: dict[str, str]  # the sweep, and the process's sign of life
    closes_dead_runs: bool = False
    _connection: tuple[MlflowClient, str] | None = None

    def connect(self) -> tuple[MlflowClient, str]:
        """The client and the experiment's id."""
        if self._connection is None:
            client = store.open_client(self.uri, create=True)
            if self.closes_dead_runs:
                recovery.close_dead_runs(client)
            self._connection = client, store.experiment_id(client, self.experiment_name)
        return self._connection

    def begin(
        self, tags: Mapping[str, str], config: Mapping[str, Any], stopped_id: str | None = None
    ) -> RunLog:
        """Record a new run, or the continuation of a stopped one."""
        client, experiment = self.connect()
        if stopped_id:
            return RunLog.reopen(client, stopped_id, {**tags, **self.tags}, config)
        return RunLog.start(client, experiment, {**tags, **self.tags}, config)


class Recorder:
    """Begins a run's record and, as a listener, keeps its curve up to date."""

    def __init__(self, uri: str, begin: Callable[[], RunLog], stop: StopRequest) -> None:
        self._uri, self._stop = store.without_password(uri), stop
        self._curve = GridCurve()
        self._patience = _patience(uri)
        importlib.import_module("mlflow")  # beside the search, this would slow it
        self._log = _in_background(begin)
        wait([self._log], self._patience)
        self._update: Future[Any] = self._log
        self._due = time.monotonic() + _SECONDS_BETWEEN_UPDATES

    @property
    def refusal(self) -> BaseException | None:
        """Why the record could not be begun, if that is known by now."""
        return self._log.exception() if self._log.done() else None

    def __call__(self, run: Run) -> None:
        if time.monotonic() >= self._due and self._update.done() and not self.refusal:
            self._due = time.monotonic() + _SECONDS_BETWEEN_UPDATES
            log, points = self._log.result(), self._curve.points(run.curve)
            # If it fails, the next batch carries its points, and `finish` reports what lasts.
            alive = {"heartbeat": str(int(time.time()))}
            self._update = _in_background(lambda: log.write(points, tags=alive))

    def run_id(self) -> str:
        """The run's id, once the store has given one."""
        return self._awaited(self._log).run_id

    def finish(
        self,
        status: str,
        result: Mapping[str, Any],
        curve: Sequence[CurvePoint],
        tags: Mapping[str, str],
        folder: Path,
        files: Sequence[str],
    ) -> None:
        """Record a fit that has something to show."""
        points = self._curve.points(curve, finished=status == "FINISHED")
        if points and status == "FINISHED":
            tags = {**tags, CURVE_STEPS: f"{points[0][0]} {points[-1][0]}"}

        def record(log: RunLog) -> None:
            log.write(points, scores_of(result), tags)
            store.upload(log.client, log.run_id, folder, files)
            log.end(status)

        self._last(record)

    def abandon(self, status: str, reason: str) -> None:
        """Record why a run has nothing to show."""
        self._last(lambda log: log.abandon(status, reason))

    def _last(self, record: Callable[[RunLog], None]) -> None:
        log = self._awaited(self._log)
        wait([self._update], self._patience)
        self._awaited(_in_background(lambda: record(log)))

    def _awaited(self, future: Future[T]) -> T:
        """The result, unless the store hangs and the user has asked to stop."""
        if wait([future], self._patience).not_done:
            warn(f"Waiting for MLflow at {self._uri}. Ctrl-C gives up, and keeps the run's files.")
        while wait([future], self._patience).not_done:
            if self._stop.made:
                raise store.StoreError(f"The MLflow store {self._uri} did not answer. Check it.")
        return future.result()


def _patience(uri: str) -> float | None:
    """A file is waited for: opening it is work for this processor, which the search would share."""
    return None if store.database_file(uri) else _PATIENCE_SECONDS


def _in_background(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, this one does not keep the process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
