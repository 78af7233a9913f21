"""What both reproductions share: seeded runs, their medians, and tables."""

import argparse
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from neuroevo import Model, use_threads
from neuroevo.fit import Fit, fit
from neuroevo.search.discovery import discover
from neuroevo.search.recipe_files import compose, merged, options
from neuroevo.tasks.plan import build_plan


class Trial(NamedTuple):
    """One run."""

    fit: Fit
    result: dict[str, Any]  # the fit's, with `cpu_seconds` and the search's best `fitness`

    @property
    def model(self) -> Model:
        return self.fit.outcome.solution


def arguments(description, seeds):
    """A parser with the options of both commands."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--out", type=Path, default=Path("outputs/papers"), help="for the figures")
    return parser


def config_file(group, name):
    """A shipped configuration, as the command line's `group=name` would read it."""
    return yaml.safe_load(options(group)[name].read_text())


def trials(dataset, algorithm, changes, seeds):
    """Run a recipe with these changes to its configuration, on one thread, once a seed."""
    discover()
    config = compose(algorithm)
    for change in changes:
        config = merged(config, change)
    plan, done = build_plan(config), []
    with use_threads(1):
        # Compiled code loads at its first use, which is no part of a run's time.
        fit(dataset, build_plan(merged(config, {"budget": {"generations": 1}})), 0)
        for seed in range(seeds):
            runs, started = [], time.process_time()
            finished = fit(dataset, plan, seed, [runs.append])
            measured = {"cpu_seconds": time.process_time() - started}
            if swarm := getattr(runs[-1].strategy, "swarm", None):
                measured["fitness"] = swarm.best.fitness[0]
            done.append(Trial(finished, finished.result | measured))
    return done


def values(done, key):
    return np.array([trial.result[key] for trial in done])


def median_trial(done, key):
    """The run in the middle by that figure; of two, the worse."""
    return done[np.argsort(values(done, key))[len(done) // 2]]


def number(value):
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def median(done, key):
    return number(np.median(values(done, key)))


def spread(done, key):
    """The median, and in brackets the lowest and the highest."""
    found = values(done, key)
    return f"{median(done, key)} ({number(found.min())} to {number(found.max())})"


def print_header(title, *columns):
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def save(figure, folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / name, dpi=80)
