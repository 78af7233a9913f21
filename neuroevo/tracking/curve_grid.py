"""A run's best error so far, at steps that all runs share, so that MLflow can average them."""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence

from neuroevo.search.run import CurvePoint

# Round numbers of evaluations, each at most a tenth above the one before.
_DECADE = [*range(10, 20), *range(20, 50, 2), *range(50, 100, 5)]
STEPS = [*range(1, 10), *(step * 10**power for power in range(16) for step in _DECADE)]


class GridCurve:
    """At each step, the least error that a generation had reached within that many evaluations."""

    def __init__(self) -> None:
        self._points: list[tuple[int, float]] = []
        self._best = math.inf
        self._next = 0  # the first step that is not yet passed
        self._seen = 0

    def points(
        self, curve: Sequence[CurvePoint], finished: bool = False
    ) -> list[tuple[int, float]]:
        """The steps that a growing curve has passed and, if it is `finished`, the one after."""
        for point in curve[self._seen :]:
            self._pass(bisect.bisect_left(STEPS, point.evaluations, self._next))
            self._best = min(self._best, point.error)  # NaN is never the less
        self._seen = len(curve)
        if finished:
            self._pass(self._next + 1)
        return list(self._points)

    def _pass(self, until: int) -> None:
        if math.isfinite(self._best):
            self._points += [(step, self._best) for step in STEPS[self._next : until]]
        self._next = until
