"""How long each input takes to act.

An output is predicted from its own past, at short lags and smoothed over longer and longer
times, and from an input that is shifted by every possible delay. The smoothing lets a slow and
noisy plant show its delay as clearly as a quick one.
"""

from __future__ import annotations

import math

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.data.checks.signals import (
    LEAST_ROWS,
    MOST_ROWS,
    complete,
    delayed,
    held,
    residuals,
    smoothed,
    with_constant,
)

SHORT = 10  # the usual lags cover a delay up to this well
_EVIDENCE = 15  # in the units of the BIC
_NOISE_FLOOR = 1e-8  # of a standardised output's variance


def dead_times(u: Floats, y: Floats, longest: int) -> list[int]:
    """The delay of each standardised input, up to `longest`, or 0 if it is not clearly long."""
    delays = [0] * u.shape[1]
    if len(y) > MOST_ROWS:
        # The part in which the inputs move most.
        moved = np.cumsum(np.abs(np.diff(held(u), axis=0)).sum(axis=1) ** 0.5)
        start = int(np.argmax(moved[MOST_ROWS - 1 :] - moved[: len(moved) - MOST_ROWS + 1]))
        u, y = u[start : start + MOST_ROWS], y[start : start + MOST_ROWS]
    if longest <= SHORT or not delays:
        return delays
    times = [3.0**power for power in range(7) if 3**power <= len(y) / 5]
    past = delayed(np.hstack([y, delayed(y, [1]), smoothed(y, times)]), [1])
    banks = [_bank(column[:, None], times) for column in u.T]
    for _ in range(3):  # one input's delay, once found, may uncover another's
        before = list(delays)
        for i, bank in enumerate(banks):
            others = [_shifted(banks[k], delays[k]) for k in range(len(banks)) if k != i]
            x = with_constant(past, *others)
            if 4 * x.shape[1] > len(y) or x.shape[1] > 80:
                x = with_constant(past[:, : 3 * y.shape[1]], *(each[:, 1:4] for each in others))
            delays[i] = _delay(bank, x, y, complete(x, y, u[:, [i]]), longest)
        if delays == before or len(delays) == 1:
            break
    return delays


def _bank(column: Floats, times: list[float]) -> Floats:
    """An input's square, the input at lags 0 and 1, and then ever smoother. All start from 0."""
    now = held(column)
    bank = np.hstack([now**2, now, np.vstack([now[:1], now[:-1]]), smoothed(now, times)])
    return bank - bank[0]


def _shifted(bank: Floats, delay: int) -> Floats:
    return np.nan_to_num(delayed(bank, [delay]))


def _delay(bank: Floats, x: Floats, y: Floats, rows: Bools, longest: int) -> int:
    if rows.sum() < max(LEAST_ROWS, 2 * (x.shape[1] + bank.shape[1])) or not bank.any():
        return 0
    delay = int(_criteria(bank, x, y, rows, longest).argmin())
    if delay <= SHORT:
        return 0
    # So far the input was taken to rest before the record. Look again without the rows that
    # this guess reaches, unless it holds the only move that the input makes.
    reach = min(longest, delay + SHORT + delay // 4)
    later = rows & (np.arange(len(rows)) > reach)
    if bank[:reach, 1].any() and later.sum() > 2 * (x.shape[1] + bank.shape[1]):
        rows = later
    criteria = _criteria(bank, x, y, rows, reach)
    delay = int(criteria.argmin())
    if delay <= SHORT or criteria[: SHORT // 2].min() - criteria[delay] < _EVIDENCE:
        return 0

    # An input that repeats itself, or is very smooth, shows no difference between two delays.
    moves = np.diff(bank[:, 1:2], axis=0)
    recent, then = with_constant(delayed(moves, range(SHORT + 1)))[delay:], moves[:-delay]
    if np.var(residuals(recent, then)) < 0.02 * np.var(then):
        return 0

    def misfit(*parts: Floats) -> Floats:
        left = residuals(np.hstack([x, *parts])[rows], y[rows])
        return np.asarray(rows.sum() * np.log(np.mean(left**2, axis=0) + _NOISE_FLOOR))

    # An input that also acts at once, on any output, has an echo and no dead time.
    late, early = _shifted(bank, delay - 2), _shifted(bank, 1)[:, :5]
    gain, with_late = misfit() - misfit(late), misfit(late)
    early_gain = with_late - misfit(late, early)
    is_clear = gain.max() > max(6 * _EVIDENCE, 0.02 * rows.sum())
    return delay if is_clear and early_gain.max() < _EVIDENCE + 0.1 * gain.max() else 0


def _criteria(bank: Floats, x: Floats, y: Floats, rows: Bools, longest: int) -> Floats:
    """For each delay from 0, the least BIC of a fit to x and to some neighbours in the bank."""
    n_rows, width = int(rows.sum()), bank.shape[1]
    x, y = np.where(rows[:, None], x, 0), np.where(rows[:, None], y, 0)
    values, vectors = np.linalg.eigh(x.T @ x)
    strong = values > 1e-11 * values[-1]
    basis = x @ (vectors[:, strong] / np.sqrt(values[strong]))
    y = y - basis @ (basis.T @ y)
    size = 1 << (len(y) + longest).bit_length()

    def correlations(shifted: Floats, fixed: Floats) -> Floats:
        """Delays x shifted columns x fixed columns."""
        spectra = np.fft.rfft(fixed.T, size)
        each = np.fft.rfft(shifted.T, size).conj()
        return np.array(
            [np.fft.irfft(s * spectra, size)[:, : longest + 1] for s in each]
        ).transpose(2, 0, 1)

    first, second = np.triu_indices(width)
    gram = np.empty((longest + 1, width, width))
    products = correlations(bank[:, first] * bank[:, second], rows[:, None] * 1.0)[:, :, 0]
    gram[:, first, second] = gram[:, second, first] = products
    ridge = 1e-9 * np.square(bank).sum(axis=0) + 1e-12
    shared, cross = np.split(correlations(bank, np.hstack([basis, y])), [basis.shape[1]], axis=2)
    gram += np.diag(ridge) - shared @ shared.transpose(0, 2, 1)
    total = np.square(y).sum(axis=0)
    best = np.full(longest + 1, np.inf)
    spans = {(1, 2), (0, 3), (0, width), (1, width)}
    spans |= {(k, min(k + count, width)) for k in (1, *range(3, width)) for count in (1, 2, 3)}
    for span in spans:
        own = slice(*span)
        explained = (cross[:, own] * np.linalg.solve(gram[:, own, own], cross[:, own])).sum(axis=1)
        misfit = n_rows * np.log(np.maximum(total - explained, 0) / n_rows + _NOISE_FLOOR)
        count = (span[1] - span[0]) * y.shape[1]
        best = np.minimum(best, misfit.sum(axis=1) + count * math.log(n_rows))
    return best
