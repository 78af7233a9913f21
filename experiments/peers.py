"""Other tools' models of a series, tuned as a careful user would. Nothing here uses neuroevo.

For ARX and the polynomial models, the lags, degree and size are chosen by the free run on the last
quarter of each training record, and the winner is fitted again on all rows. SysIdentPy needs an
older NumPy, so it runs this file in an interpreter of its own.
"""

import contextlib
import functools
import io
import math
import os
import pickle
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

# Inputs and outputs, each rows x signals.
Records = Sequence[tuple[np.ndarray, np.ndarray]]
# From inputs, and measured outputs for the first `lag` rows, to outputs for all rows.
Simulator = Callable[[np.ndarray, np.ndarray], np.ndarray]

# The longest lag, the degree and the most terms.
SETTINGS = tuple(
    (lag, degree, terms)
    for degree, lags in {1: (4, 10, 20, 50), 2: (2, 5, 10, 20, 50), 3: (2, 4)}.items()
    for lag in lags
    for terms in (6, 12, 20)
)
ARX_ORDERS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50)
# Of a longer record, all but ARX train on only the last so many rows.
MOST_ROWS = 25_000
# Refining on the free run is slow, so only this many of the best settings get it.
SHORTLIST = 4
# A setting is left out if its candidate terms x rows would take more than 400 MB.
MOST_CELLS = 50_000_000
MOST_SYSIDENTPY_CELLS = 15_000_000  # it is far slower
# XLA then compiles a loop over time as a whole, which makes JAX several times faster there.
WHOLE_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"


class PeerFit(NamedTuple):
    free_runs: list[np.ndarray]  # of each test record, rows x outputs, the warm-up included
    seconds: float  # of the choice and the last fit


def fit_arx(train: Records, test: Records, warmup: int) -> PeerFit:
    """Least squares on all lags up to an order."""
    return _tuned([_arx], train, test, warmup, [(order, 1) for order in ARX_ORDERS])


def fit_fastcan(train: Records, test: Records, warmup: int) -> PeerFit:
    """Terms chosen by canonical correlation, and refined on the free run if that is better."""
    import fastcan.narx  # noqa: F401  (importing is no part of the time)

    fits = _fastcan, functools.partial(_fastcan, refined=True)
    return _tuned(fits, _shortened(train), test, warmup, SETTINGS)


def fit_sysidentpy(train: Records, test: Records, warmup: int, python: str | Path) -> PeerFit:
    """FROLS with its own choice of order. `python` is an interpreter that has SysIdentPy."""
    answer = subprocess.run(
        [Path(python).absolute(), "-m", "experiments.peers"],
        input=pickle.dumps((_shortened(train), test, warmup, SETTINGS, MOST_SYSIDENTPY_CELLS)),
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[1],
        check=True,
    )
    return PeerFit(*pickle.loads(answer.stdout))


def fit_jax_sysid(train: Records, test: Records, warmup: int) -> PeerFit:
    """The best of five starts by training loss, with one to five more states than outputs."""
    os.environ.setdefault("XLA_FLAGS", WHOLE_LOOPS)
    import jax_sysid.models  # noqa: F401  (importing is no part of the time)

    train, started = _shortened(train), time.perf_counter()
    (u_mean, u_scale), (y_mean, y_scale) = ((x.mean(0), x.std(0)) for x in _joined(train))
    inputs = [(u - u_mean) / u_scale for u, _ in train]
    outputs = [(y - y_mean) / y_scale for _, y in train]
    with contextlib.redirect_stdout(io.StringIO()):  # it prints as it works
        models = [_state_space(inputs, outputs, len(y_mean) + extra) for extra in range(1, 6)]
    best = min(models, key=lambda model: np.nan_to_num(float(model.Jopt), nan=math.inf))
    seconds, runs = time.perf_counter() - started, []
    for u, y in test:
        u, y = (u - u_mean) / u_scale, (y - y_mean) / y_scale
        first = best.learn_x0(u[:warmup], y[:warmup], verbosity=False)
        runs.append(np.asarray(best.predict(first, u)[0]) * y_scale + y_mean)
    return PeerFit(runs, seconds)


def _state_space(inputs: list[np.ndarray], outputs: list[np.ndarray], n_states: int):
    """The residual network of jax-sysid's manual, with its first weights."""
    import jax
    from jax_sysid.models import Model

    # Few arrays of weights, since each costs it time in every iteration.
    def affine_and_units(x, u, inner, outer):
        both = jax.numpy.concatenate([x, u, np.ones(1)])
        return outer @ jax.numpy.concatenate([both, jax.nn.sigmoid(inner @ both)])

    def first_weights(from_x: np.ndarray, spread: float) -> list[np.ndarray]:
        count, units = len(from_x), 8
        inner = rng.normal(0, [spread] * n_states + [0.5] * n_inputs + [0], (units, width))
        rest = rng.normal(0, [0.1] * n_inputs + [0] + [0.5] * units, (count, n_inputs + 1 + units))
        return [inner, np.hstack([from_x, rest])]

    n_inputs, n_outputs = inputs[0].shape[1], outputs[0].shape[1]
    rng, width = np.random.default_rng(n_states), n_states + n_inputs + 1
    model = Model(
        n_states,
        n_outputs,
        n_inputs,
        state_fcn=jax.jit(lambda x, u, params: affine_and_units(x, u, *params[:2])),
        output_fcn=jax.jit(lambda x, u, params: affine_and_units(x, u, *params[2:])),
    )
    readout = rng.normal(0, 0.1, (n_outputs, n_states))
    model.init(first_weights(0.5 * np.eye(n_states), 0.1) + first_weights(readout, 0.5))
    # The manual's penalty on 1,000 rows. More rows need less of it.
    model.loss(rho_x0=1e-4, rho_th=0.1 / sum(map(len, outputs)))
    model.optimization(adam_epochs=0, lbfgs_epochs=2000, iprint=-1)
    model.fit(list(outputs), list(inputs))
    return model


def _shortened(records: Records) -> Records:
    return [(u[-MOST_ROWS:], y[-MOST_ROWS:]) for u, y in records]


def _count_terms(n_regressors: int, degree: int) -> int:
    return math.comb(n_regressors + degree, degree) - 1


def _joined(records: Records) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([u for u, _ in records]), np.concatenate([y for _, y in records])


def _arx(records: Records, lag: int, degree: int) -> Simulator:
    def windows(signals: np.ndarray, length: int) -> np.ndarray:
        """For each row from `lag` on, so many rows from `lag` rows back, the oldest first."""
        return np.hstack([signals[i : len(signals) - lag + i] for i in range(length)])

    def driving(u: np.ndarray) -> np.ndarray:
        return np.column_stack([windows(u, lag + 1), np.ones(len(u) - lag)])

    x = np.vstack([np.hstack([windows(y, lag), driving(u)]) for u, y in records])
    found = np.linalg.lstsq(x, np.vstack([y[lag:] for _, y in records]))[0]
    on_outputs, on_inputs = np.vsplit(found, [lag * found.shape[1]])

    def simulate(inputs: np.ndarray, start: np.ndarray) -> np.ndarray:
        run = np.vstack([start, driving(inputs) @ on_inputs])
        for k in range(lag, len(run)):
            run[k] += run[k - lag : k].ravel() @ on_outputs
        return run

    return simulate


def _fastcan(records: Records, lag: int, degree: int, terms: int, refined=False) -> Simulator:
    from fastcan.narx import make_narx

    u, y = _joined(records)
    sessions = {"session_sizes": [len(outputs) for _, outputs in records]}
    n_terms = min(terms, _count_terms((lag + 1) * u.shape[1] + lag * y.shape[1], degree))
    model = make_narx(u, y, n_terms, lag, degree, verbose=0, **sessions)
    refinement = {"coef_init": "one_step_ahead", "max_nfev": 50} if refined else {}
    model.fit(u, y, **sessions, **refinement)
    skip = lag - model.max_delay_  # its own longest lag may be shorter than was allowed

    def simulate(inputs: np.ndarray, start: np.ndarray) -> np.ndarray:
        return np.concatenate([start[:skip], model.predict(inputs[skip:], start[skip:])])

    return simulate


def _sysidentpy(records: Records, lag: int, degree: int, terms: int) -> Simulator:
    """It takes one record and one output, so records are joined and outputs fitted in turn."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    u, y = _joined(records)
    models = [
        FROLS(
            ylag=lag,
            xlag=lag if u.shape[1] == 1 else [list(range(1, lag + 1))] * u.shape[1],
            n_info_values=min(terms, _count_terms(lag * (u.shape[1] + 1), degree) + 1),
            estimator=LeastSquares(),
            basis_function=Polynomial(degree=degree),
        ).fit(X=u, y=output[:, None])
        for output in y.T
    ]

    def simulate(inputs: np.ndarray, start: np.ndarray) -> np.ndarray:
        runs = []
        for model, first in zip(models, start.T[:, :, None], strict=True):
            skip = lag - model.max_lag
            runs.append(np.vstack([first[:skip], model.predict(X=inputs[skip:], y=first[skip:])]))
        return np.hstack(runs)

    return simulate


def _free_run(simulate: Simulator, lag: int, u: np.ndarray, y: np.ndarray, warmup: int):
    start = warmup - lag
    return np.concatenate([y[:start], simulate(u[start:], y[start:warmup])])


def _validation_error(fit, train: Records, setting) -> float:
    cuts = [len(y) * 3 // 4 for _, y in train]
    pairs = list(zip(train, cuts, strict=True))
    try:
        simulate = fit([(u[:cut], y[:cut]) for (u, y), cut in pairs], *setting)
    except (ValueError, RuntimeError):  # too few independent terms, or nothing finite to refine
        return math.inf
    errors = [(_free_run(simulate, setting[0], u, y, cut) - y)[cut:] for (u, y), cut in pairs]
    error = np.mean((np.concatenate(errors) / _joined(train)[1].std(axis=0)) ** 2)
    return math.inf if np.isnan(error) else error


def _ranked(fits, train: Records, settings) -> list:
    """Pairs of fit and setting, best first. Each later fit tries only the best settings so far."""
    errors = {}
    for fit in fits:
        errors |= {(fit, setting): _validation_error(fit, train, setting) for setting in settings}
        ranking = sorted(errors, key=errors.get)
        settings = [setting for _, setting in ranking[:SHORTLIST]]
    return ranking


def _tuned(fits, train: Records, test: Records, warmup: int, settings, most=MOST_CELLS) -> PeerFit:
    u, y = _joined(train)
    allowed = [
        setting
        for setting in dict.fromkeys((min(lag, warmup), *rest) for lag, *rest in settings)
        if len(y) * _count_terms(setting[0] * (u.shape[1] + y.shape[1]), setting[1]) <= most
    ]
    with warnings.catch_warnings(action="ignore"):  # of overflow in the settings that diverge
        started = time.perf_counter()
        for fit, setting in _ranked(fits, train, allowed):
            with contextlib.suppress(ValueError):  # on all rows it may diverge before it is refined
                simulate = fit(train, *setting)
                break
        fitted = time.perf_counter()
        runs = [_free_run(simulate, setting[0], *record, warmup) for record in test]
    return PeerFit(runs, fitted - started)


if __name__ == "__main__":
    import sysidentpy.model_structure_selection  # noqa: F401  (importing is no part of the time)

    found = _tuned([_sysidentpy], *pickle.load(sys.stdin.buffer))
    sys.stdout.buffer.write(pickle.dumps(tuple(found)))
