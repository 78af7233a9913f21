"""Networks on independent rows: a table, or a series one step ahead."""

from __future__ import annotations

from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.threads import in_python, parallel_map, threads_for
from neuroevo.network.evaluator import Evaluator, Lone
from neuroevo.network.kernels import rows
from neuroevo.network.kernels.gram import fill_gram
from neuroevo.network.kernels.vectors import aligned_zeros, lanes
from neuroevo.network.kernels.wiring import Steps, Wiring
from neuroevo.network.layout import Layout

# A Jacobian is formed this many values at a time, which stay in the second-level cache.
BLOCK_VALUES = 32 * 1024
_NO_CEILINGS = _UNWEIGHTED = np.empty(0)


def empty_tiles(n_rows: int, n_features: int, n_outputs: int, dtype: Any) -> Floats:
    """Tiles that hold only padding."""
    n_lanes = lanes(dtype)
    tiles: Floats = aligned_zeros(
        (-(-n_rows // n_lanes), n_features + n_outputs + 1, n_lanes), dtype
    )
    return tiles


def to_tiles(
    x: Floats, y: Floats, product_slopes: Floats, dtype: Any, roots: Floats | None = None
) -> Floats:
    """Rows of inputs and targets as the row kernels take them, with their weights' roots."""
    (n_rows, n_inputs), n_outputs = x.shape, y.shape[1]
    tiles = empty_tiles(n_rows, n_inputs + len(product_slopes), n_outputs, dtype)
    roots = _UNWEIGHTED if roots is None else roots
    rows.fill_tiles(np.ascontiguousarray(x.T), np.ascontiguousarray(y.T), roots, tiles)
    if len(product_slopes):
        rows.fill_logarithms(tiles, product_slopes.astype(dtype))
    return tiles


def row_outputs(
    layout: Layout, weights: Floats, mask: Bools, x: Floats, product_slopes: Floats
) -> Floats:
    """One network's outputs for each row of `x`, in float64."""
    tiles = to_tiles(x, x[:, :0], product_slopes, np.float64)
    y = np.empty((len(tiles), layout.n_outputs, tiles.shape[2]))
    rows.outputs(weights[None], mask[None], *layout.kernel_shape, tiles, y)
    return untiled(y, len(x))


def untiled(tiles: Floats, n_rows: int) -> Floats:
    """From tiles x columns x lanes to rows x columns."""
    return tiles.transpose(0, 2, 1).reshape(len(tiles) * tiles.shape[2], tiles.shape[1])[:n_rows]


def tiles_gram(
    layout: Layout,
    weights: Floats,
    mask: Bools,
    live: Bools,
    tiles: Floats,
    gram: Floats,
    wiring: Wiring | None = None,
    steps: Steps | None = None,
) -> None:
    """`fill_gram`, on independent rows or on the tiles of a free run."""
    network = weights, mask, *layout.kernel_shape
    fill_gram(*network, live, tiles, wiring, steps, BLOCK_VALUES, gram, in_python())


class RowEvaluator(Evaluator[Floats]):
    """`product_slopes` has one value an input, or none if no layout has a product unit."""

    def __init__(
        self, x: Floats, y: Floats, product_slopes: Floats, dtype: Any, roots: Floats | None = None
    ) -> None:
        self._tiles = to_tiles(x, y, product_slopes, dtype, roots)
        super().__init__(
            np.ones(len(x), np.bool_) if roots is None else roots > 0, self._tiles.dtype
        )

    def _cut(self, count: int) -> list[Floats]:
        n_tiles = len(self._tiles)
        count = min(count, max(1, n_tiles))
        return [
            self._tiles[n_tiles * k // count : n_tiles * (k + 1) // count] for k in range(count)
        ]

    def squared_errors(self, layout: Layout, weights: Floats, mask: Bools) -> Floats:
        return self._summed(self._squared_errors, layout, weights, mask)

    def squared_errors_below(
        self, layout: Layout, weights: Floats, mask: Bools, ceilings: Floats, count: float = 1.0
    ) -> Floats:
        """A network is given up on its running total, so threads share networks and not rows."""
        size = len(weights)
        seconds = self._seconds(layout, size) * 0.6
        if (threads := threads_for(seconds)) == 1:
            return self._running_totals(layout, weights, mask, ceilings, count)

        def run(some: slice) -> Floats:
            return self._running_totals(layout, weights[some], mask[some], ceilings[some], count)

        group = -(-size // (3 * threads))
        groups = [slice(first, first + group) for first in range(0, size, group)]
        return np.concatenate(parallel_map(run, groups, seconds))

    def _running_totals(
        self, layout: Layout, weights: Floats, mask: Bools, ceilings: Floats, count: float
    ) -> Floats:
        totals = np.zeros(len(weights))
        for part in self.parts:
            rows.squared_errors(weights, mask, *layout.kernel_shape, part, ceilings, count, totals)
        return totals

    def _squared_errors(
        self, layout: Layout, weights: Floats, mask: Bools, part: Floats, totals: Floats
    ) -> None:
        rows.squared_errors(weights, mask, *layout.kernel_shape, part, _NO_CEILINGS, 1.0, totals)

    def _gradients(
        self, layout: Layout, weights: Floats, mask: Bools, part: Floats, totals: Floats
    ) -> None:
        rows.gradients(weights, mask, *layout.kernel_shape, part, totals)

    def _gram(
        self, layout: Layout, weights: Floats, mask: Bools, live: Bools, part: Floats, gram: Floats
    ) -> None:
        tiles_gram(layout, weights, mask, live, part, gram)

    def tiles(self, layout: Layout, weights: Floats, mask: Bools) -> Floats:
        return self._tiles

    def errors(self, layout: Layout, weights: Floats, mask: Bools) -> Floats:
        tiles = self._tiles
        y = np.empty((len(tiles), layout.n_outputs, tiles.shape[2]))
        rows.outputs(weights, mask, *layout.kernel_shape, tiles, y)
        return untiled((y - tiles[:, -1 - layout.n_outputs : -1]) * tiles[:, -1:], self.n_rows)

    def lone(self, layout: Layout, mask: Bools, live: Bools) -> Lone:
        def squared_error(weights: Floats) -> float:
            total = np.zeros(1)
            self._squared_errors(layout, weights, mask, self._tiles, total)
            return total.item()

        def fill(weights: Floats, gram: Floats) -> None:
            tiles_gram(layout, weights, mask, live, self._tiles, gram)

        return Lone(squared_error, fill)
