"""Polynomial NARX models by fastcan and SysIdentPy, tuned as a careful user would.

Lags, degree and size are chosen by the free run on the last quarter of each training record, and
the winner is fitted again on all rows. SysIdentPy needs an older NumPy, so it runs this file in
an interpreter of its own, where nothing but it and NumPy can be imported.
"""

import contextlib
import functools
import math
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
    for lag, degree in ((4, 1), (10, 1), (2, 2), (5, 2), (10, 2), (2, 3), (4, 3))
    for terms in (6, 12, 20)
)
# Refining on the free run is slow, so only this many of the best settings get it.
SHORTLIST = 4
# A setting is left out if its candidate terms x rows would take more than 400 MB.
MOST_CELLS = 50_000_000


class PeerFit(NamedTuple):
    free_runs: list[np.ndarray]  # of each test record, rows x outputs, the warm-up included
    seconds: float  # of the choice and the last fit
    last_fit_seconds: float
    simulation_seconds: float
    setting: tuple[int, int, int]


def fit_fastcan(train: Records, test: Records, warmup: int, settings=SETTINGS) -> PeerFit:
    """Terms chosen by canonical correlation, and refined on the free run if that is better."""
    import fastcan.narx  # noqa: F401  (importing is no part of the time)

    fits = _fastcan, functools.partial(_fastcan, refined=True)
    return _tuned(fits, train, test, warmup, settings)


def fit_sysidentpy(
    train: Records, test: Records, warmup: int, python: str | Path, settings=SETTINGS
) -> PeerFit:
    """FROLS with its own choice of order. `python` is an interpreter that has SysIdentPy."""
    arguments = [tuple(record) for record in train], [tuple(record) for record in test]
    answer = subprocess.run(
        [Path(python).absolute(), "-m", "experiments.peers"],
        input=pickle.dumps((*arguments, warmup, settings)),
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[1],
        check=True,
    )
    return PeerFit(*pickle.loads(answer.stdout))


def _count_terms(n_regressors: int, degree: int) -> int:
    return math.comb(n_regressors + degree, degree) - 1


def _joined(records: Records) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([u for u, _ in records]), np.concatenate([y for _, y in records])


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


def _tuned(fits, train: Records, test: Records, warmup: int, settings) -> PeerFit:
    u, y = _joined(train)
    allowed = [
        setting
        for setting in dict.fromkeys((min(lag, warmup), *rest) for lag, *rest in settings)
        if len(y) * _count_terms(setting[0] * (u.shape[1] + y.shape[1]), setting[1]) <= MOST_CELLS
    ]
    with warnings.catch_warnings(action="ignore"):  # of overflow in the settings that diverge
        started = time.perf_counter()
        for fit, setting in _ranked(fits, train, allowed):
            chosen = time.perf_counter()
            with contextlib.suppress(ValueError):  # on all rows it may diverge before it is refined
                simulate = fit(train, *setting)
                break
        fitted = time.perf_counter()
        runs = [_free_run(simulate, setting[0], *record, warmup) for record in test]
        simulating = time.perf_counter() - fitted
    return PeerFit(runs, fitted - started, fitted - chosen, simulating, setting)


if __name__ == "__main__":
    import sysidentpy.model_structure_selection  # noqa: F401  (importing is no part of the time)

    found = _tuned([_sysidentpy], *pickle.load(sys.stdin.buffer))
    sys.stdout.buffer.write(pickle.dumps(tuple(found)))
