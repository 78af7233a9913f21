"""Which lags or columns a network may read, and the sets of them that are worth a first try."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from neuroevo.common.arrays import Floats, Ints
from neuroevo.data.dataset import DEFAULT_LAGS
from neuroevo.network.terms import Regressor, lagged
from neuroevo.tasks.training_data import TrainingData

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
# An estimated dead time may be late by this many rows.
_DEAD_TIME_MARGIN = 5


def default_regressors(data: TrainingData, with_states: bool = False) -> tuple[Regressor, ...]:
    """The inputs of a table, or the user's lags with the first few where they gave none.

    States remember for themselves, so beside them an open input has one lag and an output none.
    """
    if data.dynamics is None:
        return tuple(Regressor(signal, 0) for signal in range(data.n_inputs))

    def first_few(signal: int) -> range:
        is_input = signal < data.n_inputs
        first = data.dead_times[signal] if is_input else 0
        if with_states:
            first = max(first - 1, data.feedback)
            return range(first, first + is_input)
        first = max(first - 1, 1)
        return range(first, min(first + DEFAULT_LAGS, max(data.max_lag, data.warmup) + 1))

    return _with_open_lags(data, first_few)


def allowed_regressors(data: TrainingData, longest: int) -> tuple[Regressor, ...]:
    """The user's lags where they gave some, and elsewhere all from the dead time to the bound.

    Under feedback, an input of the same sample is an effect of the output and no cause.
    """
    if data.dynamics is None:
        return default_regressors(data)

    def every(signal: int) -> range:
        if signal >= data.n_inputs:
            return range(1, min(data.max_lag, longest) + 1)
        dead_time = data.dead_times[signal]
        first = max(dead_time - max(_DEAD_TIME_MARGIN, dead_time // 10), data.feedback)
        return range(min(first, longest), min(dead_time + data.max_lag, longest) + 1)

    return _with_open_lags(data, every)


def hidden_regressors(
    data: TrainingData, n_states: int, innovation_lags: int = 1
) -> tuple[Regressor, ...]:
    """Each output's innovations, then the states."""
    first, lags = data.n_inputs + data.n_outputs, range(1, innovation_lags + 1)
    return (
        *(Regressor(first + output, lag) for output in range(data.n_outputs) for lag in lags),
        *(Regressor(first + data.n_outputs + state, 1) for state in range(n_states)),
    )


def _with_open_lags(data: TrainingData, lags_of: Callable[[int], range]) -> tuple[Regressor, ...]:
    assert data.dynamics is not None
    return tuple(
        Regressor(signal, lag)
        for signal, lags in enumerate(data.dynamics.input_lags + data.dynamics.output_lags)
        for lag in (lags_of(signal) if lags is None else lags)
    )


def lag_sets(
    data: TrainingData, allowed: tuple[Regressor, ...], rows: Ints
) -> list[tuple[Regressor, ...]]:
    """Lags picked one by one, windows that start at the dead times, and spreads; cheapest first."""
    if data.dynamics is None:
        # The columns that matter could drown among the rest.
        picked = _forward_selection(data, allowed, rows)
        return [tuple(picked), allowed] if 0 < len(picked) < len(allowed) else [allowed]
    given = data.dynamics.input_lags + data.dynamics.output_lags
    if None not in given:
        return [allowed]
    fixed = {each for each in allowed if given[each.signal] is not None}
    picked = _forward_selection(data, allowed, rows)
    spans = {signal: [lag for own, lag in allowed if own == signal] for signal in range(len(given))}
    open_inputs = [signal for signal in range(data.n_inputs) if given[signal] is None]
    open_outputs = [signal for signal in range(data.n_inputs, len(given)) if given[signal] is None]
    dead_times = {
        signal: min(
            (lag for own, lag in picked if own == signal), default=data.dead_times[signal] or 1
        )
        for signal in open_inputs
    }

    def lag_set(
        input_lags: Callable[[list[int], int], Iterable[int]], order: int
    ) -> set[Regressor]:
        inputs = {
            Regressor(s, lag) for s in open_inputs for lag in input_lags(spans[s], dead_times[s])
        }
        outputs = {Regressor(s, lag) for s in open_outputs for lag in range(1, 1 + order)}
        return fixed | (inputs | outputs) & set(allowed)

    windows = [
        lag_set(partial(_window, order), min(order, MOST_OUTPUT_LAGS) if data.n_inputs else order)
        for order in ORDERS
    ]
    spreads = [lag_set(partial(_spread, count), order) for count, order in SPREADS]
    # Few rows cannot tell many lags apart.
    most = max(8, len(windows[0]), min(math.sqrt(len(rows) * len(given)) / 2, MOST_REGRESSORS))
    sets = [fixed | set(picked), *(each for each in windows + spreads if len(each) <= most)]
    # The picked lags are the likeliest to be right, so they go first unless they are very many.
    sets.sort(key=lambda each: 0 if each == fixed | set(picked) and len(each) <= 12 else len(each))
    return list(dict.fromkeys(tuple(sorted(each)) for each in sets if each))


def _window(order: int, span: list[int], dead_time: int) -> range:
    # A response that builds up slowly shows later than it starts.
    return range(max(min(dead_time, 1), dead_time - order // 2), dead_time + order)


def _spread(count: int, span: list[int], dead_time: int) -> list[int]:
    """Lags up to the longest, ever further apart."""
    first, longest = max(span[0], min(dead_time, 1)), span[-1]
    shares = np.linspace(0, 1, count) ** 1.5
    return [first + max(i, round((longest - first) * share)) for i, share in enumerate(shares)]


def _forward_selection(
    data: TrainingData, allowed: tuple[Regressor, ...], rows: Ints
) -> list[Regressor]:
    """Add the lag that explains most while it is clearly significant, and drop any it outdates.

    Each lag is offered with its square too, so that one with an even effect is seen.
    """
    rows = rows[:: -(-len(rows) * len(allowed) // _MOST_VALUES)]
    # An empty cell counts as its column's mean.
    x = np.nan_to_num(lagged(data.signals, allowed, rows))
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
