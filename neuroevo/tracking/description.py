"""The Markdown at the top of a run's page in MLflow."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from typing import Any

from neuroevo.analysis.summary import summary
from neuroevo.network.export import export
from neuroevo.network.model import Model
from neuroevo.search.task import Task
from neuroevo.tracking.run_log import LONGEST_TAG

_MOST_PARAMETERS = 400  # the equations of more cannot fit in a tag
_DIGITS = 4
_CURVE = "`best_error` is the least error that the search had seen, by evaluations."
_DYNAMIC = (
    "Metrics with `free_run` in their name, and `test_outputs`, are free runs: simulations from "
    "the inputs alone. `train_rmse`, `test_rmse` and their `mse` and `nrmse` are one step ahead."
)


def description(result: Mapping[str, Any], task: Task, answer: object, command: str | None) -> str:
    """The summary, what the metrics mean, the command that repeats the run, and the equations."""
    model = answer if isinstance(answer, Model) else None
    parts = [_verbatim(summary(result, task))]
    parts.append(f"{_DYNAMIC} {_CURVE}" if model and model.dynamic else _CURVE)
    if command:
        parts.append(f"**To repeat this run**\n\n{_verbatim(command)}")
    if model and model.n_parameters <= _MOST_PARAMETERS:
        equations = _verbatim(export(model, "equation", digits=_DIGITS).decode())
        parts.append(f"**Equations**, to {_DIGITS} digits\n\n{equations}")
        if len(text := "\n\n".join(parts)) <= LONGEST_TAG:
            return text
        parts.pop()
    if model:
        parts.append("The equations are too long for this page: see `neuroevo export`.")
    return "\n\n".join(parts)


def _verbatim(text: str) -> str:
    """An indented block, which no name in the user's data can end."""
    return textwrap.indent(text, "    ")
