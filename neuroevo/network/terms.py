"""What a model's network is fed, and what is added beside it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroevo.common.arrays import Floats, Ints
from neuroevo.data.dataset import FixedTerm
from neuroevo.network.layout import Layout

# The product slope of innovations and states, which are near zero and of a spread of about 1.
HIDDEN_SLOPE = 0.25


class Regressor(NamedTuple):
    """One input of the network.

    Signals are numbered inputs first, then outputs, the outputs' innovations, and states. A state
    is read at lag 1, as it is an output of the step before.
    """

    signal: int
    lag: int


@dataclass(frozen=True, eq=False)
class Scaling:
    """How each signal is standardised, as learnt from the training rows."""

    centre: Floats  # signals
    scale: Floats  # signals
    lowest: Floats  # signals: the training range
    highest: Floats  # signals

    @classmethod
    def learn(cls, signals: Floats) -> Scaling:
        """From rows x signals, in which NaN is a gap."""
        columns = np.ascontiguousarray(signals.T)  # the order in memory decides how sums round
        lowest, highest = np.fmin.reduce(columns, 1), np.fmax.reduce(columns, 1)
        varies = highest > lowest
        span = np.where(varies, highest - lowest, 1.0)
        mean, deviation = np.array(
            [_moments(*each) for each in zip(columns, lowest, span, strict=True)]
        ).T
        return cls(lowest + mean * span, np.where(varies, deviation * span, 1.0), lowest, highest)

    def standardise(self, signals: Floats) -> Floats:
        """Change rows x signals in place, and return them."""
        signals -= self.centre
        signals /= self.scale
        return signals

    @property
    def product_slopes(self) -> Floats:
        """For each signal, the slope that makes `1 + slope * standardised` positive in training.

        That factor is the signal's distance from an origin, over its mean's. The origin is
        zero, so that power laws come out exactly, unless zero lies too near or inside the
        range, or so far away that the factor would hardly vary.
        """
        span = np.where(self.highest > self.lowest, self.highest - self.lowest, 1.0)
        to_origin = np.clip(self.lowest, 0.02 * span, 2 * span)
        slopes: Floats = self.scale / (self.centre - self.lowest + to_origin)
        return slopes

    def slopes_for(self, layout: Layout, regressors: tuple[Regressor, ...]) -> Floats:
        """`product_slopes` for each regressor, or none if the layout has no product unit."""
        if not layout.has_products:
            return np.empty(0)
        slopes = np.append(self.product_slopes, HIDDEN_SLOPE)
        return slopes[[min(regressor.signal, len(self.centre)) for regressor in regressors]]


def _moments(column: Floats, lowest: float, span: float) -> tuple[float, float]:
    """The mean and deviation within the range, where the squares of any units stay finite."""
    known = (column[~np.isnan(column)] - lowest) / span
    mean = known.sum() / len(known)  # `mean` and `std` would sum twice and copy once more
    known -= mean
    return mean, math.sqrt(np.square(known, known).sum() / len(known))


def side_by_side(records: Sequence[tuple[Floats, Floats]], gap: int = 0) -> Floats:
    """Records of inputs and outputs as rows x signals, with `gap` rows of NaN between them.

    Each signal lies together in memory, as NumPy is slow along a short axis.
    """
    n_signals = sum(side.shape[1] for side in records[0])
    n_rows = sum(len(outputs) + gap for _, outputs in records) - gap
    signals, first = np.empty((n_signals, n_rows)).T, 0
    for inputs, outputs in records:
        end = first + len(outputs)
        np.concatenate([inputs, outputs], axis=1, out=signals[first:end])
        signals[end : end + gap], first = np.nan, end + gap
    return signals


def lagged(signals: Floats, regressors: tuple[Regressor, ...], rows: Ints | None = None) -> Floats:
    """The regressors' values at some rows or at all. NaN stands where a lag precedes the record."""
    n_rows = len(signals)
    first = 0 if rows is None else rows.min(initial=n_rows)
    columns = np.empty((len(regressors), n_rows if rows is None else len(rows)))
    for column, (signal, lag) in zip(columns, regressors, strict=True):
        if rows is None:
            column[:lag] = np.nan
            column[lag:] = signals[: max(0, n_rows - lag), signal]
        else:
            signals[:, signal].take(rows - lag if lag else rows, out=column, mode="clip")
            if lag > first:
                column[rows < lag] = np.nan
    return columns.T


def fixed_part(inputs: Floats, terms: tuple[FixedTerm, ...], n_outputs: int) -> Floats:
    """The sum of the fixed terms, rows x outputs."""
    total = np.zeros((len(inputs), n_outputs))
    for term in terms:
        total[:, term.output] += (
            term.gain * lagged(inputs, (Regressor(term.input, term.lag),))[:, 0]
        )
    return total
