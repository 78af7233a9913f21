"""Reading sweeps and their curves back from MLflow."""

from __future__ import annotations

import math
import re
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from neuroevo.analysis.curve import Curve, read_curve
from neuroevo.analysis.report.runs import REUSED, TrackedRun
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.tracking.names import with_labels
from neuroevo.tracking.store import find_runs, local_artifacts

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

_DOWNLOADS_AT_ONCE = 8
_NO_RUNS = (
    "There are no runs to report on. Run a sweep in this folder first, or set "
    "MLFLOW_TRACKING_URI to the store that holds them."
)


def latest_sweep(client: MlflowClient) -> str:
    """The id of the sweep that started last."""
    for run in find_runs(client, "tags.sweep != ''", max_results=1, order_by=["tags.sweep DESC"]):
        return str(run.data.tags["sweep"])
    raise NeuroevoError(_NO_RUNS)


def sweep_runs(client: MlflowClient, sweeps: Sequence[str] | None) -> list[TrackedRun]:
    """The runs of some sweeps, or of all, oldest first. Deleted runs are left out."""
    found = []
    if sweeps is None:
        found = [tracked(run) for run in find_runs(client, "tags.sweep != ''")]
        require(found, _NO_RUNS)
    for sweep in sweeps or ():
        conditions = [f"tags.sweep = '{sweep}'", f"tags.`{REUSED}{sweep}` = 'true'"]
        # MLflow's filters cannot escape a quote, and no sweep's id has one.
        valid = re.fullmatch(r"[\w.-]+", sweep)
        own = [tracked(run) for each in conditions if valid for run in find_runs(client, each)]
        require(own, f"There is no sweep {sweep!r}. See `neuroevo report --list`.")
        found += [replace(run, tags=run.tags | {"sweep": sweep}) for run in own]
    # A run may be in two sweeps, and one that starts meanwhile shifts the pages.
    unique = {run.run_id: run for run in found}
    return sorted(unique.values(), key=lambda run: run.started)


def tracked(run: Run) -> TrackedRun:
    """A run as a report sees it."""
    info, data = run.info, run.data
    metrics = {name: _unclamped(value) for name, value in data.metrics.items()}
    return TrackedRun(
        info.run_id,
        info.status,
        info.start_time,
        info.artifact_uri,
        _judging(data.tags.get("problem", ""), metrics) | with_labels(data.tags),
        data.params,
        metrics,
    )


def _judging(problem: str, metrics: Mapping[str, float]) -> dict[str, str]:
    """The tags `judged_by` and `precision`, which runs of version 0.1 lack."""
    errors = ["test_free_run_rmse", "test_rmse", "cv_rmse", "train_free_run_rmse", "train_rmse"]
    if problem in ("lin_lee", "narendra_li"):  # their papers score one step ahead
        errors = ["test_rmse"]
    found = [{"judged_by": name} for name in ("best_value", *errors) if name in metrics]
    return next(iter(found), {}) | {"precision": "1e-8" if problem.startswith("bbob:") else "0"}


def _unclamped(value: float) -> float:
    """MLflow stores infinity as the largest float. NaN is as bad as an error gets."""
    return value if value < sys.float_info.max else math.inf


def fetch_curves(runs: Sequence[TrackedRun], client: MlflowClient) -> dict[str, Curve]:
    """The curves by run id, without those whose file is gone or damaged."""
    from mlflow.artifacts import download_artifacts
    from mlflow.exceptions import MlflowException

    def fetch(run: TrackedRun) -> Curve | None:
        with tempfile.TemporaryDirectory(prefix="neuroevo-") as scratch:
            try:
                if folder := local_artifacts(client, run.artifact_uri):
                    return read_curve(folder / "curve.csv")
                address = f"{run.artifact_uri}/curve.csv"
                file = download_artifacts(
                    address, dst_path=scratch, tracking_uri=client.tracking_uri
                )
                return read_curve(Path(file))
            except (MlflowException, OSError, ValueError):
                return None

    with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        curves = zip(runs, pool.map(fetch, runs), strict=True)
        return {run.run_id: curve for run, curve in curves if curve is not None}
