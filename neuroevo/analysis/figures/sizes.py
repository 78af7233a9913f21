"""Error against size: what each further parameter bought."""

from __future__ import annotations

import csv
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from neuroevo.analysis.figures import style
from neuroevo.analysis.figures.panels import Sheet

_OWN_ERRORS = {"train": ("training data", "s", style.GREY), "test": ("test data", "D", style.RED)}


def error_against_size(folder: Path, result: Mapping[str, Any]) -> Sheet:
    """The best model of each size, if the strategy tried several, and the one that it chose.

    All the errors are of one kind: that by which the sizes were compared.
    """
    sizes_file, config = folder / "sizes.csv", folder / "config.json"
    lines = sizes_file.read_text(encoding="utf-8").splitlines() if sizes_file.exists() else []
    tried = list(csv.DictReader(lines))
    dynamic = "train_free_run_rmse" in result or "test_free_run_rmse" in result
    runs_free = dynamic and "free_run" in result.get("judged_by", "free_run")
    if tried and tried[0]["judged_on"] == "training" and config.exists():
        runs_free = json.loads(config.read_bytes()).get("objective", {}).get("error") == "free_run"
    kind = " in free run" if runs_free else " one step ahead" if dynamic else ""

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
        for role, (data, marker, colour) in _OWN_ERRORS.items():
            key = f"{role}_free_run_rmse" if runs_free else f"{role}_rmse"
            if result.get(key) is not None:
                label, error = f"this model on the {data}", style.plottable(np.array(result[key]))
                axes.plot(result["n_parameters"], error, marker, color=colour, label=label)
        if not tried:
            axes.update_datalim([(0, 0)])  # a lone model needs the origin to give it a scale
            axes.autoscale()
        style.choose_scale(axes, "y")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.set(xlabel="parameters", ylabel=f"RMSE{kind}")
        if axes.lines:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)
        style.title(axes, "Error against size" + ("" if tried else " (this recipe keeps one size)"))

    return Sheet("error_against_size", [draw], 1, (7.5, 4.4), (0.95, 0.3, 1.15, 0.5))
