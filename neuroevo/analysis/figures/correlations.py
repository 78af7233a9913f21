"""Whether a dynamic model's one-step errors are noise, or hold something that it missed."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from neuroevo.analysis.figures import style
from neuroevo.analysis.figures.evidence import Evidence, Output
from neuroevo.analysis.figures.panels import Panel, Sheet
from neuroevo.common.arrays import Floats, Ints

_LAGS = 25
_MOST_LAGS = 200
# The normal quantile of a two-sided 99% band. Of 50 lags, a 95% band would flag two by chance.
_Z = 2.576


def correlation(first: Floats, second: Floats, breaks: Ints, reach: int) -> Floats:
    """Of first(k) with second(k - lag), for lags from -reach to reach, never across a break."""
    a, b = (np.insert(_normalised(each), np.repeat(breaks, reach), 0.0) for each in (first, second))
    padded = np.pad(a, reach)
    return np.array([padded[start : start + len(b)] @ b for start in range(2 * reach + 1)])


def _normalised(values: Floats) -> Floats:
    """Centred and of length one. Unknown values, and all of a constant signal, become zero."""
    known = np.isfinite(values)
    if not known.any() or not (span := np.ptp(values[known])):
        return np.zeros(len(values))
    centred = np.where(known, values - values[known].mean(), 0.0) / span
    return centred / math.sqrt(centred @ centred)


def cross_band(error: Floats, signal: Floats, breaks: Ints, reach: int) -> float:
    """How far the correlation of two independent signals strays, by Bartlett's formula.

    The usual z / sqrt(rows) holds only if one of them is white.
    """
    shared = correlation(error, error, breaks, reach) @ correlation(signal, signal, breaks, reach)
    return _Z * math.sqrt((shared if shared > 0 else 1.0) / len(error))


def residual_correlations(evidence: Evidence, max_lag: int) -> Sheet:
    """For each output, the errors' autocorrelation and their correlation with each input."""
    count, breaks = len(evidence.rows), evidence.breaks
    reach = max(1, min(max(_LAGS, 2 * max_lag), _MOST_LAGS, count // 4))
    lags = np.arange(-reach, reach + 1)

    def own(output: Output, axes: Axes) -> None:
        error = output.measured - output.predicted
        values = correlation(error, error, breaks, reach)
        _stems(axes, lags[lags > 0], values[lags > 0], _Z / math.sqrt(count))
        axes.set(xlabel="lag in samples", ylabel="autocorrelation")
        style.title(axes, f"One-step error of {output.name}\n{evidence.role}, 99% band")

    def crossed(output: Output, name: str, signal: Floats, axes: Axes) -> None:
        error = output.measured - output.predicted
        values = correlation(error, signal, breaks, reach)
        _stems(axes, lags, values, cross_band(error, signal, breaks, reach))
        axes.set(xlabel="samples by which the input is earlier", ylabel="cross-correlation")
        style.title(axes, f"One-step error of {output.name}\nwith {name}")

    panels: list[Panel] = []
    for output in evidence.outputs:
        panels.append(partial(own, output))
        panels += [partial(crossed, output, *each) for each in evidence.inputs]
    columns = min(3, 1 + len(evidence.inputs))
    return Sheet("residual_correlations", panels, columns, panel_size=(4.6, 3))


def _stems(axes: Axes, lags: Ints, values: Floats, band: float) -> None:
    axes.axhspan(-band, band, color=style.BLUE, alpha=0.15, linewidth=0)
    colours = np.where(np.abs(values) > band, style.RED, style.BLUE).tolist()
    axes.vlines(lags, 0, values, colors=colours, linewidth=1)
    axes.scatter(lags, values, s=8, c=colours)
    height = 1.15 * max(band, np.abs(values).max())
    axes.set_ylim(-height, height)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
