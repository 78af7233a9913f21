"""Runs with chosen results, in memory or in an MLflow store."""

import itertools

from mlflow.entities import Metric, Param, RunTag

from neuroevo.analysis.report.runs import TrackedRun
from neuroevo.tracking.store import experiment_id

_clock = itertools.count(1)


def run(algorithm, value, seed, problem="plant", status="FINISHED", params=(), metrics=(), **tags):
    started = next(_clock)
    tags = {
        "format": "1",
        "algorithm": algorithm,
        "problem": problem,
        "seed": str(seed),
        "sweep": "s1",
        "settings_hash": algorithm,
        "problem_hash": problem,
        "data_hash": "data",
        "code_hash": "code",
        **tags,
    }
    found = {} if value is None else {"test_rmse": float(value)}
    found |= {
        "evaluations": 1000.0,
        "seconds": 0.5,
        **{k: float(v) for k, v in dict(metrics).items()},
    }
    judged_by = "best_value" if "best_value" in found else "test_rmse"
    tags = {"judged_by": judged_by, "precision": "0", "stop_reason": "generations"} | tags
    found = found if status == "FINISHED" else {}
    return TrackedRun(f"run{started}", status, started, "", tags, dict(params), found)


def seeds(algorithm, values, **shared):
    return [run(algorithm, value, seed, **shared) for seed, value in enumerate(values)]


def values(algorithm, found, problem="f", **shared):
    """Runs on a function. Each is a value, or a value and the evaluations to the target."""
    runs = []
    for seed, each in enumerate(found):
        value, *cost = each if isinstance(each, tuple) else (each,)
        metrics = {"best_value": value, "evaluations": cost[0] if cost else 10_000}
        stop = {"stop_reason": "target" if cost else "evaluations"}
        runs.append(run(algorithm, None, seed, problem, metrics=metrics, **stop | shared))
    return runs


def store(client, runs):
    """Log the runs, each finished one with a curve, and return their ids."""
    ids, experiment = [], experiment_id(client)
    for each in runs:
        ids.append(client.create_run(experiment, start_time=each.started).info.run_id)
        client.log_batch(
            ids[-1],
            [Metric(key, value, 0, 0) for key, value in each.metrics.items()],
            [Param(*pair) for pair in each.params.items()],
            [RunTag(*pair) for pair in each.tags.items() if pair[1] is not None],
        )
        if each.finished:
            last = each.metrics.get("best_value", each.metrics.get("test_rmse"))
            rows = f"generation,evaluations,seconds,error\n0,20,0.1,99\n1,1000,0.5,{last}\n"
            client.log_text(ids[-1], rows, "curve.csv")
        client.set_terminated(ids[-1], each.status)
    return ids
