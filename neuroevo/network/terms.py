"""What a model's network is fed, and what is added beside it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from neuroevo.arrays import Floats, Ints
from neuroevo.network.layout import Layout


class Regressor(NamedTuple):
    """One input of the network. Signals are numbered inputs first, then outputs."""

    signal: int
    lag: int


class FixedTerm(NamedTuple):
    """`gain * input(k - lag)`, added to an output in the data's units and never trained."""

    input: int
    lag: int
    output: int
    gain: float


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
        signals = np.ascontiguousarray(signals)  # the order in memory decides how sums round
        lowest, highest = np.nanmin(signals, axis=0), np.nanmax(signals, axis=0)
        # Working within the range keeps the squares of very large or small units finite.
        span = np.where(highest > lowest, highest - lowest, 1.0)
        unit = (signals - lowest) / span
        scale = np.where(highest > lowest, np.nanstd(unit, axis=0) * span, 1.0)
        return cls(lowest + np.nanmean(unit, axis=0) * span, scale, lowest, highest)

    def apply(self, signals: Floats) -> Floats:
        """Standardise rows x signals."""
        standardised = np.empty_like(signals, np.float64)
        # NumPy is slow along a short axis, so a few signals are taken one after another.
        along: Literal["F", "K"] = "F" if len(self.centre) < 6 else "K"
        np.subtract(signals, self.centre, out=standardised, order=along)
        np.divide(standardised, self.scale, out=standardised, order=along)
        return standardised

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
        if "product" not in layout.activations:
            return np.empty(0)
        return self.product_slopes[[regressor.signal for regressor in regressors]]


def lagged(signals: Floats, regressors: tuple[Regressor, ...], rows: Ints | None = None) -> Floats:
    """The regressors' values at some rows or at all. NaN stands where a lag precedes the record."""
    n_rows = len(signals)
    columns = np.empty((len(regressors), n_rows if rows is None else len(rows)))
    for column, (signal, lag) in zip(columns, regressors, strict=True):
        if rows is None:
            column[:lag] = np.nan
            column[lag:] = signals[: max(0, n_rows - lag), signal]
        else:
            column[:] = np.where(rows >= lag, signals[np.maximum(rows - lag, 0), signal], np.nan)
    return columns.T


def fixed_part(inputs: Floats, terms: tuple[FixedTerm, ...], n_outputs: int) -> Floats:
    """The sum of the fixed terms, rows x outputs."""
    total = np.zeros((len(inputs), n_outputs))
    for term in terms:
        total[:, term.output] += (
            term.gain * lagged(inputs, (Regressor(term.input, term.lag),))[:, 0]
        )
    return total
