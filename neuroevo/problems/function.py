"""A user's function of a point within bounds, as something to minimise."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from neuroevo.arrays import Bools, Floats
from neuroevo.errors import require
from neuroevo.search.objective import Box, Counter, Objective, Task


class FunctionTask(Task, Objective):
    """`function` takes one point, or if `batched` rows of points, and gives a value for each."""

    def __init__(
        self, function: Callable[[Floats], Any], bounds: Any, batched: bool = False
    ) -> None:
        pairs = np.array(bounds, dtype=np.float64)
        require(
            pairs.ndim == 2 and pairs.shape[1] == 2 and len(pairs),
            "bounds must hold one (lowest, highest) pair for each variable.",
        )
        require(
            np.isfinite(pairs).all() and (pairs[:, 0] <= pairs[:, 1]).all(),
            "Each pair of bounds must be finite, with the lowest value first.",
        )
        self.function, self.batched = function, batched
        self.box = Box(pairs[:, 0].copy(), pairs[:, 1].copy(), binding=True)
        self.counter = Counter()

    def fresh(self) -> FunctionTask:
        """The same task with no evaluations counted, for a new run."""
        task = copy.copy(self)
        task.counter = Counter()
        return task

    def objective(self) -> Objective:
        return self

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        self.counter.evaluations += len(weights)
        points = weights.copy()  # the function may write to its argument
        found = self.function(points) if self.batched else [self.function(x) for x in points]
        values = np.asarray(found, dtype=np.float64)
        require(
            values.size == len(points),
            f"The function gave {values.size} values for {len(points)} points. It must give one "
            "number for each point.",
        )
        return values.reshape(-1)

    def solution(self, weights: Floats, mask: Bools) -> Floats:
        return weights.copy()
