"""Draw the README's picture: `python -m experiments.accuracy.picture DATA_FOLDER`."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from experiments.accuracy import datasets
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_for

SAMPLE_SECONDS = 4


def main(folder: Path) -> None:
    dataset = datasets.series(folder, "cascaded_tanks")
    outcome = fit(dataset, plan_for("auto"), 0).outcome
    (test,), warmup = dataset.test, dataset.dynamics.warmup
    minutes = np.arange(len(test)) * SAMPLE_SECONDS / 60
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(minutes, test.outputs, color="0.15", linewidth=2, label="measured")
    linear, model = outcome.linear, outcome.solution
    for name, each, colour in (("linear", linear, "#E69F00"), ("neuroevo", model, "#0072B2")):
        run = each.simulate(test.inputs, test.outputs[:warmup])
        rmse = np.sqrt(np.mean((run - test.outputs)[warmup:] ** 2))
        axes.plot(minutes, run, color=colour, linewidth=1.3, label=f"{name}, RMSE {rmse:.2f} V")
    axes.set(xlabel="time (min)", ylabel="water level (V)", xlim=(0, minutes[-1]))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(Path(__file__).parents[2] / "docs/images/tanks.png", dpi=100)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
