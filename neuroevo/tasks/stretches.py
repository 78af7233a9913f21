"""The rows of a series that runs pass through, and the steps that they take there."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from neuroevo.common.arrays import Ints
from neuroevo.network.free_run_evaluator import Steps
from neuroevo.tasks.training_data import TrainingData, check_enough

# A warm-up is shortened until this share of the rows is left after it.
_ROWS_LEFT = 0.6
# Short runs have at least so many rows, and cover at most this share of all.
_SHORTEST_RUN, _SHORT_SHARE = 16, 0.4
_GOLDEN = (5**0.5 - 1) / 2


def free_run_steps(data: TrainingData, rows: Ints, horizon: int) -> Steps:
    """Run through the rows in pieces of at most `horizon`, restarting also after each gap."""
    position = np.arange(len(rows))
    after_gap = np.append(True, np.diff(rows) != 1)
    into_stretch = position - np.maximum.accumulate(np.where(after_gap, position, 0))
    return Steps(rows, into_stretch % horizon == 0, data.roots[rows])


@dataclass(frozen=True, eq=False)
class Stretches:
    """Spans of rows with no gap in the inputs, each after a warm-up. Outputs may be missing."""

    data: TrainingData
    spans: list[tuple[int, int]]
    warmup: int

    @classmethod
    def of(cls, data: TrainingData, warmup: int) -> Stretches:
        """All of the data, with that warm-up unless the records are too short for it."""
        assert data.dynamics is not None
        gaps = data.between | np.isnan(data.signals[:, : data.n_inputs]).any(axis=1)
        edges = np.flatnonzero(np.diff(np.concatenate([[True], gaps, [True]]))).reshape(-1, 2)
        measured = np.flatnonzero(data.measured)
        first, end = np.searchsorted(measured, edges).T
        starts, ends = measured[first[end > first]], measured[end[end > first] - 1] + 1
        shortest = max(1, data.dynamics.longest_fixed_lag)

        def rows_left(warmup: int) -> int:
            return int(np.maximum(ends - starts - warmup, 0).sum())

        warmup = max(warmup, shortest)
        while warmup > shortest and rows_left(warmup) < _ROWS_LEFT * rows_left(shortest):
            warmup = max(shortest, warmup * 2 // 3)
        spans = [(a + warmup, b) for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        stretches = cls(data, [(a, b) for a, b in spans if b > a], warmup)
        check_enough(int(data.measured[stretches.rows].sum()), warmup)
        return stretches

    @property
    def rows(self) -> Ints:
        """All rows of all spans."""
        return np.concatenate([np.arange(0), *(np.arange(*span) for span in self.spans)])

    def thinned(self, most: int, longest: int) -> Stretches:
        """About `most` rows from all over the data, in spans of at most `longest`."""
        pieces = self._cut(longest)
        count = max(1, len(pieces) * most // len(self.rows))
        # Even steps might meet the same phase of a periodic input each time.
        places = np.argsort(np.arange(len(pieces)) * _GOLDEN % 1)[:count]
        kept = [pieces[-1 - place] for place in sorted(places, reverse=True)]
        return Stretches(self.data, kept, self.warmup)

    def steps(self, horizon: int, lead: int, starts: int = 0) -> Steps:
        """Free runs of at most `horizon` rows, each after `lead` observed ones.

        Up to `starts` short runs follow them, which teach a network to start from anywhere. At a
        horizon of 1 every step is observed, and each span is one run.
        """
        runs = self.spans if horizon == 1 else self._cut(horizon)
        length = max(self.warmup, _SHORTEST_RUN)
        short = self._cut(length) if starts > len(runs) else []
        count = min(starts - len(runs), int(len(short) * _SHORT_SHARE))
        pieces = np.array(runs + _evenly(short, max(0, count)))
        lengths = pieces[:, 1] - pieces[:, 0] + lead
        age = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        rows = np.repeat(pieces[:, 0] - lead, lengths) + age
        measured, leading = self.data.measured[rows], age < lead
        scored = np.where(measured & ~leading, self.data.roots[rows], 0.0)
        observed = measured if horizon == 1 else (measured & leading)[: len(rows) * (lead > 0)]
        return Steps(rows, age == 0, scored, observed)

    def _cut(self, longest: int) -> list[tuple[int, int]]:
        """Into pieces of about equal length, none of which starts after a missing output."""
        pieces: list[tuple[int, int]] = []
        for first, end in self.spans:
            count = -(-(end - first) // longest)
            cuts = first + np.arange(1, count) * (end - first) // count
            pieces += itertools.pairwise([first, *cuts[self.data.measured[cuts - 1]].tolist(), end])
        return pieces


def _evenly(pieces: list[tuple[int, int]], count: int) -> list[tuple[int, int]]:
    return [pieces[(2 * number + 1) * len(pieces) // (2 * count)] for number in range(count)]
