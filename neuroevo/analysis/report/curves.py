"""Convergence over many runs: the median and quartiles of their curves."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuroevo.analysis.figures.convergence import Curve, read_curve
from neuroevo.analysis.report.runs import TrackedRun
from neuroevo.analysis.report.statistics import quartiles
from neuroevo.common.arrays import Floats

_POINTS = 200
# A run that costs this many times the upper quartile, as one that compiled the kernels does, would
# make its algorithm look slow if the band went on to its end.
_STRAGGLER = 3
_DOWNLOADS_AT_ONCE = 8


class Band(NamedTuple):
    """The quartiles of the error after each cost."""

    cost: Floats
    low: Floats
    median: Floats
    high: Floats


def fetch_curves(runs: Sequence[TrackedRun], tracking_uri: str) -> dict[str, Curve]:
    """The curves by run id, without those whose file is gone or damaged."""
    from mlflow.artifacts import download_artifacts
    from mlflow.exceptions import MlflowException

    def fetch(run: TrackedRun) -> Curve | None:
        with tempfile.TemporaryDirectory(prefix="neuroevo-") as scratch:
            try:
                address = f"{run.artifact_uri}/curve.csv"
                file = download_artifacts(address, dst_path=scratch, tracking_uri=tracking_uri)
                return read_curve(Path(file))
            except (MlflowException, OSError, ValueError):
                return None

    with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        curves = zip(runs, pool.map(fetch, runs), strict=True)
        return {run.run_id: curve for run, curve in curves if curve is not None}


def band(costs: Sequence[Floats], errors: Sequence[Floats]) -> Band:
    """Line up runs by cost. Each keeps its last error, and has none before its first."""
    ends = np.array([cost[-1] for cost in costs])
    usual = np.quantile(ends, 0.75, method="lower")
    first, last = min(cost[0] for cost in costs), ends[ends <= _STRAGGLER * usual].max()
    # Dense enough at the start for a logarithmic axis too.
    grid = np.union1d(np.linspace(first, last, _POINTS), np.geomspace(first or 1e-6, last or 1e-6))
    values = [
        np.append(np.inf, error)[np.searchsorted(cost, grid, side="right")]
        for cost, error in zip(costs, errors, strict=True)
    ]
    return Band(grid, *quartiles(np.array(values)))
