"""What MLflow's pages need and no run can know alone: variants' names, and curves of one length."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from neuroevo.analysis.report import variants
from neuroevo.tracking.curve_grid import STEPS
from neuroevo.tracking.names import LABEL, run_name
from neuroevo.tracking.run_log import CURVE, CURVE_STEPS, RunLog
from neuroevo.tracking.store import DeniedError, store_errors
from neuroevo.tracking.stored_runs import tracked

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run


def tidy(client: MlflowClient, runs: Iterable[Run]) -> None:
    """Name the variants within each sweep, and even out the curves of runs of equal settings."""
    sweeps, alike = defaultdict(list), defaultdict(list)
    for run in sorted(runs, key=lambda run: run.info.start_time):
        if "judged_by" in (tags := run.data.tags):  # it began, and not in version 0.1
            sweeps[tags["sweep"]].append(run)
        if CURVE_STEPS in tags:
            alike[tags["settings_hash"]].append(run)
    with contextlib.suppress(DeniedError), store_errors(client.tracking_uri):
        for sweep in sweeps.values():
            _name_variants(client, sweep)
        for group in alike.values():
            _even_out_curves(client, group)


def _name_variants(client: MlflowClient, runs: Sequence[Run]) -> None:
    reported = [tracked(run) for run in runs]
    algorithms, problems = variants.algorithm_names(reported)[0], variants.problem_names(reported)
    for run, plain in zip(runs, reported, strict=True):
        names = {
            "algorithm": algorithms[variants.algorithm_variant(plain)],
            "problem": problems[variants.problem_variant(plain)],
        }
        tags = run.data.tags
        new = {key: name for key, name in names.items() if name not in (plain.tag(key), tags[key])}
        if new:
            new |= {LABEL + key: plain.tag(key) for key in new}
            if run.info.run_name == run_name(tags):  # unless the user has renamed it
                new["mlflow.runName"] = run_name(tags | new)
            RunLog(client, run.info.run_id).write(tags=new)


def _even_out_curves(client: MlflowClient, runs: Sequence[Run]) -> None:
    """A group's chart averages the runs that have each step, and jumps where one begins or ends."""
    spans = [[int(step) for step in run.data.tags[CURVE_STEPS].split()] for run in runs]
    start, end = min(first for first, _ in spans), max(last for _, last in spans)
    for run, (first, last) in zip(runs, spans, strict=True):
        points = [(step, run.data.metrics[CURVE]) for step in STEPS if last < step <= end]
        if start < first:
            worst = max(each.value for each in client.get_metric_history(run.info.run_id, CURVE))
            points += [(step, worst) for step in STEPS if start <= step < first]
        if points:
            RunLog(client, run.info.run_id).write(points, tags={CURVE_STEPS: f"{start} {end}"})
