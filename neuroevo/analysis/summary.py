"""What the terminal says about a run's result."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from neuroevo.common.text import first_few, printable
from neuroevo.search.task import Task

_MOST_ITEMS = 12
_POOLED_ERRORS = {
    "train_rmse": "training",
    "test_rmse": "test",
    "cv_rmse": "cross-validated",
}
_FREE_RUN_ERRORS = {"train_free_run_rmse": "training", "test_free_run_rmse": "test"}
_VALIDATION_ERRORS = {
    "validation_rmse": "model",
    "validation_linear_rmse": "linear",
    "validation_mean_rmse": "mean",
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
    """A model's size and errors, the inputs that matter, and the verdict."""
    dynamic = "train_free_run_rmse" in result or "test_free_run_rmse" in result
    counts = {"node": "n_nodes", "hidden state": "n_states", "parameter": "n_parameters"}
    sizes = [
        f"{result[key]} {noun}{'s' * (result[key] != 1)}"
        for noun, key in counts.items()
        if result.get(key) or key != "n_states"
    ]
    lines = [f"Model: {', '.join(sizes)}"]
    for heading, labels in (
        ("RMSE one step ahead" if dynamic else "RMSE", _POOLED_ERRORS),
        # Under control the table holds the prediction error, so the free run needs a line.
        (
            "RMSE in free run",
            _FREE_RUN_ERRORS if result.get("feedback") or "test_outputs" not in result else {},
        ),
        ("RMSE at steps_ahead", {"test_steps_ahead_rmse": "test"}),
        ("RMSE in validation", _VALIDATION_ERRORS),
    ):
        if errors := [
            f"{label} {result[key]:.4g}" for key, label in labels.items() if key in result
        ]:
            lines.append(f"{heading}: {', '.join(errors)}")
    if len(effects := result.get("input_effects", ())) + len(result.get("idle_inputs", ())) > 1:
        ranked = [f"{each['name']} {_percent(each['share'])}" for each in effects]
        lines += [f"Inputs by effect: {first_few(ranked, most=8)}"] * bool(ranked)
    if idle := result.get("idle_inputs"):
        lines.append(f"Inputs that the model does not use: {first_few(idle, most=8)}")
    if outputs := result.get("test_outputs"):
        kind = ", one step" if result.get("feedback") else ", free run" if dynamic else ""
        rows = [[f"Test{kind}", "", "RMSE", "R2", "fit %"]]
        for output in outputs[:_MOST_ITEMS]:
            rows.append([printable(output["name"]), "model", *_quality(output)])
            rows.append(["", "linear", *_quality(output["linear"])])
        lines += ["", *_aligned(rows)]
        if len(outputs) > _MOST_ITEMS:
            lines.append("result.json has the other outputs.")
        if len(records := result["test_records"]) > 1:
            named = sorted(enumerate(records, 1), key=lambda pair: -pair[1]["rmse"])
            each = [f"{record['name'] or number} {record['rmse']:.4g}" for number, record in named]
            lines.append(f"RMSE by test record, worst first: {first_few(each)}")
    return [*lines, *result.get("verdict", ())]


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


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
