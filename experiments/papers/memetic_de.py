"""Table 2 and Figures 1 to 11 of Subudhi, Jena and Gupta's memetic differential evolution."""

import numpy as np
from matplotlib.figure import Figure

from experiments.papers import runs
from neuroevo.analysis.figures import style
from neuroevo.analysis.scoring import compare
from neuroevo.tasks.benchmarks import LinLee

# Table 2: the test MSE, and the generations until the error was near zero.
PAPER = {
    "bp": (2.6086, ">100"),
    "ga": (11.4156, ">100"),
    "gabp": (0.2852, 70),
    "de": (3.9645, ">100"),
    "debp": (0.0625, 20),
}
NEAR_ZERO = 0.0625
DEFAULT_RECIPES = ("debp", "lm", "delm")


def cost_to_converge(done, cost):
    """The median cost at which the training MSE first fell below `NEAR_ZERO`."""
    firsts = [
        next((getattr(p, cost) for p in trial.fit.curve if p.error**2 < NEAR_ZERO), np.inf)
        for trial in done
    ]
    middle = np.median(firsts)
    return runs.number(middle) if np.isfinite(middle) else "never"


def print_method(name, done, paper=("", "")):
    runs.print_row(
        name,
        paper[0],
        runs.spread(done, "test_mse"),
        runs.median(done, "train_mse"),
        paper[1],
        cost_to_converge(done, "generation"),
        cost_to_converge(done, "evaluations"),
        runs.median(done, "evaluations"),
        f"{np.median(runs.values(done, 'cpu_seconds')):.2f}",
    )


def identification(dataset, methods):
    """Figures 1 to 10: each method's median run on the test signal, and its error."""
    figure = Figure((10, 8.5), layout="constrained")
    grid = figure.subplots(len(methods), 2, sharex=True, sharey="col")
    for (left, right), (name, done) in zip(grid, methods.items(), strict=True):
        (test,) = compare(runs.median_trial(done, "test_mse").model, dataset.test, 2)
        k = test.rows
        left.plot(k, test.measured, color=style.GREY, label="plant")
        left.plot(k, test.predicted, color=style.BLUE, linestyle="--", label="one step ahead")
        right.plot(k, test.measured - test.predicted, color=style.RED)
        left.set(title=name, ylabel="y")
        right.set(title=name, ylabel="error")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper left", ncols=2)
    for axes in grid[-1]:
        axes.set_xlabel("sample k")
    return figure


def convergence(methods):
    """Figure 11, and the same runs by evaluations: medians and quartiles over the seeds."""
    figure = Figure((10, 3.6), layout="constrained")
    by_generation, by_evaluations = figure.subplots(1, 2, sharey=True)
    for (name, done), colour in zip(methods.items(), style.COLOURS, strict=False):
        generations, evaluations, _, rmse = np.array([trial.fit.curve for trial in done]).T
        low, middle, high = np.quantile(rmse**2, [0.25, 0.5, 0.75], axis=1)
        for axes, costs in ((by_generation, generations), (by_evaluations, evaluations)):
            axes.plot(np.median(costs, axis=1), middle, color=colour, label=name)
            axes.fill_between(np.median(costs, axis=1), low, high, color=colour, alpha=0.2, lw=0)
    by_generation.set(xlabel="generation", ylabel="training MSE")
    by_evaluations.set(xlabel="evaluations")
    style.choose_scale(by_generation, "y")
    style.choose_scale(by_evaluations, "x")
    by_evaluations.legend(loc="lower left")
    return figure


def main(words=None):
    options = runs.arguments(__doc__, seeds=30).parse_args(words)
    dataset, table_1 = LinLee().load(), runs.config_file("experiment", "debp_paper")
    runs.print_header(
        "Table 2",
        "Method",
        "Paper's MSE",
        "Test MSE",
        "Training MSE",
        "Paper's generations",
        f"Generations to {NEAR_ZERO}",
        f"Evaluations to {NEAR_ZERO}",
        "All evaluations",
        "CPU s",
    )
    methods = {}
    for name, paper in PAPER.items():
        methods[name] = runs.trials(dataset, name, [table_1], options.seeds)
        print_method(f"`{name}`", methods[name], paper)
    for name in DEFAULT_RECIPES:
        print_method(f"`{name}`, our defaults", runs.trials(dataset, name, [], options.seeds))
    with style.applied():
        runs.save(identification(dataset, methods), options.out, "memetic_identification.png")
        runs.save(convergence(methods), options.out, "memetic_convergence.png")


if __name__ == "__main__":
    main()
