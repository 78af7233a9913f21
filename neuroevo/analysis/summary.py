"""What the terminal says about a run's result."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from neuroevo.common.text import printable
from neuroevo.search.task import Task

_MOST_ITEMS = 12
_POOLED_ERRORS = {
    "train_rmse": "training",
    "test_rmse": "test",
    "cv_rmse": "cross-validated",
}


def headline(result: Mapping[str, Any]) -> str:
    """The few figures that a sweep prints for a run."""
    keys = dict.fromkeys(["test_rmse", result["judged_by"]])
    errors = [f"{key} {result[key]:.4g}" for key in keys if key in result]
    return ", ".join([*errors, _duration(result["seconds"])])


def summary(result: Mapping[str, Any], task: Task, solution: Any = None) -> str:
    """The notes, the cost of the search, and what the task says of its answer."""
    lines = [
        *result["notes"],
        f"Search: {result['evaluations']:,} evaluations in {_duration(result['seconds'])} "
        f"(stop reason: {result['stop_reason']})",
        *task.describe(result),
        *([] if solution is None else task.explain(solution)),
    ]
    return "\n".join(map(printable, lines))


def about_point(result: Mapping[str, Any]) -> list[str]:
    """A function's best value, and where it is."""
    point = [f"{value:.6g}" for value in result["x"][:_MOST_ITEMS]]
    more = ", ..." if len(result["x"]) > _MOST_ITEMS else ""
    return [f"Best value: {result['best_value']:.6g} at x = [{', '.join(point)}{more}]"]


def _duration(seconds: float) -> str:
    return f"{seconds:.{3 if seconds < 1 else 1}f} s"


def about_model(result: Mapping[str, Any]) -> list[str]:
    """A model's size and errors, and whether it beats the simplest ones."""
    dynamic = "train_free_run_rmse" in result or "test_free_run_rmse" in result
    nodes = f"{result['n_nodes']} node{'' if result['n_nodes'] == 1 else 's'}"
    errors = [f"{role} {result[key]:.4g}" for key, role in _POOLED_ERRORS.items() if key in result]
    lines = [
        f"Model: {nodes}, {result['n_parameters']} parameters",
        f"RMSE{' one step ahead' if dynamic else ''}: {', '.join(errors)}",
    ]
    if "test_steps_ahead_rmse" in result:
        lines.append(f"RMSE at steps_ahead: test {result['test_steps_ahead_rmse']:.4g}")
    if outputs := result.get("test_outputs"):
        rows = [["Test, free run" if dynamic else "Test", "", "RMSE", "R2", "fit %"]]
        for output in outputs[:_MOST_ITEMS]:
            rows.append([printable(output["name"]), "model", *_quality(output)])
            rows.append(["", "linear", *_quality(output["linear"])])
        lines += ["", *_aligned(rows)]
        if len(outputs) > _MOST_ITEMS:
            lines.append("result.json has the other outputs.")
        if len(records := result["test_records"]) > 1:
            each = [f"{r['name'] or n} {r['rmse']:.4g}" for n, r in enumerate(records, 1)]
            lines.append(f"RMSE by test record: {', '.join(each)}")
        lines += [f"Warning: {doubt}" for output in outputs if (doubt := _doubt(output))]
    return lines


def _quality(scores: Mapping[str, float]) -> list[str]:
    def fixed(value: float, decimals: int) -> str:
        if math.isnan(value):  # the measured output is constant
            return "-"
        return f"{value:.{decimals}f}" if value > -1e4 else f"{value:.2g}"

    return [f"{scores['rmse']:.4g}", fixed(scores["r2"], 4), fixed(scores["fit_percent"], 1)]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if column < 2 else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]


def _doubt(output: Mapping[str, Any]) -> str | None:
    name, rmse = output["name"], output["rmse"]
    if not math.isfinite(rmse):
        return f"the model diverges on the test data of {name}."
    if rmse >= output["training_mean_rmse"]:
        return f"for {name} the model is no better than the mean of the training data."
    if rmse >= output["linear"]["rmse"] * (1 - 1e-6):
        return f"for {name} the model is no better than the linear one."
    return None
