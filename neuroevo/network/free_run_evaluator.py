"""Networks in free run."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from neuroevo.arrays import Bools, Floats
from neuroevo.network.evaluator import Evaluator
from neuroevo.network.kernels import free_run, rows, through_time
from neuroevo.network.kernels.free_run import Steps, Wiring
from neuroevo.network.kernels.vectors import NARROW, REGISTER_BYTES, WIDE, lanes
from neuroevo.network.layout import Layout
from neuroevo.network.row_evaluator import empty_tiles, tiles_gram
from neuroevo.network.terms import Regressor, lagged

__all__ = ["FreeRunEvaluator", "Steps", "Wiring", "trajectory", "wire"]

# Weights beyond this much no longer stay in the first-level cache.
_CACHED_BYTES = 32 * 1024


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
    sources, columns = pairs[:n_measured], signals[:, :n_inputs]
    mixing: Floats = np.eye(len(pairs) - n_measured)
    if basis is not None:
        columns = lagged(signals, regressors[:n_measured]) @ basis[:n_measured, :n_measured].T
        sources = np.column_stack([np.arange(n_measured), np.zeros(n_measured, dtype=np.int64)])
        mixing = basis[n_measured:, n_measured:]
    # The latest output comes last in each sum, as all the rest can be added while it is awaited.
    by_age = np.argsort(-pairs[n_measured:, 1], kind="stable")
    features, places = mixing[:, by_age].nonzero()
    tapped = by_age[places]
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


class _Packing(NamedTuple):
    """How networks fill the lanes. It affects the rounding, so no thread chooses its own."""

    width: tuple[int, ...]
    at_once: int  # networks in a vector, each split over as many lanes as that leaves it


def _cycles(layout: Layout, packing: _Packing, dtype: np.dtype[Any]) -> float:
    """Roughly what one step of one vector takes."""
    shares = lanes(dtype, packing.width) // packing.at_once
    units = sum(-(-count // shares) for count in Counter(layout.activations).values())
    a_step, a_unit = 65 + 7 * layout.n_inputs, 14 + 5 * layout.n_inputs
    if packing.width == NARROW:
        a_step, a_unit = 55 + 5 * layout.n_inputs, 10 + 2 * layout.n_inputs
    if units * layout.unit_size * len(packing.width) * REGISTER_BYTES > _CACHED_BYTES:
        a_unit += a_unit // 2
    return a_step + 7 * shares.bit_length() + units * a_unit


@functools.lru_cache(1024)
def _packings(layout: Layout, size: int, dtype: np.dtype[Any]) -> tuple[_Packing, ...]:
    """The quickest way to run that many networks: each packing takes as many as fill its vectors,
    and the last takes all that are left.
    """
    widths = (NARROW, WIDE) if size > 1 else (NARROW,)  # which spares most fits a compilation
    choices = [_Packing(w, 1 << k) for w in widths for k in range(lanes(dtype, w).bit_length())]
    cycles = {packing: _cycles(layout, packing, dtype) for packing in choices}

    @functools.cache
    def quickest(count: int) -> tuple[float, tuple[_Packing, ...]]:
        ways = []
        for packing in choices:
            full, left = divmod(count, packing.at_once)
            more, others = quickest(left) if full and left else (0.0, ())
            ways.append((max(1, full) * cycles[packing] + more, (packing, *others)))
        return min(ways)

    return quickest(size)[1]


def _simulate(
    layout: Layout,
    weights: Floats,
    mask: Bools,
    wiring: Wiring,
    steps: Steps,
    totals: Floats,
    packing: _Packing,
    outputs: Floats | None = None,
    tiles: Floats | None = None,
) -> None:
    dtype = wiring.measured.dtype
    free_run.simulate(
        weights,
        mask,
        *layout.kernel_shape,
        wiring,
        steps,
        *packing,
        totals,
        np.empty((0, 0)) if outputs is None else outputs,
        np.empty((0, 0, 0), dtype) if tiles is None else tiles,
    )


def trajectory(
    layout: Layout, weights: Floats, mask: Bools, wiring: Wiring, steps: Steps
) -> Floats:
    """One network's outputs, steps x outputs."""
    outputs = np.empty((len(steps.rows), layout.n_outputs))
    packing = _packings(layout, 1, wiring.measured.dtype)[0]
    _simulate(layout, weights[None], mask[None], wiring, steps, np.zeros(1), packing, outputs)
    return outputs


class FreeRunEvaluator(Evaluator[Steps]):
    """The first step must be a restart. Parts are cut at restarts."""

    step_seconds = 50e-9

    def __init__(self, wiring: Wiring, steps: Steps) -> None:
        self.wiring, self.steps = wiring, steps
        super().__init__(len(steps.rows), int(steps.scored.sum()), wiring.measured.dtype)

    def _cut(self, count: int) -> list[Steps]:
        starts = np.append(np.flatnonzero(self.steps.restarts), self.n_rows)
        even = np.linspace(0, self.n_rows, count + 1)
        cuts = np.unique(starts[np.abs(starts[:, None] - even).argmin(axis=0)])
        return [Steps(*(each[a:b] for each in self.steps)) for a, b in itertools.pairwise(cuts)]

    def squared_errors(self, layout: Layout, weights: Floats, mask: Bools) -> Floats:
        packings = _packings(layout, len(weights), self.dtype)

        def run(layout: Layout, weights: Floats, mask: Bools, part: Steps, totals: Floats) -> None:
            first = 0
            for packing in packings:
                left = 0 if packing is packings[-1] else (len(weights) - first) % packing.at_once
                some, first = slice(first, len(weights) - left), len(weights) - left
                if len(own := totals[some]):
                    _simulate(layout, weights[some], mask[some], self.wiring, part, own, packing)

        return self._summed(run, layout, weights, mask, at_once=packings[0].at_once)

    def _recorded(
        self, layout: Layout, weights: Floats, mask: Bools, part: Steps
    ) -> tuple[Floats, float]:
        """One network's run as tiles, and its sum of squared errors."""
        n_features = layout.n_inputs + len(self.wiring.product_slopes)
        tiles = empty_tiles(len(part.rows), n_features, layout.n_outputs, self.dtype)
        total, packing = np.zeros(1), _packings(layout, 1, self.dtype)[0]
        _simulate(layout, weights, mask, self.wiring, part, total, packing, tiles=tiles)
        return tiles, float(total[0])

    def _gradients(
        self, layout: Layout, weights: Floats, mask: Bools, part: Steps, totals: Floats
    ) -> None:
        for row in range(len(weights)):
            one = slice(row, row + 1)
            network = (weights[one], mask[one], *layout.kernel_shape)
            tiles, total = self._recorded(layout, weights[one], mask[one], part)
            through_time.retarget(*network, self.wiring, part, tiles)
            rows.gradients(*network, tiles, totals[one])
            totals[row, -1] = total

    def _gram(
        self, layout: Layout, weights: Floats, mask: Bools, live: Bools, part: Steps, gram: Floats
    ) -> None:
        tiles, _ = self._recorded(layout, weights, mask, part)
        tiles_gram(layout, weights, mask, live, tiles, gram, self.wiring, part)
