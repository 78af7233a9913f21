"""Measured against predicted, the free run, and the errors."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.ticker import MaxNLocator

from neuroevo.analysis.figures import style
from neuroevo.analysis.figures.evidence import Evidence, Output
from neuroevo.analysis.figures.panels import Panel, Sheet
from neuroevo.common.arrays import Floats

# With more points than this, a cloud is drawn as a density, and a line as its envelope.
_CROWD = 4000
_CLOSE_UP_ROWS = 200
_DENSITY = LinearSegmentedColormap.from_list("density", ["#7db8dc", style.BLUE, "#001a2e"])


def measured_against_predicted(evidence: Evidence) -> Sheet:
    def draw(output: Output, axes: Axes) -> None:
        _cloud(axes, output.judged, output.measured)
        low, high = np.transpose([axes.get_xlim(), axes.get_ylim()])
        ends = low.min(), high.max()
        axes.plot(ends, ends, color=style.GREY, linewidth=0.8, linestyle="--")
        axes.set(xlim=ends, ylim=ends)
        axes.set(xlabel=f"predicted {output.name}", ylabel=f"measured {output.name}")
        style.title(axes, f"{_kind(evidence)}: {_score(output, output.judged)}")

    panels = [partial(draw, output) for output in evidence.outputs]
    return Sheet("measured_against_predicted", panels, columns=3, panel_size=(5, 4.8))


def over_time(evidence: Evidence, runs_free: bool) -> Sheet:
    """For each output the model beside the data, its error and, if long, the worst part."""
    count = len(evidence.rows)
    kind, made = ("Free run", "simulated") if runs_free else ("One step ahead", "predicted")

    def draw(output: Output, values: Floats, close_up: bool, axes: Axes) -> None:
        shown, heading = slice(0, count), f"{kind} on the {evidence.role}: "
        heading += _score(output, values)
        if close_up:
            # A run that strays is shown where it first leaves the chart.
            sizes = np.fmin(np.abs(values - output.measured), 2 * np.ptp(output.measured))
            worst = int(sizes.argmax())
            first = int(np.clip(worst - _CLOSE_UP_ROWS // 2, 0, count - _CLOSE_UP_ROWS))
            shown, heading = slice(first, first + _CLOSE_UP_ROWS), "Close-up of the worst part"
        _series(axes, evidence, output.measured, shown, color="#999999", label="measured", lw=2)
        _series(axes, evidence, values, shown, color=style.BLUE, label=made, lw=0.9)
        if _keep_in_view(axes, output.measured, values[shown]):
            heading += " (it leaves the chart)"
        axes.set_ylabel(output.name)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
        axes.set_title(heading, loc="left", pad=16)

    def error(output: Output, values: Floats, axes: Axes) -> None:
        errors = output.measured - values
        _series(axes, evidence, errors, slice(0, count), color=style.RED, lw=0.7)
        _keep_in_view(axes, output.measured - output.measured.mean(), errors)
        axes.set_ylabel(f"error of {output.name}")
        axes.set_title(f"Measured minus {made}", loc="left", pad=16)

    panels: list[Panel] = []
    for output in evidence.outputs:
        values = output.free_run if runs_free else output.predicted
        assert values is not None
        panels += [partial(draw, output, values, False), partial(error, output, values)]
        if count > 5 * _CLOSE_UP_ROWS:
            panels.append(partial(draw, output, values, True))
    return Sheet("free_run" if runs_free else "one_step", panels, columns=1, panel_size=(10, 2.8))


def errors(evidence: Evidence) -> Sheet:
    """For each output, the errors over time or against the prediction, and their histogram."""

    def spread(output: Output, axes: Axes) -> None:
        error = output.measured - output.judged
        if evidence.dynamic:
            _series(axes, evidence, error, slice(0, len(error)), color=style.BLUE, lw=0.7)
        else:
            _cloud(axes, output.judged, error)
            axes.set_xlabel(f"predicted {output.name}")
        axes.axhline(0, color=style.GREY, linewidth=0.8)
        axes.set_ylabel(f"error of {output.name}")
        style.title(axes, f"{_kind(evidence)}: measured minus predicted")

    def histogram(output: Output, axes: Axes) -> None:
        error = output.measured - output.judged
        error = error[np.isfinite(error)]
        bins = int(np.clip(math.sqrt(len(error)), 5, 100))
        axes.stairs(*np.histogram(error, _edges(error, bins)), fill=True, color=style.BLUE)
        axes.set(xlabel=f"error of {output.name}", ylabel="rows")
        axes.locator_params("x", nbins=6)
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        style.title(
            axes, f"Mean error {error.mean():.3g}" if len(error) else "No finite prediction"
        )

    panels: list[Panel] = [
        partial(draw, output) for output in evidence.outputs for draw in (spread, histogram)
    ]
    return Sheet("errors", panels, columns=2)


def _kind(evidence: Evidence) -> str:
    kind = "Free run" if evidence.runs_free else "One step ahead"
    return f"{kind}, {evidence.role}" if evidence.dynamic else evidence.role.capitalize()


def _score(output: Output, values: Floats) -> str:
    rmse = output.rmse(values)
    return f"RMSE {rmse:.4g}" if math.isfinite(rmse) else "diverged"


def _edges(values: Floats, bins: int) -> Floats:
    """Even bins, which have a width even if the values are equal to the last digits."""
    low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    margin = 1e-11 * max(abs(low), abs(high)) or 0.5
    return np.linspace(low - margin, high + margin, bins + 1)


def _cloud(axes: Axes, x: Floats, y: Floats) -> None:
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    axes.locator_params("x", nbins=6)
    if len(x) <= _CROWD:
        axes.plot(x, y, ".", color=style.BLUE, alpha=0.6, markersize=6, markeredgewidth=0)
        return
    counts, *edges = np.histogram2d(x, y, [_edges(x, 150), _edges(y, 150)])
    axes.use_sticky_edges = False
    shades = LogNorm(1, max(10, counts.max()))
    mesh = axes.pcolormesh(*edges, np.ma.masked_equal(counts.T, 0), cmap=_DENSITY, norm=shades)
    axes.figure.colorbar(mesh, ax=axes, label="rows", format="{x:g}").minorticks_off()


def _series(axes: Axes, evidence: Evidence, values: Floats, shown: slice, **look: Any) -> None:
    """A line over time that is broken at gaps and between records."""
    rows = evidence.rows[shown]
    breaks = evidence.breaks[(evidence.breaks > shown.start) & (evidence.breaks < shown.stop)]
    breaks = breaks - shown.start
    x: Floats = np.insert(rows, breaks, rows[breaks]).astype(float)
    y: Floats = np.insert(values[shown], breaks, np.nan)
    if len(x) > _CROWD:
        x, y = envelope(x, y, _CROWD // 4)
    step = evidence.sample_time or 1
    axes.plot(x * step, y, **look)
    axes.set_xlim((rows[0] - 1) * step, (rows[-1] + 1) * step)  # even if the line ends early
    starts = [start * step for start in evidence.record_starts if rows[0] < start < rows[-1]]
    if starts:
        across = axes.get_xaxis_transform()
        axes.vlines(starts, 0, 1, transform=across, colors=style.GREY, lw=0.8, linestyles=":")
    unit = "time" if evidence.sample_time else "sample"
    axes.set_xlabel(f"{unit}, with the records end to end" if evidence.record_starts else unit)


def envelope(x: Floats, y: Floats, bins: int) -> tuple[Floats, Floats]:
    """The lowest and highest value in each even bin of x, so that no spike is lost."""
    firsts = np.searchsorted(x, np.linspace(x[0], x[-1], bins, endpoint=False))
    extremes = np.column_stack([np.fmin.reduceat(y, firsts), np.fmax.reduceat(y, firsts)])
    extremes[np.diff(firsts, append=len(x)) == 0] = np.nan  # a bin that lies in a gap
    return np.repeat(x[firsts], 2), extremes.ravel()


def _keep_in_view(axes: Axes, measured: Floats, simulated: Floats) -> bool:
    """Keep the measured values legible if the simulation strays, and say whether it does."""
    span = np.ptp(measured) or abs(measured[0]) or 1.0
    low, high = measured.min() - span, measured.max() + span
    strays = not ((low <= simulated) & (simulated <= high)).all()
    if strays:
        axes.set_ylim(low, high)
    return strays
