"""The look that all figures share."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import get_font_names
from matplotlib.ticker import LogLocator, NullLocator

from neuroevo.common.arrays import Floats
from neuroevo.common.text import printable

# Okabe and Ito's palette, which colour-blind readers can tell apart, without its pale yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BLUE, RED, GREEN = COLOURS[:3]
GREY = "#555555"
# Matplotlib's own font has Latin, Greek, Cyrillic, Hebrew and Arabic letters. These add others.
_OTHER_FONTS = (
    "Noto Sans CJK JP",
    "WenQuanYi Zen Hei",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
)
# Values that span more than this ratio get a logarithmic axis.
_WIDE = 20
_LARGEST = 1e100


@contextlib.contextmanager
def applied() -> Iterator[None]:
    """Our settings in place of the user's, for all from making a figure to saving it."""
    settings: dict[str, Any] = {
        "text.parse_math": False,  # a name with two dollar signs is no formula
        "font.family": ["sans-serif", *sorted({*_OTHER_FONTS} & {*get_font_names()})],
        "text.hinting": "none",  # hinting each letter takes a tenth of the drawing time
        "font.size": 9,
        "figure.dpi": 110,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.limits": (-4, 7),
        "axes.titlesize": 10,
        "axes.titley": 1.0,  # fixed, which saves measuring every label for it
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#ebebeb",
        "lines.linewidth": 1.4,
        "legend.frameon": False,
        "svg.hashsalt": "neuroevo",
    }
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a letter that no font has gets a placeholder
        yield


def drawable(name: str, longest: int = 36) -> str:
    """A user's name on one short line."""
    shown = " ".join(printable(name).split())
    half = longest // 2  # names that start alike tend to differ at the end
    return shown if len(shown) <= longest else f"{shown[:half]}…{shown[-half:]}"


def plottable(values: Floats) -> Floats:
    """Without the extremes that overflow an axis: huge values become NaN, and tiny ones zero."""
    sizes = np.abs(values)
    return np.where(sizes < _LARGEST, np.where(sizes > 1 / _LARGEST, values, 0.0), np.nan)


def title(axes: Axes, text: str) -> None:
    """A heading that leaves the top left corner to the axis's multiplier."""
    axes.set_title(text, pad=14)


def choose_scale(axes: Axes, which: Literal["x", "y"]) -> None:
    """Make an axis logarithmic if what is drawn spans decades, zero and below included."""
    bands = [path.vertices for each in axes.collections for path in each.get_paths()]
    drawn = [*(line.get_xydata() for line in axes.lines), *bands]
    columns = [np.asarray(points)[:, "xy".index(which)] for points in drawn]
    values = np.concatenate([np.empty(0), *columns])
    values = values[np.isfinite(values)]
    sizes = np.abs(values[values != 0])
    if not len(sizes) or sizes.max() / _WIDE <= sizes.min():
        return
    axis = axes.xaxis if which == "x" else axes.yaxis
    set_scale = axes.set_xscale if which == "x" else axes.set_yscale
    # Labels that stand side by side need more room than stacked ones.
    ticks, between = (5, (1, 3)) if which == "x" else (7, (1, 2, 5))
    if values.min() > 0:
        set_scale("log")
        few_decades = sizes.max() / 300 < sizes.min()
        axis.set_major_locator(LogLocator(subs=between if few_decades else (1,), numticks=ticks))
    else:
        # Linear around zero, up to the smallest value or, if it crosses zero, the lowest.
        linear = max(sizes.min(), -values.min(), sizes.max() * 1e-30)
        decades = np.log10(sizes.max() / linear)
        if decades < np.log10(_WIDE):
            return
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(linear)), linscale=1 + decades / 8)
        axis.get_major_locator().set_params(numticks=ticks + 1)  # type: ignore[call-arg]
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())
    axes.autoscale_view()  # or the margins of a linear axis may stay
