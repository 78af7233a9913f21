"""The time to a given error, and the simulation of a fitted model."""

import functools
import math
import time
import warnings

import numpy as np
from scipy import optimize
from sklearn.neural_network import MLPRegressor

from experiments import peers
from experiments.speed.timing import (
    Options,
    duration,
    faster,
    mean_row,
    on_each_blas,
    race,
    row,
    timed,
)
from experiments.speed.workloads import Size, series, table
from neuroevo import Dataset, Dynamics, NarxRegressor, Record
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_for

WARMUP = 50


def rmse(errors: np.ndarray) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.nan_to_num(np.sqrt(np.mean(errors**2)), nan=np.inf, posinf=np.inf))


class Reached(Exception):
    """Stops SciPy at the error that is asked for."""


def scipy_least_squares(x, y, nodes: int, method: str, seed: int, target: float) -> float:
    """The seconds that SciPy takes to an RMSE, with an exact Jacobian, or infinity."""
    x = np.column_stack([x, np.ones(len(x))])
    split = nodes * x.shape[1]

    def hidden(weights):
        return np.tanh(x @ weights[:split].reshape(-1, nodes))

    def errors(weights):
        found = hidden(weights) @ weights[split:-1] + weights[-1] - y
        if found @ found <= target**2 * len(y):
            raise Reached
        return found

    def jacobian(weights):
        h, result = hidden(weights), np.ones((len(x), len(weights)))
        inner = x[:, :, None] * ((1 - h * h) * weights[split:-1])[:, None]
        result[:, :split], result[:, split:-1] = inner.reshape(len(x), -1), h
        return result

    start = np.random.default_rng(seed).uniform(-1, 1, split + nodes + 1)
    started = time.perf_counter()
    try:
        optimize.least_squares(errors, start, jacobian, method=method, x_scale=1.0, max_nfev=100)
    except Reached:
        return time.perf_counter() - started
    return math.inf


def _median_seconds(x, y, size: Size, method: str, seeds, target: float) -> float:
    return np.median([scipy_least_squares(x, y, size.nodes, method, s, target) for s in seeds])


def least_squares(options: Options):
    """Each side runs from five random starts to an error that all of ours reach in 20 steps."""
    drawn = Size(1, *options.odd((500, 3_000), (2, 8), (5, 15)))
    sizes = [Size(1, 500, 2, 8), Size(1, 4_000, 6, 10), Size(1, 15_000, 8, 14), drawn]
    for size in options.cases(sizes):
        size = size._replace(rows=options.rows(size.rows))
        x, y = table(size.rows, size.inputs)
        y, seeds = y[:, 0], range(5 if size.rows < 10_000 else 3)
        fitted = (size.regressor("lm", 4).set_params(random_state=s).fit(x, y) for s in seeds)
        target = 1.1 * max(rmse(each.predict(x) - y) for each in fitted)
        ours = []
        for seed in seeds:
            regressor = size.regressor("lm", 100, target=target).set_params(random_state=seed)
            ours += race(functools.partial(regressor.fit, x, y), seconds=0.02, rounds=1)
            assert rmse(regressor.predict(x) - y) <= target * (1 + 1e-9)
        theirs = min(
            min(on_each_blas(functools.partial(_median_seconds, x, y, size, method, seeds, target)))
            for method in ("lm", "trf")
        )
        case = f"{size}, to an RMSE of {target:.3f}"
        if theirs == math.inf:
            yield row("`lm`", case, duration(np.median(ours)), "SciPy: never")
        else:
            yield faster("`lm`", case, np.median(ours), "SciPy", theirs, 3)


def auto_progress(dataset: Dataset, error_of) -> list[tuple[float, float]]:
    """After each step of the default fit: the seconds so far, and its answer's error."""
    plan, progress, checking = plan_for("auto"), [], 0.0

    def check(run):
        nonlocal checking
        now = time.perf_counter()
        if math.isfinite(run.strategy.error()):
            progress.append(
                (now - started - checking, error_of(run.strategy.outcome(run).solution))
            )
        checking += time.perf_counter() - now

    started = time.perf_counter()
    model = fit(dataset, plan, 0, [check]).outcome.solution
    return [*progress, (time.perf_counter() - started - checking, error_of(model))]


def jax_sysid_fit(train, validation, epochs: int) -> tuple[float, float]:
    """Seconds and error of a state-space network. It compiles within every fit."""
    import jax.numpy as jnp
    from jax_sysid.models import Model

    def next_state(x, u, params):
        a, b, gains, from_states, from_input, biases, _ = params
        return a @ x + b @ u + gains @ jnp.tanh(from_states @ x + from_input @ u + biases)

    states, units, rng = 3, 10, np.random.default_rng(0)
    shapes = [(states, 1), (states, units), (units, states), (units, 1), units, (1, states)]
    model = Model(states, 1, 1, next_state, lambda x, u, params: params[-1] @ x)
    model.init([0.5 * np.eye(states), *(0.2 * rng.normal(size=shape) for shape in shapes)])
    model.loss(rho_x0=1e-4, rho_th=1e-6)
    model.optimization(adam_epochs=0, lbfgs_epochs=epochs, iprint=-1)
    seconds, _ = timed(lambda: model.fit(train[1], train[0]))
    u, y = validation
    first_state = model.learn_x0(u[:WARMUP], y[:WARMUP], verbosity=False)
    return seconds, rmse((np.asarray(model.predict(first_state, u)[0]) - y)[WARMUP:])


def _regression_contest(rows: int, inputs: int):
    x, y = table(rows + 1_000, inputs)
    peer = MLPRegressor(hidden_layer_sizes=(50,), solver="lbfgs", max_iter=500, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # that it has not converged
        seconds = min(on_each_blas(lambda: timed(lambda: peer.fit(x[:rows], y[:rows, 0]))[0]))

    def error_of(model):
        return rmse(model.predict(x[rows:]) - y[rows:, 0])

    names = tuple(f"x{i}" for i in range(inputs))
    dataset = Dataset((Record(x[:rows], y[:rows]),), (), names, ("y",))
    return f"table, {rows:,} x {inputs}", dataset, error_of, {"MLP": (seconds, error_of(peer))}


def _dynamic_contest(rows: int, plant: str):
    train, (u, y) = series(rows, plant), series(1_000, plant, seed=1)

    def error_of(model):
        return rmse((model.simulate(u, y[:WARMUP]) - y)[WARMUP:])

    # The plant's own lags are among these, and only the fit of the best one is timed.
    fits = on_each_blas(
        lambda: peers.fit_fastcan([train], [(u, y)], WARMUP, [(2, 3, 12), (4, 3, 12)])
    )
    found = min(fits, key=lambda each: each.last_fit_seconds)
    rivals = {
        "fastcan": (found.last_fit_seconds, rmse((found.free_runs[0] - y)[WARMUP:])),
        "jax-sysid": min(on_each_blas(lambda: jax_sysid_fit(train, (u, y), min(rows, 1_000)))),
    }
    dataset = Dataset((Record(*train),), (), ("u",), ("y",), Dynamics((None,), (None,)))
    return f"{plant} plant, {rows:,} rows", dataset, error_of, rivals


def _time_to(progress: list[tuple[float, float]], error: float) -> float:
    return next((when for when, own in progress if own <= error), math.inf)


def auto(options: Options):
    drawn, inputs = options.odd((1_500, 3_000), (4, 9))
    tables = options.cases([(500, 3), (drawn, inputs)])
    plants = options.cases([(1_000, "saturating"), (drawn, "polynomial")])
    contests = [_regression_contest(options.rows(rows), inputs) for rows, inputs in tables]
    contests += [_dynamic_contest(options.rows(rows), plant) for rows, plant in plants]
    for _, dataset, _, _ in contests:  # loads the kernels, however long that takes
        fit(dataset, plan_for("auto", {"budget": {"generations": 3}}), 0)
    ratios = []
    for case, dataset, error_of, rivals in contests:
        progress = auto_progress(dataset, error_of)
        for peer, (seconds, error) in rivals.items():
            ours = _time_to(progress, error)
            ratios.append(seconds / ours)
            yield faster(f"to an RMSE of {error:.4f}", case, ours, peer, seconds, None)
            if ours == math.inf:
                near = _time_to(progress, 1.02 * error)
                yield faster("to within 2% of that", case, near, peer, seconds, None)
        yield row(f"the whole fit, to {progress[-1][1]:.4f}", case, duration(progress[-1][0]))
    reached = [ratio for ratio in ratios if ratio]
    yield row("errors that `auto` reaches", f"{len(reached)} of {len(ratios)}", met=all(ratios))
    if reached:
        yield mean_row("the time to those", reached, 3)


def simulate(options: Options):
    """Each side simulates a model of its own kind, with the same lags and about as many terms."""
    from fastcan.narx import make_narx

    train, (u, y) = series(1_000), series(options.rows(100_000), seed=1)
    for lag, nodes in options.cases([(2, 2), (4, 3)]):
        ours = NarxRegressor(
            "lm", input_lags=lag, output_lags=lag, nodes=nodes, generations=10, random_state=0
        ).fit(*train)
        terms = ours.model_.n_parameters - 1
        theirs = make_narx(*train, terms, lag, 3, verbose=0).fit(*train)
        calls = [functools.partial(run, u, y[:lag]) for run in (ours.simulate, theirs.predict)]
        for call in calls:
            assert rmse(call() - y) < y.std() / 2
        own, other = race(*calls)
        case = f"{len(u):,} rows, lags to {lag}, {terms + 1} parameters"
        yield faster("`simulate`", case, own, "fastcan", other, 2)
        if options.sysidentpy is None:
            yield row("`simulate`", case, duration(own), "SysIdentPy: pass --sysidentpy")
            continue
        found = peers.fit_sysidentpy([train], [(u, y)], lag, options.sysidentpy, [(lag, 3, terms)])
        yield faster("`simulate`", case, own, "SysIdentPy", found.simulation_seconds, 100)
