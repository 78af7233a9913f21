"""How the error fell, for one run and for a report's bands alike."""

from __future__ import annotations

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from neuroevo.analysis.curve import Curve
from neuroevo.analysis.figures import style
from neuroevo.analysis.figures.panels import Sheet
from neuroevo.common.arrays import Floats

COSTS = ("evaluations", "seconds")


def draw_curve(
    axes: Axes,
    cost: Floats,
    error: Floats,
    colour: str = style.BLUE,
    dashes: tuple[float, ...] = (),
    spread: tuple[Floats, Floats] | None = None,
) -> None:
    """A falling staircase with a dot at its end, and a band round it."""
    dot = {"marker": "o", "markersize": 3, "markevery": [-1]}
    axes.step(cost, style.plottable(error), where="post", color=colour, dashes=dashes, **dot)  # type: ignore[arg-type]
    if spread:
        low, high = map(style.plottable, spread)
        axes.fill_between(cost, low, high, step="post", color=colour, alpha=0.18, linewidth=0)


def finish_axes(axes: Axes, cost: str, of_function: bool) -> None:
    """Scale and label axes whose curves are drawn."""
    style.choose_scale(axes, "y")
    ends = [np.asarray(line.get_xdata())[-1] for line in axes.lines]
    if ends and max(ends) > 10 * min(ends):  # or the cheapest algorithm would vanish at the left
        style.choose_scale(axes, "x")
    if axes.get_xscale() == "linear":
        axes.locator_params("x", nbins=5)
    error = "best_value so far" if of_function else "best_error: the search's own RMSE"
    axes.set(xlabel=cost, ylabel=error)


def convergence(curve: Curve, of_function: bool) -> Sheet:
    """One run's error against each cost."""

    def draw(cost: str, axes: Axes) -> None:
        draw_curve(axes, getattr(curve, cost), curve.error)
        finish_axes(axes, cost, of_function)
        style.title(axes, f"Convergence against {cost}")

    return Sheet("convergence", [partial(draw, cost) for cost in COSTS], columns=2)
