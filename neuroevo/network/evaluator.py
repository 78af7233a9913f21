"""Networks evaluated on standardised data: the kernels, cut into pieces for threads."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from neuroevo.arrays import Bools, Floats, Ints
from neuroevo.network.layout import Layout
from neuroevo.threads import parallel_map, threads_for

Part = TypeVar("Part")

# Rows are summed in parts that depend on their number alone, never on the threads.
MOST_PARTS = 8
ROWS_A_PART = 2048
# A Jacobian is formed this many values at a time, which stay in the second-level cache.
BLOCK_VALUES = 64 * 1024


def count_parts(n_rows: int) -> int:
    """Into how many parts to cut that many rows: a power of two, which threads share evenly."""
    return min(MOST_PARTS, 1 << max(0, (n_rows // ROWS_A_PART).bit_length() - 1))


def shape_arguments(layout: Layout) -> tuple[Ints, int, int]:
    """How a layout is passed to a kernel."""
    return layout.codes, layout.n_inputs, layout.n_outputs


class Evaluator(ABC, Generic[Part]):
    """Sums of squared errors on one set of data, and their derivatives."""

    parts: list[Part]
    n_rows: int  # that are computed
    n_scored: int  # whose errors count
    dtype: np.dtype[Any]

    def squared_errors(self, layout: Layout, weights: Floats, mask: Bools) -> Floats:
        """For each individual."""
        return self._summed(self._squared_errors, layout, weights, mask, ())

    def gradients(self, layout: Layout, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        """The squared errors of each individual, and their gradient."""
        totals = self._summed(self._gradients, layout, weights, mask, (layout.n_weights + 1,))
        return totals[:, -1], totals[:, :-1]

    def grams(self, layout: Layout, weights: Floats, mask: Bools, live: Bools) -> list[Floats]:
        """For each individual [J r]'[J r], over its live weights. It needs float64 data."""
        columns = np.where(live, live.cumsum(axis=1) - 1, -1)

        def gram(job: tuple[int, Part]) -> Floats:
            row, part = job
            one = slice(row, row + 1)
            with np.errstate(over="ignore", invalid="ignore"):  # callers check for divergence
                return self._gram(layout, weights[one], mask[one], columns[row], part)

        n_live = int(live.sum()) / len(live)
        seconds = len(live) * self.n_rows * layout.n_outputs * n_live * (n_live + 30) * 2e-11
        jobs = list(itertools.product(range(len(weights)), self.parts))
        grams, n_parts = parallel_map(gram, jobs, seconds), len(self.parts)
        starts = range(0, len(grams), n_parts)
        return [sum(grams[start + 1 : start + n_parts], grams[start]) for start in starts]

    def _summed(
        self,
        kernel: Callable[[Layout, Floats, Bools, Part, Floats], None],
        layout: Layout,
        weights: Floats,
        mask: Bools,
        shape: tuple[int, ...],
    ) -> Floats:
        size, n_parts = len(weights), len(self.parts)
        totals = np.zeros((n_parts, size, *shape))
        unit_seconds = (layout.n_inputs + 12) * self.dtype.itemsize * 3e-12
        seconds = size * self.n_rows * layout.n_units * unit_seconds * (2 if shape else 1)
        threads = threads_for(seconds)
        groups = 1 if threads == 1 else -(-2 * threads // n_parts)
        multiple = self._individuals_at_once(size) if not shape else 1
        group = -(-size // (groups * multiple)) * multiple

        def run(job: tuple[int, int]) -> None:
            part, rows = job[0], slice(job[1], job[1] + group)
            kernel(layout, weights[rows], mask[rows], self.parts[part], totals[part, rows])

        parallel_map(run, list(itertools.product(range(n_parts), range(0, size, group))), seconds)
        total: Floats = totals[0]
        for part in range(1, n_parts):
            total += totals[part]
        return total

    def _individuals_at_once(self, size: int) -> int:
        """How many individuals the loss kernel takes for the price of one."""
        return 1

    @abstractmethod
    def _squared_errors(
        self, layout: Layout, weights: Floats, mask: Bools, part: Part, totals: Floats
    ) -> None: ...

    @abstractmethod
    def _gradients(
        self, layout: Layout, weights: Floats, mask: Bools, part: Part, totals: Floats
    ) -> None: ...

    @abstractmethod
    def _gram(
        self, layout: Layout, weights: Floats, mask: Bools, columns: Ints, part: Part
    ) -> Floats: ...
