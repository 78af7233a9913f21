"""Ourselves at ten times the size, and the work around a fit."""

import functools
import warnings

import numpy as np
import pandas as pd
from scipy import optimize

from experiments.speed.timing import Options, duration, faster, race, row
from experiments.speed.workloads import series
from neuroevo import Dataset, Dynamics, NarxRegressor, Record, minimize
from neuroevo.data.checks.inspection import checked


def _warm_race(*calls) -> list[float]:
    for call in calls:
        call()
    return race(*calls)


def _regressor(generations: int) -> NarxRegressor:
    return NarxRegressor(
        "lm", input_lags=2, output_lags=2, nodes=5, generations=generations, random_state=0
    )


def growth(options: Options):
    def fit(rows: int = 1, outputs: int = 1, records: int = 1):
        """Each output has a plant of its own, and so adds its lags to the network's inputs."""
        length = options.rows(2_000) * rows
        u = [series(length, seed)[0] for seed in range(records)]
        y = [
            np.hstack([series(length, seed + 100 * output)[1] for output in range(outputs)])
            for seed in range(records)
        ]
        return functools.partial(_regressor(2).set_params(error="free_run").fit, u, y)

    usual, *larger = _warm_race(fit(), fit(rows=10), fit(outputs=10), fit(records=10))
    yield row(
        "`lm` in free run, with ten times the rows / outputs / records",
        " / ".join(map(duration, larger)),
        f"{options.rows(2_000):,} rows: {duration(usual)}",
        " / ".join(f"{each / usual:.1f}" for each in larger) + " times as long",
    )


def _raw_log(model: NarxRegressor, rows: int) -> list:
    """The checks that make a fit robust, on a log with spikes, and a free run on a poor clock."""
    rng, (u, y) = np.random.default_rng(0), series(rows)
    spiked = y + 10 * (rng.random(y.shape) < 0.005)
    log = Dataset((Record(u, spiked),), (), ("u",), ("y",), Dynamics((None,), (None,)))
    times = pd.to_timedelta(np.arange(rows) + rng.uniform(-0.3, 0.3, rows), unit="s")
    jittered = pd.DataFrame(u, times)
    return [functools.partial(checked, log), functools.partial(model.simulate, jittered, y[:10])]


def _constrained() -> str:
    """Both sides run as many generations of as many points, one point a call."""
    limit = optimize.NonlinearConstraint(lambda x: x @ x, 0, 1)
    problem = optimize.rosen, [(-1, 1)] * 5
    pair = _warm_race(
        functools.partial(
            minimize, *problem, "de", constraints=limit, seed=0, population=50, generations=50
        ),
        functools.partial(
            optimize.differential_evolution,
            *problem,
            constraints=limit,
            rng=0,
            popsize=10,
            maxiter=50,
            tol=0,
            polish=False,
        ),
    )
    return faster("`minimize` with a constraint, 50 points x 50 generations", "SciPy's DE", pair)


def features(options: Options):
    regressor = _regressor(20).set_params(sample_time=1.0).fit(*series(1_000))
    sizes = 1_000, max(1_000, options.rows(100_000))
    with warnings.catch_warnings(action="ignore"):  # that the rows are resampled
        small, large = (_warm_race(*_raw_log(regressor, rows)) for rows in sizes)
    works = "Finding outliers for a robust fit", "Resampling and simulating a jittered log"
    for work, *seconds in zip(works, small, large, strict=True):
        yield row(f"{work}, {sizes[0]:,} / {sizes[1]:,} rows", " / ".join(map(duration, seconds)))
    model = regressor.model_
    state = model.equilibrium([0.5]).state
    seconds = _warm_race(lambda: model.linearize([0.5]), lambda: model.step(state, [0.6]))
    yield row("One call of `linearize` / of `step` in a loop", " / ".join(map(duration, seconds)))
    yield _constrained()
