"""Networks in free run."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any

import numpy as np

from neuroevo.arrays import Bools, Floats, Ints
from neuroevo.network.evaluator import Evaluator, count_parts, shape_arguments
from neuroevo.network.kernels import free_run, rows, through_time
from neuroevo.network.kernels.free_run import Steps, Wiring
from neuroevo.network.kernels.vectors import NARROW, WIDE, aligned_zeros, lanes
from neuroevo.network.layout import Layout
from neuroevo.network.row_evaluator import empty_tiles, tiles_gram
from neuroevo.network.terms import Regressor, lagged

__all__ = ["FreeRunEvaluator", "Steps", "Wiring", "trajectory", "wire"]


def wire(
    signals: Floats,
    fixed: Floats,
    regressors: tuple[Regressor, ...],
    product_slopes: Floats,
    dtype: Any,
    basis: Floats | None = None,
) -> Wiring:
    """Connect a network to standardised signals, whose last columns are the outputs.

    Lags of inputs must precede lags of outputs among the regressors. With a `basis`, the
    network sees `basis @ regressors`, which may not mix those two kinds.
    """
    n_inputs = signals.shape[1] - fixed.shape[1]
    pairs = np.array(regressors, dtype=np.int64).reshape(-1, 2)
    n_measured = int((pairs[:, 0] < n_inputs).sum())
    sources, columns = pairs[:n_measured], signals
    mixing: Floats = np.eye(len(pairs) - n_measured)
    if basis is not None:
        columns = lagged(signals, regressors[:n_measured]) @ basis[:n_measured, :n_measured].T
        sources = np.column_stack([np.arange(n_measured), np.zeros(n_measured, dtype=np.int64)])
        mixing = basis[n_measured:, n_measured:]
    features, tapped = mixing.nonzero()
    taps = pairs[n_measured:][tapped] - [n_inputs, 0]
    return Wiring(
        np.ascontiguousarray(columns, dtype),
        np.ascontiguousarray(sources),
        np.searchsorted(features, np.arange(len(mixing) + 1)),
        taps,
        mixing[features, tapped].astype(dtype),
        int(taps[:, 1].max(initial=0)),
        np.ascontiguousarray(signals[:, n_inputs:], dtype),
        np.ascontiguousarray(fixed, dtype),
        product_slopes.astype(dtype),
    )


def _simulate(
    layout: Layout,
    weights: Floats,
    mask: Bools,
    wiring: Wiring,
    steps: Steps,
    totals: Floats,
    split: bool,
    outputs: Floats | None = None,
    tiles: Floats | None = None,
) -> None:
    dtype = wiring.measured.dtype
    free_run.simulate(
        weights,
        mask,
        *shape_arguments(layout),
        wiring,
        steps,
        NARROW if split else _width(len(weights), dtype),
        split,
        totals,
        np.empty((0, 0)) if outputs is None else outputs,
        np.empty((0, 0, 0), dtype) if tiles is None else tiles,
    )


def _width(size: int, dtype: Any) -> tuple[int, ...]:
    """Wide vectors are faster only while most of their lanes are in use."""
    return WIDE if size > 2 * lanes(dtype, NARROW) else NARROW


def _splits(layout: Layout, size: int, dtype: Any) -> bool:
    """Whether so few networks are quicker one by one, with their units spread over the lanes."""
    n_lanes = lanes(dtype, NARROW)
    if size >= n_lanes:
        return False
    units_a_lane = sum(-(-count // n_lanes) for count in Counter(layout.activations).values())
    return size * (units_a_lane + 1) <= layout.n_units


def trajectory(
    layout: Layout, weights: Floats, mask: Bools, wiring: Wiring, steps: Steps
) -> Floats:
    """One network's outputs, steps x outputs."""
    outputs = np.empty((len(steps.rows), layout.n_outputs))
    split = _splits(layout, 1, wiring.measured.dtype)
    _simulate(layout, weights[None], mask[None], wiring, steps, np.zeros(1), split, outputs)
    return outputs


class FreeRunEvaluator(Evaluator[Steps]):
    """The first step must be a restart. Parts are cut at restarts."""

    step_seconds = 50e-9

    def __init__(self, wiring: Wiring, steps: Steps) -> None:
        self.wiring = wiring
        self.dtype = wiring.measured.dtype
        self.n_rows, self.n_scored = len(steps.rows), int(steps.scored.sum())
        starts = np.append(np.flatnonzero(steps.restarts), self.n_rows)
        even = np.linspace(0, self.n_rows, count_parts(self.n_rows) + 1)
        cuts = np.unique(starts[np.abs(starts[:, None] - even).argmin(axis=0)])
        self.parts = [Steps(*(each[a:b] for each in steps)) for a, b in itertools.pairwise(cuts)]

    def squared_errors(self, layout: Layout, weights: Floats, mask: Bools) -> Floats:
        # Splitting changes the rounding, so it may not depend on a thread's share.
        split = _splits(layout, len(weights), self.dtype)

        def run(layout: Layout, weights: Floats, mask: Bools, part: Steps, totals: Floats) -> None:
            _simulate(layout, weights, mask, self.wiring, part, totals, split)

        at_once = 1 if split else lanes(self.dtype, _width(len(weights), self.dtype))
        return self._summed(run, layout, weights, mask, at_once=at_once)

    def _recorded(
        self, layout: Layout, weights: Floats, mask: Bools, part: Steps
    ) -> tuple[Floats, float]:
        """One network's run as tiles, and its sum of squared errors."""
        n_features = layout.n_inputs + len(self.wiring.product_slopes)
        tiles = empty_tiles(len(part.rows), n_features, layout.n_outputs, self.dtype)
        total, split = np.zeros(1), _splits(layout, 1, self.dtype)
        _simulate(layout, weights, mask, self.wiring, part, total, split, tiles=tiles)
        return tiles, float(total[0])

    def _gradients(
        self, layout: Layout, weights: Floats, mask: Bools, part: Steps, totals: Floats
    ) -> None:
        for row in range(len(weights)):
            one = slice(row, row + 1)
            network = (weights[one], mask[one], *shape_arguments(layout))
            tiles, total = self._recorded(layout, weights[one], mask[one], part)
            through_time.retarget(*network, self.wiring, part, tiles)
            rows.gradients(*network, tiles, totals[one])
            totals[row, -1] = total

    def _gram(
        self, layout: Layout, weights: Floats, mask: Bools, columns: Ints, part: Steps
    ) -> Floats:
        tiles, _ = self._recorded(layout, weights, mask, part)
        size, n_lanes = int(columns.max()) + 2, tiles.shape[2]
        # Whole vectors, and one register more to keep the steps out of each other's cache set.
        padded = -(-size // n_lanes) * n_lanes + lanes(np.float64, NARROW)
        ring = 1 << (n_lanes + self.wiring.longest_lag - 1).bit_length()
        history = aligned_zeros((layout.n_outputs, ring, padded), np.float64)
        network = (weights, mask, *shape_arguments(layout))

        def propagate(first_step: int, some: Floats, block: Floats, traces: Floats) -> None:
            through_time.propagate(
                *network, self.wiring, part, first_step, history, some, block, size, traces
            )

        return tiles_gram(layout, weights, mask, columns, tiles, propagate)
