"""The Markdown at the top of a run's page in MLflow."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from typing import Any

from neuroevo.tracking.run_folder import EQUATIONS
from neuroevo.tracking.run_log import LONGEST_TAG

_CURVE = "`best_error` is the least error that the search had seen, by evaluations."
_DYNAMIC = (
    "Metrics with `free_run` in their name, and `test_outputs`, are free runs: simulations from "
    "the inputs alone. `train_rmse`, `test_rmse` and their `mse` and `nrmse` are one step ahead."
)


def description(
    summary: str, result: Mapping[str, Any], files: Mapping[str, bytes], command: str | None
) -> str:
    """The summary, what the metrics mean, the command that repeats the run, and the equations."""
    dynamic = any("free_run" in key for key in result)
    parts = [_verbatim(summary), f"{_DYNAMIC} {_CURVE}" if dynamic else _CURVE]
    if command:
        parts.append(f"**To repeat this run**\n\n{_verbatim(command)}")
    text = "\n\n".join(parts)
    if EQUATIONS not in files:
        return text
    whole = f"{text}\n\n**Equations**\n\n{_verbatim(files[EQUATIONS].decode())}"
    if len(whole) <= LONGEST_TAG:
        return whole
    return f"{text}\n\nThe equations are too long for this page: see `{EQUATIONS}` under Artifacts."


def _verbatim(text: str) -> str:
    """An indented block, which no name in the user's data can end."""
    return textwrap.indent(text, "    ")
