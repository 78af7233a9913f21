"""Whether the inputs were set by a controller that watched the outputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from neuroevo.common.arrays import Floats, Ints
from neuroevo.data.checks.signals import (
    LEAST_ROWS,
    MOST_ROWS,
    bends,
    complete,
    delayed,
    liveliest,
    residuals,
    resolution,
    robust_weights,
    smoothed,
    solve,
    with_constant,
)
from neuroevo.data.dataset import Feedback

_ORDER, _LONG_ORDER = 4, 64
_FEW_EVENTS, _MOST_REGRESSORS = 5, 64
_NOISE_FLOOR = 2e-6  # of a standardised input's variance
_CLOSE, _EXACT = 1 / 8, 1 / 30
_ROUNDING = 5e-6  # of a standardised input
_PLAIN_GAIN = 3  # no noise on an input makes the outputs this much better at predicting it


def find_feedback(u: Floats, y: Floats, delays: Sequence[int]) -> Feedback | None:
    """Test standardised signals for feedback.

    An input is under control if the outputs' past helps to predict it beyond all the inputs' own
    past (Granger's test), and it moves so as to undo a surprise in an output. The present outputs
    stay out of the first part, as a plant may pass its input straight through. The second part
    tells control from noise on a logged input, which the outputs also help to see through.

    A loop shows only through the noise and disturbances that go round it. The EMPS benchmark was
    logged under control, but with so little of either that it gives None, and its free run is a
    sound way to train. The other public benchmarks are open-loop, and give None too.
    """
    if not u.shape[1]:
        return None
    u, y = liveliest(u, y, MOST_ROWS)
    order = int(np.clip(len(y) // (20 * (u.shape[1] + y.shape[1])), 2, _ORDER))
    times = [3.0, 10.0, 30.0][: order - 1]
    late = [delayed(u[:, [i]], range(d - 1, d + order)) for i, d in enumerate(delays) if d]
    recent = delayed(u, range(1, 2 * order + 1))
    own = with_constant(recent, delayed(smoothed(u, times), [1]), *late)
    past = delayed(y, range(1, order + 1))
    rows = np.flatnonzero(complete(own, past, u, y))
    if len(rows) < max(LEAST_ROWS, 3 * (own.shape[1] + past.shape[1])):
        return None
    both = np.hstack([past, own])
    plant = solve(both[rows], y[rows])
    surprises = y - both @ plant
    surprises = np.nan_to_num(delayed(surprises, [0, 1]))[rows]
    responses = _step_responses(u, y, delays, order)
    controlled, alone = [], []
    shared = own
    for i, column in enumerate(u[rows].T):
        if shared.shape[1] > _MOST_REGRESSORS:  # then of the others only the last value
            lagged = delayed(u, [1]), delayed(u[:, [i]], range(2, 2 * order + 1))
            own = with_constant(*lagged, delayed(smoothed(u[:, [i]], times), [1]))
        lags = range(2 * order + 1, min(_LONG_ORDER, len(rows) // 10))
        curves = delayed(bends(u[:, [i]], 3), range(1, order + 1))
        is_controlled = False
        # Steps of the set point would drown a controller's answer to the noise, so one look is
        # at the quiet rows. An on/off controller shows only in the others.
        for weights in (np.ones(len(rows)), robust_weights(own[rows], column, passes=2)):
            x, helpers = own[rows] * weights[:, None], past[rows] * weights[:, None]
            law = solve(x, target := column * weights)
            left = target - x @ law
            if is_controlled or not (gain := _gain(helpers, x, target)):
                continue
            answers = _correlations(left, surprises * weights[:, None]).reshape(2, -1)
            answer = np.where(np.abs(answers[0]) > 0.5 * np.abs(answers[1]), *answers)
            loop = answer @ responses[i] / (np.abs(responses[i]).max() + 1e-12)
            # Noise on the quiet rows, or on an input that its own average predicts best, is closely
            # tied to the output's if it came through a controller. A switch is tied loosely.
            is_noise = weights.min() < 1 or (law[i] < 0.6 and np.var(left) < 0.1 * np.var(target))
            least = 0.04 if resolution(column) > 0.3 else 0.5 if is_noise else 0.15
            # Behind a dead time that is not yet known, the loop's sign is a guess.
            if _has_law(u[:, [i]], y, own, rows, _CLOSE if loop < 0 else _EXACT):
                is_controlled = True
            elif gain > _PLAIN_GAIN or loop < -max(least, 2 / np.sqrt(len(rows))):
                # The outputs must not merely stand in for the input's distant past, or for a
                # nonlinear function of it.
                distant = np.hstack([delayed(u[:, [i]], lags), curves])[rows] * weights[:, None]
                seen = complete(distant) if complete(distant).mean() > 0.5 else slice(None)
                longer = np.hstack([x, np.nan_to_num(distant)])[seen]
                is_controlled = _gain(helpers[seen], longer, target[seen]) > 0
        surprise = float(np.median(np.abs(left)))
        follows = _follows_outputs(u[:, [i]], y, is_controlled, surprise)
        # A smooth set point, or one that seldom moves, is no news to Granger's test. The input is
        # then a slow signal with a little noise, which an exact law takes from the outputs.
        if not is_controlled and 0.2 * np.median(np.abs(np.diff(column))) < surprise < 0.03:
            is_static = np.std(residuals(with_constant(y, past)[rows], column)) < 2 * surprise
            is_controlled = not is_static and _has_law(u[:, [i]], y, own, rows, _EXACT)
        if is_controlled or follows:
            controlled.append(i)
            alone.append(follows)
    return Feedback(tuple(controlled), any(alone)) if controlled else None


def _gain(helpers: Floats, x: Floats, target: Floats) -> float:
    """The log of how far the helpers shrink the variance that x leaves; 0 if chance or slight."""
    without, within = residuals(x, target) ** 2, residuals(np.hstack([x, helpers]), target) ** 2
    gain = np.log((without.mean() + _NOISE_FLOOR) / (within.mean() + _NOISE_FLOOR))
    is_clear = gain > 0.03 and (len(x) - x.shape[1]) * gain > 20 + 2 * helpers.shape[1]
    # A few events, such as rare pulses, can be fitted by luck.
    saved = np.sort(without - within)
    return float(gain) if is_clear and saved[:-_FEW_EVENTS].sum() > 0.3 * saved.sum() else 0.0


def _has_law(column: Floats, y: Floats, own: Floats, rows: Ints, share: float) -> bool:
    """Whether the outputs leave only this share of an input's noise, while its set point rests.

    A law that needs no set point at all does not count, as it may be the plant read backwards.
    """
    target, outputs = column[rows, 0], np.nan_to_num(delayed(y, range(_ORDER + 1))[rows])

    def usual_error(x: Floats) -> float:
        weights = robust_weights(x, target, passes=5)
        return float(np.median(np.abs(target - x @ solve(x * weights[:, None], target * weights))))

    left = usual_error(np.hstack([own[rows], outputs])) + _ROUNDING
    return left < share * usual_error(own[rows]) and not _follows_outputs(column, y, True, 0)


def _correlations(column: Floats, others: Floats) -> Floats:
    norms = np.linalg.norm(column) * np.linalg.norm(others, axis=0)
    return np.asarray(column @ others / (norms + 1e-12))


def _step_responses(u: Floats, y: Floats, delays: Sequence[int], order: int) -> Floats:
    """Inputs x outputs: where a step of each input has taken a linear model after ten samples."""
    aligned = np.hstack([delayed(u[:, [i]], [max(0, d - 2)]) for i, d in enumerate(delays)])
    lags = range(1, 2 * order + 1)
    x = with_constant(delayed(y, lags), delayed(aligned, lags))
    rows = np.flatnonzero(complete(x, y))
    memory, drive = np.split(solve(x[rows], y[rows])[:-1], [len(lags) * y.shape[1]])
    pushes = drive.reshape(len(lags), u.shape[1], y.shape[1]).cumsum(axis=0)
    state = np.zeros((u.shape[1], len(memory)))
    for step in range(10):
        now = state @ memory + pushes[min(step, len(lags) - 1)]
        state = np.hstack([now, state[:, : -y.shape[1]]])
    return state[:, : y.shape[1]]


def _follows_outputs(column: Floats, y: Floats, is_controlled: bool, surprise: float) -> bool:
    """Whether a PID law with a constant set point gives this input.

    A plant without noise can be read backwards in the same way. So unless the feedback is known,
    the law must be exact and oppose the output or integrate it, and the input must be noise:
    `surprise` is the usual error of predicting it from its own past.
    """
    # At the end of its travel, an actuator follows no law.
    is_free = (column > np.nanmin(column)) & (column < np.nanmax(column))
    column = np.where(is_free, column, np.nan)
    change = column - delayed(column, [1])
    x = with_constant(delayed(y, range(_ORDER + 1)), delayed(change, [1]))
    if len(rows := np.flatnonzero(complete(x, change))) < max(LEAST_ROWS, 3 * x.shape[1]):
        return False
    x, level, change = x[rows], column[rows, 0], change[rows, 0]
    law, plain = solve(x, change), np.delete(x, -2, axis=1)
    bound = np.var(change) * (0.02 if is_controlled else 1e-3)
    # A filter on the derivative has a memory of its own. So has a slow set point, but no short one.
    if is_filtered := np.var(residuals(plain, change)) >= bound:
        if abs(law[-2]) > 0.93 or np.var(change - x @ law) >= bound / 10:
            return False
    else:
        x, law = plain, solve(plain, change)
    if is_controlled:
        return True
    integrates = np.var(residuals(plain, level)) > 0.1 * np.var(change)
    gains = law[: y.shape[1]]
    steps = [
        resolution(level),
        *(abs(k) * resolution(own) for k, own in zip(gains, x.T, strict=False) if k),
    ]
    rounding = sum(step**2 for step in steps if step < np.inf)
    is_exact = np.var(change - x @ law) < 1e-6 * np.var(change) + rounding / 2
    signs = sum([integrates, gains[np.abs(gains).argmax()] < 0, is_exact])
    is_noise = surprise > (0.05 if signs == 3 else 0.3) * np.std(change)
    return bool(is_noise and np.var(change) < 1.7 * np.var(level) and signs >= 2 + is_filtered)
