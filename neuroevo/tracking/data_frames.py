"""Tracked runs as pandas DataFrames, for analyses of one's own."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from neuroevo.analysis.curve import Curve
from neuroevo.analysis.report import variants
from neuroevo.analysis.report.runs import TrackedRun
from neuroevo.common.errors import require
from neuroevo.tracking.store import open_client
from neuroevo.tracking.stored_runs import fetch_curves, latest_sweep, sweep_runs

if TYPE_CHECKING:
    from mlflow import MlflowClient

_NAMES = ["run_id", "sweep", "algorithm", "problem", "seed"]


def read_runs(sweep: str | Sequence[str] | None = None) -> pd.DataFrame:
    """A row for each run, with its names, its results and its settings.

    `sweep` is an id, a list of ids, "all", or None for the latest sweep. The store is
    MLFLOW_TRACKING_URI, or else ./mlflow.db. `error` holds the metric that `judged_by` names.
    """
    runs = _chosen(open_client(), sweep)
    rows = []
    for run, row in zip(runs, _names(runs), strict=True):
        row["status"] = run.status
        row |= {tag: run.tags.get(tag) for tag in ("stop_reason", "failure", "judged_by")}
        row["error"] = run.metrics.get(run.tag("judged_by"), float("nan"))
        settings = {key: _setting(text) for key, text in sorted(run.params.items())}
        rest = dict(sorted(run.metrics.items())) | settings
        rows.append(row | {key: value for key, value in rest.items() if key not in row})
    return pd.DataFrame(rows)


def read_curves(sweep: str | Sequence[str] | None = None) -> pd.DataFrame:
    """A row for each generation of each finished run: evaluations, seconds and the best error.

    `sweep` and the columns that name a run are those of `read_runs`. The error is the one that
    the search saw, never a test error.
    """
    client = open_client()
    runs = _chosen(client, sweep)
    curves = fetch_curves([run for run in runs if run.finished], client)
    require(curves, "No run has a curve.csv in the store. See their status in read_runs().")
    parts = [
        pd.DataFrame(names | curves[run.run_id]._asdict())
        for run, names in zip(runs, _names(runs), strict=True)
        if run.run_id in curves
    ]
    frame = pd.concat(parts).reset_index(names="generation").astype({"evaluations": int})
    return frame[[*_NAMES, "generation", *Curve._fields]]


def _chosen(client: MlflowClient, sweep: str | Sequence[str] | None) -> list[TrackedRun]:
    ids = [sweep] if isinstance(sweep, str) else [latest_sweep(client)] if sweep is None else sweep
    require(
        pd.api.types.is_list_like(ids) and len(ids) and all(isinstance(i, str) for i in ids),
        f"sweep must be an id or a list of ids, not {sweep!r}. See `neuroevo report --list`.",
    )
    return sweep_runs(client, None if list(ids) == ["all"] else list(ids))


def _names(runs: Sequence[TrackedRun]) -> list[dict[str, Any]]:
    """Variants have the names that a report gives them, so that grouping never pools them."""
    started = [run for run in runs if not run.refused]
    problems, (algorithms, _) = variants.problem_names(started), variants.algorithm_names(started)
    return [
        {
            "run_id": run.run_id,
            "sweep": run.tag("sweep"),
            "algorithm": algorithms.get(variants.algorithm_variant(run), run.tag("algorithm")),
            "problem": problems.get(variants.problem_variant(run), run.tag("problem")),
            "seed": int(run.seed) if run.seed.isdigit() else None,
        }
        for run in runs
    ]


def _setting(text: str) -> Any:
    """MLflow holds text. A list stays text, since pandas cannot group by one."""
    try:
        value = json.loads(text.replace("inf", "Infinity"))
    except ValueError:
        return text
    return value if isinstance(value, int | float | None) else text
