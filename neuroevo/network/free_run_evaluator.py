"""Networks in free run."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.network.evaluator import Evaluator
from neuroevo.network.kernels import free_run, rows, through_time
from neuroevo.network.kernels.wiring import Steps, Wiring
from neuroevo.network.layout import Layout
from neuroevo.network.packing import Packing, lone_packing, packings_for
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


def _simulate(
    layout: Layout,
    weights: Floats,
    mask: Bools,
    wiring: Wiring,
    steps: Steps,
    totals: Floats,
    packing: Packing | None = None,
    outputs: Floats | None = None,
    tiles: Floats | None = None,
) -> None:
    """Without a `packing`, there is one network."""
    dtype = wiring.measured.dtype
    packing = packing or lone_packing(
        layout, len(steps.rows), *free_run.measure_stretches(steps.restarts), dtype
    )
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
    _simulate(layout, weights[None], mask[None], wiring, steps, np.zeros(1), outputs=outputs)
    return outputs


class FreeRunEvaluator(Evaluator[Steps]):
    """The first step must be a restart. Parts are cut at restarts."""

    def __init__(self, wiring: Wiring, steps: Steps) -> None:
        self.wiring, self.steps = wiring, steps
        super().__init__(len(steps.rows), int(steps.scored.sum()), wiring.measured.dtype)
        # Stretches that run side by side share the wait.
        self.step_seconds = 50e-9 / np.clip(steps.restarts.sum() // len(self.parts), 1, 3).item()

    def _cut(self, count: int) -> list[Steps]:
        starts = np.append(np.flatnonzero(self.steps.restarts), self.n_rows)
        even = np.linspace(0, self.n_rows, count + 1)
        cuts = np.unique(starts[np.abs(starts[:, None] - even).argmin(axis=0)])
        return [Steps(*(each[a:b] for each in self.steps)) for a, b in itertools.pairwise(cuts)]

    def squared_errors(self, layout: Layout, weights: Floats, mask: Bools) -> Floats:
        if len(weights) == 1:
            return self._summed(self._run_alone, layout, weights, mask)
        packings = packings_for(layout, len(weights), self.dtype)

        def run(layout: Layout, weights: Floats, mask: Bools, part: Steps, totals: Floats) -> None:
            first = 0
            for packing in packings:
                left = 0 if packing is packings[-1] else (len(weights) - first) % packing.at_once
                some, first = slice(first, len(weights) - left), len(weights) - left
                if len(own := totals[some]):
                    _simulate(layout, weights[some], mask[some], self.wiring, part, own, packing)

        return self._summed(run, layout, weights, mask, at_once=packings[0].at_once)

    def _run_alone(
        self, layout: Layout, weights: Floats, mask: Bools, part: Steps, totals: Floats
    ) -> None:
        _simulate(layout, weights, mask, self.wiring, part, totals)

    def _recorded(
        self, layout: Layout, weights: Floats, mask: Bools, part: Steps
    ) -> tuple[Floats, float]:
        """One network's run as tiles, and its sum of squared errors."""
        n_features = layout.n_inputs + len(self.wiring.product_slopes)
        tiles = empty_tiles(len(part.rows), n_features, layout.n_outputs, self.dtype)
        total = np.zeros(1)
        _simulate(layout, weights, mask, self.wiring, part, total, tiles=tiles)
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
