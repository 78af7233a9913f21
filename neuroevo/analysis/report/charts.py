"""Charts as SVG pictures. Their legend is the page's."""

from __future__ import annotations

import io
import itertools
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from neuroevo.analysis.figures import style
from neuroevo.analysis.figures.convergence import COSTS, draw_curve, finish_axes
from neuroevo.analysis.figures.panels import Panel
from neuroevo.analysis.report.anytime import Curves, Profile
from neuroevo.analysis.report.contest import Contest, Entry
from neuroevo.analysis.report.curves import band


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


def draw_contest(
    contest: Contest, curves: Curves, profile: Profile | None, looks: Mapping[str, Look]
) -> bytes:
    """Convergence against each cost, the anytime ECDF, the final values, and error against size."""
    drawn = [(entry, looks[entry.algorithm]) for entry in contest.entries if entry.finished]
    of_function = contest.searched == "best_value"
    panels: list[Panel] = [
        partial(_convergence, drawn=drawn, curves=curves, cost=cost, of_function=of_function)
        for cost in COSTS
    ]
    if profile:
        panels.append(partial(_anytime, profile=profile, looks=looks))
    panels.append(partial(_reach, drawn=drawn, contest=contest))
    if any("n_parameters" in run.metrics for run in contest.finished):
        panels.append(partial(_sizes, drawn=drawn, contest=contest))
    return _picture(panels)


def draw_profiles(profiles: Sequence[Profile], looks: Mapping[str, Look]) -> bytes:
    """The anytime ECDF of each, under its name."""
    return _picture([partial(_anytime, profile=p, looks=looks, title=p.name) for p in profiles])


def _picture(panels: Sequence[Panel]) -> bytes:
    columns = 2 if len(panels) in (1, 2, 4) else 3
    rows = math.ceil(len(panels) / columns)
    height = 3.4 * rows
    # The browser sets the text, which can then be searched.
    with style.applied(), rc_context({"svg.fonttype": "none"}):
        figure = Figure(figsize=(12, height))
        # Fixed margins: fitting them would draw every chart twice.
        margins = {"left": 0.07, "right": 0.98, "bottom": 0.55 / height, "top": 1 - 0.5 / height}
        grid = figure.add_gridspec(rows, columns, hspace=0.45, wspace=0.09 * columns, **margins)
        for place, draw in enumerate(panels):
            draw(figure.add_subplot(grid[place]))
        picture = io.BytesIO()
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()


Drawn = Sequence[tuple[Entry, Look]]


def _convergence(axes: Axes, drawn: Drawn, curves: Curves, cost: str, of_function: bool) -> None:
    for entry, look in drawn:
        if own := [curves[run.run_id] for run in entry.finished if run.run_id in curves]:
            found = band([getattr(each, cost) for each in own], [each.error for each in own])
            spread = found.low, found.high
            draw_curve(axes, found.cost, found.median, look.colour, look.dashes, spread)
    finish_axes(axes, cost, of_function)
    style.title(axes, "Convergence: median and quartiles")


def _anytime(
    axes: Axes, profile: Profile, looks: Mapping[str, Look], title: str = "Anytime ECDF"
) -> None:
    first = min(own.hits.min() for each in profile.problems for own in each.values())
    start = 10 ** np.floor(np.log10(max(1, min(first, profile.longest) - 1)))
    budgets = np.geomspace(start, max(profile.longest, 10 * start), 400)
    for name in profile.algorithms:
        look, shares = looks[name], profile.ecdf(name, budgets)
        axes.step(budgets, shares, where="post", color=look.colour, dashes=look.dashes)
    axes.set(xscale="log", xlabel="evaluations", ylabel="share of targets reached", ylim=(0, 1.03))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    easiest, hardest = profile.targets[[0, -1]]
    targets = f"{len(profile.targets)} targets for {profile.metric}, {easiest:.3g} to {hardest:.3g}"
    axes.set_title(f"{title}\n{targets}", pad=6)


def _reach(axes: Axes, drawn: Drawn, contest: Contest) -> None:
    for entry, look in drawn:
        values = style.plottable(np.sort(list(entry.results(contest.metric).values())))
        values[np.abs(values) < contest.precision] = contest.precision  # they tie
        if len(finite := values[np.isfinite(values)]):
            shares = np.arange(len(finite) + 1) / len(values)
            steps = np.append(finite[0], finite)
            axes.step(steps, shares, where="post", color=look.colour, dashes=look.dashes)
    if contest.target and contest.target.metric == contest.metric:
        axes.axvline(contest.target.value, color=style.GREY, linestyle=":", linewidth=1)
    style.choose_scale(axes, "x")
    axes.set(xlabel=f"target for {contest.described}", ylabel="share of runs", ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    style.title(axes, "Runs that reach a target in the end")


def _sizes(axes: Axes, drawn: Drawn, contest: Contest) -> None:
    for entry, look in drawn:
        points = entry.values("n_parameters"), style.plottable(entry.values(contest.metric))
        axes.plot(*points, look.marker, color=look.colour, alpha=0.6, markersize=4)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    style.choose_scale(axes, "y")
    axes.set(xlabel="parameters", ylabel=contest.described)
    style.title(axes, "Error against size: a point for each run")
