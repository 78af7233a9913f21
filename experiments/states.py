"""Hidden states on plants that need them: `python -m experiments.states DATA_FOLDER`."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
from scipy import signal

from experiments.accuracy import datasets
from neuroevo import Dataset, Dynamics, Record, use_threads
from neuroevo.analysis.scoring import compare
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_for

NOISE = 0.01


def rectified(seed: int) -> Dataset:
    """A resonant plant whose sensor shows only the absolute value."""
    rng, records = np.random.default_rng(seed), []
    for _ in range(2):
        u = rng.uniform(-1, 1, 125).repeat(8)
        y = np.abs(signal.lfilter([0, 0.06, 0.05], [1, -1.64, 0.75], u))
        records.append(Record(u[:, None], (y + rng.normal(0, NOISE, len(y)))[:, None]))
    dynamics = Dynamics((None,), (None,), warmup=30)
    return Dataset((records[0],), (records[1],), ("u",), ("y",), dynamics)


def errors(dataset: Dataset, recipe: str, states: int, seconds: float, seed: int) -> list[float]:
    """The RMSE of the free run on each test record, and last the seconds taken."""
    budget = {"seconds": seconds, "generations": 1_000_000}
    plan = plan_for(recipe, {"network": {"states": states}, "budget": budget})
    with use_threads(1):
        fit(rectified(0), plan_for(recipe, {"budget": {"generations": 3}}), 0)  # loads the kernels
        found = fit(replace(dataset, test=()), plan, seed)
    runs = compare(found.outcome.solution, dataset.test, dataset.warmup)
    rmses = [np.sqrt(np.mean((each.free_run - each.measured) ** 2)) for each in runs]
    return [*rmses, found.result["seconds"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data, as for experiments.accuracy")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    datasets.download_missing(options.folder)
    ced, hammerstein = (datasets.series(options.folder, n) for n in ("ced", "wiener_hammerstein"))
    cases = [
        ("CED 1 / 2, ticks/s", ced, 1, "lm_restarts", 4, 4.5),
        ("Wiener-Hammerstein, mV", hammerstein, 1e3, "auto", 6, 55),
        ("Rectified sensor, over the noise", rectified(0), 1 / NOISE, "lm_restarts", 2, 4.5),
    ]
    print("| Free-run test RMSE | Recipe | States | Median (range) | Most seconds |")
    print("|---" * 5 + "|")
    for name, dataset, factor, recipe, states, seconds in cases:
        job = joblib.delayed(errors)
        jobs = (job(dataset, recipe, states, seconds, seed) for seed in range(options.seeds))
        *tests, taken = np.array(joblib.Parallel(options.workers)(jobs)).T
        cells = [
            f"{np.median(e):.3g} ({e.min():.3g} to {e.max():.3g})"
            for e in np.multiply(tests, factor)
        ]
        print(f"| {name} | `{recipe}` | {states} | {' / '.join(cells)} | {taken.max():.1f} |")


if __name__ == "__main__":
    main()
