"""The sets of lags or columns worth trying, from one-step regressions on all that are allowed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from neuroevo import Design, Floats, Ints, Regressor, TrainingData

# A model of order n sees n lags of each signal.
ORDERS = (1, 2, 3, 5, 8, 13, 20)
# So many lags of each input spread over all that are allowed, with so many of each output. A long
# view of the inputs shows states that the outputs hide, and little feedback is steady.
SPREADS = ((5, 1), (5, 2), (10, 1), (10, 3))
# Longer autoregressions add little that lags of the inputs do not, and are touchy to start.
MOST_OUTPUT_LAGS = 8
# A window or spread with more regressors leaves no room for units.
MOST_REGRESSORS = 72
# The regressions below take no more than this many values.
_MOST_VALUES = 2_000_000


def allowed_regressors(data: TrainingData) -> tuple[Regressor, ...]:
    """The user's lags where they gave some, and elsewhere all up to the bound."""
    if data.dynamics is None:
        return data.default_regressors()
    # Every lag costs rows at the start of each record and after each gap.
    usual = len(data.complete_rows(data.default_regressors()))
    longest = data.max_lag
    while True:
        regressors = tuple(
            Regressor(signal, lag)
            for signal, lags in enumerate(data.dynamics.input_lags + data.dynamics.output_lags)
            for lag in (range(signal >= data.n_inputs, longest + 1) if lags is None else lags)
        )
        if longest == 1 or data.completeness(regressors).sum() >= 0.7 * usual:
            return regressors
        longest = longest * 2 // 3


def lag_sets(
    data: TrainingData, allowed: tuple[Regressor, ...], rows: Ints
) -> list[tuple[Regressor, ...]]:
    """Lags picked one by one, windows that start at the dead times, and spreads; cheapest first."""
    if data.dynamics is None:
        # In a wide table the few columns that matter would drown among the rest.
        picked = _forward_selection(data, allowed, rows)
        return [tuple(picked), allowed] if 0 < 2 * len(picked) < len(allowed) else [allowed]
    given = data.dynamics.input_lags + data.dynamics.output_lags
    if None not in given:
        return [allowed]
    fixed = {each for each in allowed if given[each.signal] is not None}
    picked = _forward_selection(data, allowed, rows)
    longest = max(each.lag for each in allowed if each not in fixed)
    open_inputs = [signal for signal in range(data.n_inputs) if given[signal] is None]
    open_outputs = [signal for signal in range(data.n_inputs, len(given)) if given[signal] is None]
    dead_times = {
        signal: min((each.lag for each in picked if each.signal == signal), default=1)
        for signal in open_inputs
    }

    def lag_set(input_lags: Callable[[int], Iterable[int]], order: int) -> set[Regressor]:
        inputs = {Regressor(s, lag) for s in open_inputs for lag in input_lags(dead_times[s])}
        outputs = {Regressor(s, lag) for s in open_outputs for lag in range(1, 1 + order)}
        return fixed | {each for each in inputs | outputs if each.lag <= longest}

    windows = [
        lag_set(partial(_window, order), min(order, MOST_OUTPUT_LAGS) if data.n_inputs else order)
        for order in ORDERS
    ]
    spreads = [lag_set(partial(_spread, count, longest), order) for count, order in SPREADS]
    # Few rows cannot tell many lags apart.
    most = max(8, len(windows[0]), min(math.sqrt(len(rows) * len(given)) / 2, MOST_REGRESSORS))
    sets = [fixed | set(picked), *(each for each in windows + spreads if len(each) <= most)]
    # The picked lags are the likeliest to be right, so they go first unless they are very many.
    sets.sort(key=lambda each: 0 if each == fixed | set(picked) and len(each) <= 12 else len(each))
    return list(dict.fromkeys(tuple(sorted(each)) for each in sets if each))


def _window(order: int, dead_time: int) -> range:
    # A response that builds up slowly shows later than it starts.
    return range(max(min(dead_time, 1), dead_time - order // 2), dead_time + order)


def _spread(count: int, longest: int, dead_time: int) -> list[int]:
    """Lags up to the longest, ever further apart."""
    first = min(dead_time, 1)
    shares = np.linspace(0, 1, count) ** 1.5
    return [first + max(i, round((longest - first) * share)) for i, share in enumerate(shares)]


def _forward_selection(
    data: TrainingData, allowed: tuple[Regressor, ...], rows: Ints
) -> list[Regressor]:
    """Add the lag that explains most while it is clearly significant, and drop any it outdates.

    Each lag is offered with its square too, so that one with an even effect is seen.
    """
    rows = rows[:: -(-len(rows) * len(allowed) // _MOST_VALUES)]
    x = data.features(Design(allowed, rows), rows)
    columns = np.hstack([x, x**2])
    columns -= columns.mean(axis=0)
    threshold = 2 * math.log(columns.shape[1]) + math.log(len(rows))
    picked = set()
    for target in data.targets[rows].T:
        for column in _significant_columns(columns, target - target.mean(), threshold):
            picked.add(allowed[column % len(allowed)])
    return sorted(picked)


def _significant_columns(columns: Floats, target: Floats, threshold: float) -> list[int]:
    n_rows, floor = len(target), 1e-18 * float(target @ target) + 1e-300
    sizes = np.einsum("ij,ij->j", columns, columns)
    rest, residual = columns.copy(), target
    chosen: list[int] = []
    while len(chosen) < min(24, n_rows // 6):
        left = np.einsum("ij,ij->j", rest, rest)
        gains = (residual @ rest) ** 2 / (left + 1e-16 * sizes + 1e-300)
        best = int(gains.argmax())
        if gains[best] * n_rows < threshold * max(float(residual @ residual), floor):
            break
        chosen.append(best)
        direction = rest[:, best] / math.sqrt(left[best])
        rest -= np.outer(direction, direction @ rest)
        residual = residual - direction * (direction @ residual)
    while chosen:
        inverse = np.linalg.pinv(columns[:, chosen], rcond=1e-12)
        coefficients = inverse @ target
        residual = columns[:, chosen] @ coefficients - target
        noise = max(float(residual @ residual), floor) / n_rows
        significance = coefficients**2 / (noise * np.einsum("ij,ij->i", inverse, inverse))
        if significance.min() >= threshold:
            break
        del chosen[significance.argmin()]
    return chosen
