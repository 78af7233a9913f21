"""Error against size: what each further parameter bought."""

from __future__ import annotations

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from neuroevo.analysis.figures import style
from neuroevo.analysis.figures.panels import Sheet

_OWN_ERRORS = {
    "train_rmse": ("training data", "s", style.GREY),
    "test_rmse": ("test data", "D", style.RED),
    "test_free_run_rmse": ("test data, free run", "^", style.GREEN),
}


def error_against_size(sizes_file: Path, result: Mapping[str, Any]) -> Sheet:
    """The best model of each size, if the strategy tried several, and the one that it chose."""
    lines = sizes_file.read_text(encoding="utf-8").splitlines() if sizes_file.exists() else []
    tried = list(csv.DictReader(lines))

    def draw(axes: Axes) -> None:
        if tried:
            sizes, errors = ([float(row[key]) for row in tried] for key in ("n_parameters", "rmse"))
            label = f"best of each size, judged on {style.drawable(tried[0]['judged_on'], 60)}"
            axes.plot(
                sizes,
                style.plottable(np.array(errors)),
                "o-",
                color=style.BLUE,
                markersize=4,
                label=label,
            )
        for key, (data, marker, colour) in _OWN_ERRORS.items():
            if result.get(key) is not None:
                label, error = f"this model on the {data}", style.plottable(np.array(result[key]))
                axes.plot(result["n_parameters"], error, marker, color=colour, label=label)
        if not tried:
            axes.update_datalim([(0, 0)])  # a lone model needs the origin to give it a scale
            axes.autoscale()
        style.choose_scale(axes, "y")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        axes.set(xlabel="parameters", ylabel="RMSE")
        if axes.lines:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)
        style.title(axes, "Error against size" + ("" if tried else " (this recipe keeps one size)"))

    return Sheet("error_against_size", [draw], columns=1, panel_size=(7.5, 4.4))
