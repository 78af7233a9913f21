"""A user's function of a point within bounds, as something to minimise."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.analysis.summary import about_point
from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.limits import MAX_WEIGHTS, check_limit
from neuroevo.search.objective import Box, Counter, Objective
from neuroevo.search.strategy import Outcome
from neuroevo.search.task import Task

# Operators add multiples of the range to a point, which must not overflow.
LARGEST_BOUND = 1e300


class FunctionTask(Task, Objective):
    """`function` takes one point, or if `batched` rows of points, and gives a value for each.

    `identity` is text that changes whenever the function does, such as a hash of its source.
    Reports count values that differ by less than `precision` as tied.
    """

    def __init__(
        self,
        function: Callable[[Floats], Any],
        bounds: Any,
        batched: bool = False,
        identity: str = "",
        precision: float = 0.0,
    ) -> None:
        require(callable(function), f"{function!r} is not a function. Pass the function itself.")
        self.function, self.batched, self.identity = function, batched, identity
        self.box = _box(bounds)
        self._precision, self.counter = precision, Counter()

    @property
    def precision(self) -> float:
        return self._precision

    @property
    def judged_by(self) -> str:
        return "best_value"

    def score(self, outcome: Outcome, error: float) -> dict[str, Any]:
        return {"best_value": error, "x": outcome.solution.tolist()}

    def describe(self, result: Mapping[str, Any]) -> list[str]:
        return about_point(result)

    def draw(self, folder: Path) -> list[Path]:
        from neuroevo.analysis.figures import draw_figures  # matplotlib loads slowly

        return draw_figures(folder, None)

    def signature(self, code_hash: Callable[..., str]) -> list[Any]:
        return [code_hash(self.function)]  # it may call code that its identity does not cover

    def fingerprint(self) -> str:
        """A hash of the function's identity and the bounds, as a dataset has one of its numbers."""
        parts = (self.identity.encode(), self.box.lower.tobytes(), self.box.upper.tobytes())
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def fresh(self) -> FunctionTask:
        task = copy.copy(self)
        task.counter = Counter()
        return task

    def objective(self) -> Objective:
        return self

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        self.counter.evaluations += len(weights)
        points = weights.copy()  # the function may write to its argument
        found = self.function(points) if self.batched else [self.function(x) for x in points]
        try:
            values = _as_floats(found)
        except (TypeError, ValueError) as error:
            raise NeuroevoError(f"The function must return real numbers: {error}.") from error
        if values.size != len(points):
            raise NeuroevoError(
                f"The function gave {values.size} values for {len(points)} points. It must give "
                "one number for a point or, only if batched, one for each row of a matrix."
            )
        return values.reshape(-1)

    def solution(self, weights: Floats, mask: Bools) -> Floats:
        return weights.copy()


def _as_floats(found: Any) -> Floats:
    """NumPy's own conversion would make NaN of None, and drop an imaginary part."""
    values = np.asarray(found)
    if values.dtype.kind in "Oc":
        return np.array([float(value) for value in values.ravel().tolist()])
    return values.astype(np.float64)


def _box(bounds: Any) -> Box:
    if hasattr(bounds, "lb"):  # SciPy's Bounds
        bounds = np.column_stack([bounds.lb, bounds.ub])
    form = "bounds must hold one (lowest, highest) pair of numbers for each variable."
    try:
        pairs = np.array(bounds, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise NeuroevoError(form) from error
    require(pairs.ndim == 2 and pairs.shape[1] == 2 and len(pairs), form)
    check_limit("variables", len(pairs), MAX_WEIGHTS, "Use fewer.")
    require(
        (np.abs(pairs) <= LARGEST_BOUND).all() and (pairs[:, 0] <= pairs[:, 1]).all(),
        f"Each pair of bounds must be finite (within {LARGEST_BOUND:g}), with the lowest first.",
    )
    return Box(pairs[:, 0].copy(), pairs[:, 1].copy(), binding=True)
