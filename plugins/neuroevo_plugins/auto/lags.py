"""The sets of lags worth trying, from one-step regressions on all that are allowed."""

from __future__ import annotations

import math

import numpy as np

from neuroevo import Design, Floats, Ints, Regressor, TrainingData

# A model of order n sees n lags of each signal.
ORDERS = (2, 1, 3, 5, 8, 13, 20, 32, 50)
# Longer autoregressions add little that lags of the inputs do not, and are touchy to start.
MOST_OUTPUT_LAGS = 8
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
    """A few lags picked one by one, then windows of each order that start at the dead times."""
    given = data.dynamics.input_lags + data.dynamics.output_lags if data.dynamics else ()
    if None not in given:
        return [allowed]
    fixed = {each for each in allowed if given[each.signal] is not None}
    picked = _forward_selection(data, allowed, rows)
    longest = max(each.lag for each in allowed if each not in fixed)
    sets = [fixed | set(picked)]
    for order in ORDERS:
        window = set(fixed)
        for signal in (signal for signal, lags in enumerate(given) if lags is None):
            if signal >= data.n_inputs:
                lags = range(1, 1 + (min(order, MOST_OUTPUT_LAGS) if data.n_inputs else order))
            else:
                dead_time = min((each.lag for each in picked if each.signal == signal), default=1)
                # A response that builds up slowly shows later than it starts.
                lags = range(max(min(dead_time, 1), dead_time - order // 2), dead_time + order)
            window |= {Regressor(signal, lag) for lag in lags if lag <= longest}
        if window not in sets and len(window) * 8 <= len(rows):
            sets.append(window)
    return [tuple(sorted(each)) for each in sets if each] or [data.default_regressors()]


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
    rest, residual, chosen = columns.copy(), target, []
    while len(chosen) < min(24, n_rows // 6):
        left = np.einsum("ij,ij->j", rest, rest)
        gains = (residual @ rest) ** 2 / (left + 1e-16 * sizes + 1e-300)
        best = int(gains.argmax())
        if gains[best] * n_rows < threshold * max(residual @ residual, floor):
            break
        chosen.append(best)
        direction = rest[:, best] / math.sqrt(left[best])
        rest -= np.outer(direction, direction @ rest)
        residual = residual - direction * (direction @ residual)
    while chosen:
        inverse = np.linalg.pinv(columns[:, chosen], rcond=1e-12)
        coefficients = inverse @ target
        noise = max(float(np.sum((columns[:, chosen] @ coefficients - target) ** 2)), floor) / n_rows
        significance = coefficients**2 / (noise * np.einsum("ij,ij->i", inverse, inverse))
        if significance.min() >= threshold:
            break
        del chosen[significance.argmin()]
    return chosen
