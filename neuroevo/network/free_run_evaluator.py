"""Networks in free run."""

from __future__ import annotations

import itertools
from functools import cached_property
from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.threads import in_python
from neuroevo.network.evaluator import Evaluator, Lone
from neuroevo.network.kernels import free_run, rows, through_time
from neuroevo.network.kernels.wiring import Steps, Wiring
from neuroevo.network.layout import Layout
from neuroevo.network.packing import Packing, exact_turns, lone_packing, most_turns, packings_for
from neuroevo.network.row_evaluator import empty_tiles, tiles_gram
from neuroevo.network.terms import Regressor

__all__ = [
    "FreeRunEvaluator",
    "Steps",
    "Wiring",
    "kernel_signals",
    "recorded",
    "trajectory",
    "wire",
]


def kernel_signals(signals: Floats, fixed: Floats, dtype: Any) -> tuple[Floats, Floats, Floats]:
    """Standardised inputs, outputs and fixed terms, as any number of wirings can share them."""
    inputs, outputs = np.hsplit(signals, [signals.shape[1] - fixed.shape[1]])
    inputs, outputs, fixed = (np.ascontiguousarray(x, dtype) for x in (inputs, outputs, fixed))
    return inputs, outputs, fixed


def wire(
    signals: tuple[Floats, Floats, Floats],
    regressors: tuple[Regressor, ...],
    product_slopes: Floats,
    basis: Floats | None = None,
    n_states: int = 0,
) -> Wiring:
    """Connect a network to `kernel_signals`.

    Lags of inputs must come first among the regressors. With a `basis`, the network sees
    `basis @ regressors`, which must leave those first ones as they are.
    """
    inputs, outputs, fixed = signals
    n_inputs, n_outputs, dtype = inputs.shape[1], outputs.shape[1], outputs.dtype
    pairs = np.array(regressors, dtype=np.int64).reshape(-1, 2)
    n_sources = int((pairs[:, 0] < n_inputs).sum())
    fed_back = pairs[n_sources:] - [n_inputs, 0]
    mixing = np.eye(len(fed_back)) if basis is None else basis[n_sources:, n_sources:]
    # The latest output comes last in each sum, as all the rest can be added while it is awaited.
    by_age = np.argsort(-fed_back[:, 1], kind="stable")
    features, places = mixing[:, by_age].nonzero()
    tapped = by_age[places]
    channels, lags = fed_back[tapped].T
    reach = np.zeros(2 * n_outputs + n_states, np.int64)
    np.maximum.at(reach, channels, lags)
    longest = int(lags.max(initial=0))
    # An innovation depends on its output. Links are sorted by output, the oldest first.
    linked = np.where(channels < n_outputs, channels, channels - n_outputs)
    keys, link = np.unique(linked * (longest + 1) + longest - lags, return_inverse=True)
    return Wiring(
        inputs,
        np.ascontiguousarray(pairs[:n_sources]),
        np.searchsorted(features, np.arange(len(mixing) + 1)),
        np.column_stack([channels, lags, link]),
        mixing[features, tapped].astype(dtype),
        np.column_stack([keys // (longest + 1), longest - keys % (longest + 1)]),
        reach,
        longest,
        outputs,
        np.zeros((0, 0), dtype),
        fixed,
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
    if packing is None:
        turns = most_turns(len(steps.rows), *free_run.measure_stretches(steps.restarts), dtype)
        packing = lone_packing(layout, turns, dtype)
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
        in_python(),
    )


def trajectory(
    layout: Layout, weights: Floats, mask: Bools, wiring: Wiring, steps: Steps
) -> Floats:
    """One network's outputs and next states, steps x outputs."""
    outputs = np.empty((len(steps.rows), layout.n_outputs))
    _simulate(layout, weights[None], mask[None], wiring, steps, np.zeros(1), outputs=outputs)
    return outputs


def recorded(
    layout: Layout, weights: Floats, mask: Bools, wiring: Wiring, steps: Steps
) -> tuple[Floats, float]:
    """The run of a population of one as tiles, and its sum of squared errors."""
    n_features = layout.n_inputs + len(wiring.product_slopes)
    tiles = empty_tiles(len(steps.rows), n_features, layout.n_outputs, wiring.measured.dtype)
    total = np.zeros(1)
    _simulate(layout, weights, mask, wiring, steps, total, tiles=tiles)
    return tiles, total.item()


class FreeRunEvaluator(Evaluator[Steps]):
    """The first step must be a restart. Parts are cut at restarts."""

    def __init__(self, wiring: Wiring, steps: Steps) -> None:
        self.wiring, self.steps = wiring, steps
        super().__init__(steps.scored > 0, wiring.measured.dtype)
        # Stretches that run side by side share the wait.
        self.step_seconds = 50e-9 / min(
            max(int(np.count_nonzero(steps.restarts)) // len(self.parts), 1), 3
        )

    def _cut(self, count: int) -> list[Steps]:
        if count == 1:
            return [self.steps]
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

    def _gradients(
        self, layout: Layout, weights: Floats, mask: Bools, part: Steps, totals: Floats
    ) -> None:
        for row in range(len(weights)):
            one = slice(row, row + 1)
            network = (weights[one], mask[one], *layout.kernel_shape)
            tiles, total = recorded(layout, weights[one], mask[one], self.wiring, part)
            through_time.retarget(*network, self.wiring, part, tiles)
            rows.gradients(*network, tiles, totals[one])
            totals[row, -1] = total

    def _gram(
        self, layout: Layout, weights: Floats, mask: Bools, live: Bools, part: Steps, gram: Floats
    ) -> None:
        tiles, _ = recorded(layout, weights, mask, self.wiring, part)
        tiles_gram(layout, weights, mask, live, tiles, gram, self.wiring, part)

    def tiles(self, layout: Layout, weights: Floats, mask: Bools) -> Floats:
        return recorded(layout, weights, mask, self.wiring, self.steps)[0]

    def errors(self, layout: Layout, weights: Floats, mask: Bools) -> Floats:
        outputs = np.empty((self.n_rows, layout.n_measured))
        packing = lone_packing(layout, self._turns, self.dtype)
        _simulate(layout, weights, mask, self.wiring, self.steps, np.zeros(1), packing, outputs)
        outputs -= self.wiring.measured.take(self.steps.rows, 0)
        outputs *= self.steps.scored[:, None]
        return outputs

    def lone(self, layout: Layout, mask: Bools, live: Bools) -> Lone:
        """A step that is accepted has just been run, so its Jacobian starts from that record."""
        n_features = layout.n_inputs + len(self.wiring.product_slopes)
        tiles = empty_tiles(self.n_rows, n_features, layout.n_outputs, self.dtype)
        packing = lone_packing(layout, self._turns, self.dtype)
        fixed, nothing = (
            (mask, *layout.kernel_shape, self.wiring, self.steps, *packing),
            np.empty((0, 0)),
        )
        on_record = b""

        def squared_error(weights: Floats) -> float:
            nonlocal on_record
            total, on_record = np.zeros(1), weights.tobytes()
            free_run.simulate(weights, *fixed, total, nothing, tiles, in_python())
            return total.item()

        def fill(weights: Floats, gram: Floats) -> None:
            if weights.tobytes() != on_record:
                squared_error(weights)
            tiles_gram(layout, weights, mask, live, tiles, gram, self.wiring, self.steps)

        return Lone(squared_error, fill)

    @cached_property
    def _turns(self) -> tuple[int, ...]:
        return exact_turns(self.steps.restarts, self.dtype)
