"""Networks evaluated on standardised data: the kernels, cut into pieces for threads."""

from __future__ import annotations

import bisect
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.threads import parallel_map, threads_for
from neuroevo.network.kernels.gram import join_parts, product_shape
from neuroevo.network.layout import Layout

Rows = TypeVar("Rows")

# Rows are summed in parts that depend on the work alone, never on the threads.
MOST_PARTS = 8
ROWS_A_PART = 2048
# A Jacobian has two parts once it pays for a second thread, and more only when they cost little.
JACOBIAN_PARTS_FROM_SECONDS = (3e-4, 3e-3, 6e-3)


class Lone(NamedTuple):
    """The kernels for one structure on one thread, with little but its weights left to pass."""

    squared_error: Callable[[Floats], float]
    fill_gram: Callable[[Floats, Floats], None]  # into an array of `product_shape`


class Evaluator(ABC, Generic[Rows]):
    """Sums of squared errors on one set of data, and their derivatives."""

    step_seconds = 0.0  # what a row costs in waiting for the one before it

    def __init__(self, scored: Bools, dtype: np.dtype[Any]) -> None:
        """`scored` says for each row that is computed whether its error counts."""
        n_rows, self.n_scored = len(scored), int(np.count_nonzero(scored))
        self.n_rows, self.scored, self.dtype = n_rows, scored, dtype
        self._term_seconds = n_rows * dtype.itemsize * 2e-12
        self._cuts: dict[int, list[Rows]] = {}
        # A power of two, which threads share evenly.
        count = 1 << max(0, (n_rows // ROWS_A_PART).bit_length() - 1)
        self.parts = self._in_parts(min(MOST_PARTS, count))

    @abstractmethod
    def squared_errors(self, layout: Layout, weights: Floats, mask: Bools) -> Floats:
        """For each individual."""

    def squared_errors_below(
        self, layout: Layout, weights: Floats, mask: Bools, ceilings: Floats, count: float = 1.0
    ) -> Floats:
        """The same, but a sum that is above `count` times its ceiling may become infinity."""
        return self.squared_errors(layout, weights, mask)

    def gradients(self, layout: Layout, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        """The squared errors of each individual, and their gradient."""
        totals = self._summed(self._gradients, layout, weights, mask, (layout.n_weights + 1,))
        return totals[:, -1], totals[:, :-1]

    def grams(
        self, layout: Layout, weights: Floats, mask: Bools, live: Bools, scale: float = 1.0
    ) -> list[Floats]:
        """For each individual scale [J r]'[J r], over its live weights. It needs float64 data."""
        sizes = [int(np.count_nonzero(row)) for row in live]
        n_live = sum(sizes) / len(sizes)
        row_seconds = layout.n_outputs * n_live * (n_live + 30) * 1e-11 + self.step_seconds
        seconds = self.n_rows * row_seconds
        n_parts = 1 << bisect.bisect(JACOBIAN_PARTS_FROM_SECONDS, seconds)
        parts = self._in_parts(min(n_parts, max(2, len(self.parts))))

        def gram_of(row: int) -> Floats:
            size, one = sizes[row], slice(row, row + 1)
            sums, gram = np.empty((len(parts), *product_shape(size))), np.empty((size + 1,) * 2)

            def fill(part: int) -> None:
                self._gram(layout, weights[one], mask[one], live[row], parts[part], sums[part])

            parallel_map(fill, range(len(parts)), seconds)  # threads share it if it is alone
            join_parts(sums, scale, gram)
            return gram

        return parallel_map(gram_of, range(len(live)), len(live) * seconds)

    @abstractmethod
    def lone(self, layout: Layout, mask: Bools, live: Bools) -> Lone:
        """For a population of one that is trained in many small steps. It needs float64 data."""

    @abstractmethod
    def tiles(self, layout: Layout, weights: Floats, mask: Bools) -> Floats:
        """The rows as a population of one meets them."""

    @abstractmethod
    def errors(self, layout: Layout, weights: Floats, mask: Bools) -> Floats:
        """The weighted errors of a population of one, rows x outputs. It needs float64 data."""

    def _in_parts(self, count: int) -> list[Rows]:
        if count not in self._cuts:
            self._cuts[count] = self._cut(count)
        return self._cuts[count]

    @abstractmethod
    def _cut(self, count: int) -> list[Rows]:
        """The rows in at most that many parts, of about equal length."""

    def _seconds(self, layout: Layout, size: int) -> float:
        """About how long one thread computes for the errors of that many networks."""
        return self._term_seconds * size * layout.n_units * (layout.n_inputs + 12)

    def _summed(
        self,
        kernel: Callable[[Layout, Floats, Bools, Rows, Floats], None],
        layout: Layout,
        weights: Floats,
        mask: Bools,
        shape: tuple[int, ...] = (),
        at_once: int = 1,
    ) -> Floats:
        """`kernel` takes `at_once` individuals for the price of one, and gives `shape` for each."""
        size, n_parts = len(weights), len(self.parts)
        totals = np.zeros((n_parts, size, *shape))
        passes = -(-size // at_once)
        seconds = self._seconds(layout, size) * (2 if shape else 1)
        seconds += self.n_rows * passes * self.step_seconds
        threads = threads_for(seconds)
        if threads == 1:
            for index, part in enumerate(self.parts):
                kernel(layout, weights, mask, part, totals[index])
        else:
            groups = -(-2 * threads // n_parts)
            group = -(-passes // groups) * at_once

            def run(job: tuple[int, int]) -> None:
                part, rows = job[0], slice(job[1], job[1] + group)
                kernel(layout, weights[rows], mask[rows], self.parts[part], totals[part, rows])

            jobs = list(itertools.product(range(n_parts), range(0, size, group)))
            parallel_map(run, jobs, seconds)
        total: Floats = totals[0]
        if n_parts > 1:
            with np.errstate(over="ignore", invalid="ignore"):  # callers check for divergence
                for index in range(1, n_parts):
                    total += totals[index]
        return total

    @abstractmethod
    def _gradients(
        self, layout: Layout, weights: Floats, mask: Bools, part: Rows, totals: Floats
    ) -> None: ...

    @abstractmethod
    def _gram(
        self, layout: Layout, weights: Floats, mask: Bools, live: Bools, part: Rows, gram: Floats
    ) -> None: ...
