"""A problem's four charts, as one SVG picture. Their legend is the page's."""

from __future__ import annotations

import io
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from neuroevo.analysis.curve import Curve
from neuroevo.analysis.figures import style
from neuroevo.analysis.figures.convergence import COSTS, draw_curve, finish_axes
from neuroevo.analysis.report.curves import band
from neuroevo.analysis.report.study import Contest, Entry


class Look(NamedTuple):
    """How one algorithm is drawn throughout a report."""

    colour: str
    dashes: tuple[float, ...]
    marker: str
    symbol: str  # the marker as a character


def looks_for(algorithms: Sequence[str]) -> dict[str, Look]:
    """Colours first, then the same colours with other dashes and markers."""
    lines = [((), "o", "●"), ((4, 2), "^", "▲"), ((1, 1.5), "s", "■"), ((6, 2, 1, 2), "D", "◆")]
    looks = [Look(colour, *line) for line in lines for colour in style.COLOURS]
    return dict(zip(algorithms, itertools.cycle(looks)))


def draw_contest(contest: Contest, curves: Mapping[str, Curve], looks: Mapping[str, Look]) -> bytes:
    """Convergence against each cost, the share that reaches each value, and error against size."""
    drawn = [(entry, looks[entry.algorithm]) for entry in contest.entries if entry.finished]
    sized = any(entry.median("n_parameters") is not None for entry, _ in drawn)
    with style.applied():
        # Fixed margins: fitting them would draw every chart twice.
        figure = Figure(figsize=(10, 6.6) if sized else (12, 3.5))
        grid = (
            figure.add_gridspec(2, 2, left=0.09, right=0.98, bottom=0.08, top=0.95, hspace=0.38)
            if sized
            else figure.add_gridspec(1, 3, left=0.08, right=0.98, bottom=0.15, top=0.9)
        )
        grid.update(wspace=0.28)
        for place, cost in enumerate(COSTS):
            _convergence(figure.add_subplot(grid[place]), drawn, curves, cost, not sized)
        _reach(figure.add_subplot(grid[2]), drawn, contest)
        if sized:
            _sizes(figure.add_subplot(grid[3]), drawn, contest.metric)
        picture = io.BytesIO()
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()


Drawn = Sequence[tuple[Entry, Look]]


def _convergence(
    axes: Axes, drawn: Drawn, curves: Mapping[str, Curve], cost: str, of_function: bool
) -> None:
    for entry, look in drawn:
        if own := [curves[run.run_id] for run in entry.finished if run.run_id in curves]:
            found = band([getattr(each, cost) for each in own], [each.error for each in own])
            spread = found.low, found.high
            draw_curve(axes, found.cost, found.median, look.colour, look.dashes, spread)
    finish_axes(axes, cost, of_function)
    style.title(axes, "Convergence: median and quartiles")


def _reach(axes: Axes, drawn: Drawn, contest: Contest) -> None:
    for entry, look in drawn:
        values = style.plottable(np.sort(list(entry.results(contest.metric).values())))
        if len(finite := values[np.isfinite(values)]):
            shares = np.arange(len(finite) + 1) / len(values)
            steps = np.append(finite[0], finite)
            axes.step(steps, shares, where="post", color=look.colour, dashes=look.dashes)
    if contest.target and contest.target.metric == contest.metric:
        axes.axvline(contest.target.value, color=style.GREY, linestyle=":", linewidth=1)
    style.choose_scale(axes, "x")
    axes.set(xlabel=f"target for {contest.metric}", ylabel="share of runs", ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    style.title(axes, "Runs that reach a target")


def _sizes(axes: Axes, drawn: Drawn, metric: str) -> None:
    for entry, look in drawn:
        points = entry.values("n_parameters"), style.plottable(entry.values(metric))
        axes.plot(*points, look.marker, color=look.colour, alpha=0.6, markersize=4)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    style.choose_scale(axes, "y")
    axes.set(xlabel="parameters", ylabel=metric)
    style.title(axes, "Error against size: a point for each run")
