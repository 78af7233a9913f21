"""The rows on which every individual is trained, and those held out to judge it."""

from __future__ import annotations

from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Ints
from neuroevo.data.folds import assign_folds, related_rows
from neuroevo.network.free_run_evaluator import Steps
from neuroevo.tasks.design import Design
from neuroevo.tasks.stretches import Stretches
from neuroevo.tasks.training_data import TrainingData, check_enough

# A long series is sampled in about this many spans, and no run in its training is longer than so.
_SPANS, _LONGEST_RUN = 4, 3_000
# A fold of a series has so many blocks. Short ones would let a network interpolate a slow drift.
_BLOCKS = 2
# The longest runs are joined by short ones, until there are this many starts.
STARTS = 40


class Folds:
    """Blocks of a series, or random rows of a table with duplicates and groups kept together.

    There are `count` folds. `rows` are those in use, of `n_available`, and `is_partial` says that
    some were left out. `longest` is the rows of the longest run, and 1 for errors of one step.
    """

    def __init__(
        self,
        data: TrainingData,
        count: int,
        held: int | None,
        warmup: int,
        most: float,
        horizon: float,
    ) -> None:
        """Hold out the fold `held` of `count`, among about `most` rows at most."""
        self.count, self.stretches, self.longest, self.warmup = count, None, 1, 0
        self.everything, self.most_horizon = None, horizon
        self.groups: Ints | None = None  # of a table's rows, numbered from 0
        self._steps: dict[tuple[int, int, bool], Steps] = {}
        if data.dynamics:
            self.stretches = Stretches.of(data, warmup)
            self.n_available, self.warmup = len(self.stretches.rows), self.stretches.warmup
            self.everything = self.stretches
            if self.n_available > most:
                self.stretches = self.stretches.thinned(int(most), int(most) // _SPANS)
            self.longest = int(
                min(horizon, max(end - first for first, end in self.stretches.spans))
            )
            if self.n_available > 2 * _LONGEST_RUN and horizon == np.inf:
                self.longest = min(self.longest, _LONGEST_RUN)
            rows = self.stretches.rows
            rows = rows[data.measured[rows]]
            # The first fold has the end of the data, which is most like a test.
            folds: Ints = np.arange(len(rows))[::-1] * _BLOCKS * count // len(rows) % count
        else:
            rows, rng = np.flatnonzero(data.measured), np.random.default_rng(0)
            check_enough(len(rows), 0)
            self.n_available = len(rows)
            if len(rows) > most:
                rows = np.sort(rng.choice(rows, int(most), replace=False))
            groups = None if data.groups is None else data.groups[rows]
            related = related_rows(data.signals[rows, : data.n_inputs], groups)
            folds = assign_folds(related, count, rng)
            self.groups = None if groups is None else related
        self.rows, self.is_held = rows, np.zeros(len(data.signals), np.bool_)
        # If all rows are related, none can be held out, and the fitted ones have to judge.
        self.is_held[rows] = (folds == held) & (folds != held).any()
        self.is_partial = self.n_available > most
        self.fitted = rows[~self.is_held[rows]]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_steps": {}}

    def course(self, design: Design, horizon: int, whole: bool) -> Ints | Steps:
        """Where a design's error over that horizon is taken: on the fitted rows, or on all."""
        by_rows = not design.feeds_back or (horizon == 1 and not design.is_observer)
        if self.stretches is None or by_rows:
            return self.rows if whole else self.fitted
        if (key := (horizon, design.lead, whole)) not in self._steps:
            steps = self.stretches.steps(horizon, design.lead, STARTS * (horizon >= self.longest))
            self._steps[key] = steps if whole else _without(steps, self.is_held[steps.rows])
        return self._steps[key]


def _without(steps: Steps, held: Bools) -> Steps:
    """A run passes through those steps unscored, and ends after its last scored one."""
    scored, places = np.where(held, 0.0, steps.scored), np.arange(len(held))
    firsts = np.flatnonzero(steps.restarts)
    lasts = np.maximum.reduceat(np.where(scored > 0, places, -1), firsts)
    kept = places <= lasts[np.cumsum(steps.restarts) - 1]
    observed = steps.observed[kept] if len(steps.observed) else steps.observed
    return Steps(steps.rows[kept], steps.restarts[kept], scored[kept], observed)
