"""How long each input takes to act.

An output is predicted from its own past, at short lags and smoothed over longer and longer
times, and from an input that is shifted by every possible delay. The smoothing lets a slow and
noisy plant show its delay as clearly as a quick one.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.data.checks.signals import (
    LEAST_ROWS,
    MOST_ROWS,
    complete,
    delayed,
    held,
    liveliest,
    residuals,
    smoothed,
    solve,
    with_constant,
)

SHORT = 10  # the usual lags cover a delay up to this well
_MOST_REGRESSORS = 40
_EVIDENCE = 15  # in the units of the BIC
_NOISE_FLOOR = 1e-8  # of a standardised output's variance


def dead_times(u: Floats, y: Floats, longest: int, controlled: Sequence[int] = ()) -> list[int]:
    """The delay of each standardised input, up to `longest`, or 0 if it is not clearly long."""
    delays = [0] * u.shape[1]
    if longest <= SHORT or not delays:
        return delays
    # A controller's echo of the same sample's output would pass for an effect with no delay. And
    # the output's past tells most of what a controlled input does, which leaves less to gain.
    is_late = np.isin(np.arange(u.shape[1]), controlled)
    least_gains = np.where(is_late, 3 * _EVIDENCE, 6 * _EVIDENCE).tolist()
    u, longest = np.where(is_late, delayed(u, [1]), u), longest - bool(controlled)
    u, y = liveliest(u, y, max(3 * longest, 2 * MOST_ROWS // (u.shape[1] + y.shape[1])))
    times = [3.0**power for power in range(7) if 3**power <= len(y) / 5]
    past = delayed(np.hstack([y, delayed(y, [1]), smoothed(y, times)]), [1])
    banks = [_bank(column[:, None], times) for column in u.T]
    for _ in range(3):  # one input's delay, once found, may uncover another's
        before, shares = list(delays), None
        if past.shape[1] + (len(banks) - 1) * banks[0].shape[1] > min(
            len(y) // 4, _MOST_REGRESSORS
        ):
            past = past[:, : 3 * y.shape[1]]
            shares = _shares(
                [_shifted(*each)[:, 1:4] for each in zip(banks, delays, strict=True)], past, y
            )
        for i, bank in enumerate(banks):
            if shares is None:
                others = [_shifted(banks[k], delays[k]) for k in range(len(banks)) if k != i]
            else:  # among many signals, what the other inputs do together has to serve
                others = [shares.sum(axis=0) - shares[i]]
            x = with_constant(past, *others)
            delays[i] = _delay(bank, x, y, complete(x, y, u[:, [i]]), longest, least_gains[i])
        if delays == before or len(delays) == 1:
            break
    return [delay and delay + int(late) for delay, late in zip(delays, is_late, strict=True)]


def _shares(drives: list[Floats], past: Floats, y: Floats) -> Floats:
    """Inputs x rows x outputs: each input's part in a linear prediction of the outputs."""
    x = with_constant(*drives, past)
    rows = complete(x, y)
    gains = solve(x[rows], y[rows])[: -past.shape[1] - 1].reshape(len(drives), -1, y.shape[1])
    return np.asarray(np.array(drives) @ gains)


def _bank(column: Floats, times: list[float]) -> Floats:
    """An input's square, the input at lags 0 and 1, and then ever smoother. All start from 0."""
    now = held(column)
    bank = np.hstack([now**2, now, np.vstack([now[:1], now[:-1]]), smoothed(now, times)])
    return np.asarray(bank - bank[0])


def _shifted(bank: Floats, delay: int) -> Floats:
    return np.nan_to_num(delayed(bank, [delay]))


def _delay(bank: Floats, x: Floats, y: Floats, rows: Bools, longest: int, least_gain: int) -> int:
    enough = max(LEAST_ROWS, 2 * (x.shape[1] + bank.shape[1]))
    if rows.sum() < enough or not bank.any():
        return 0
    width = bank.shape[1]
    spans = [slice(1, 2), slice(0, 3), slice(1, 4), slice(0, width)]
    spans += [slice(k, k + count) for k in range(3, width) for count in (1, 3)]
    delay = int(_Scan(x, y, rows, longest).criteria(bank, spans).argmin())
    if delay <= SHORT // 2:
        return 0
    # So far the input was taken to rest before the record. Go on without the rows that this
    # guess reaches, unless they hold most of the input's moves.
    reach = min(longest, delay + SHORT + delay // 2)
    moves = np.diff(bank[:, 1:2], axis=0)
    later = rows & (np.arange(len(rows)) > reach)
    if np.abs(moves[:reach]).sum() < np.abs(moves[reach:]).sum() and later.sum() > enough:
        rows = later

    def misfit(*parts: Floats) -> Floats:
        left = residuals(np.hstack([x, *parts])[rows], y[rows])
        return np.asarray(rows.sum() * np.log(np.mean(left**2, axis=0) + _NOISE_FLOOR))

    gain = float((misfit() - misfit(_shifted(bank, delay - 2))).max())
    if gain < max(least_gain, 0.02 * rows.sum()):
        return 0
    scan = _Scan(x, y, rows, reach)
    criteria = scan.criteria(bank, spans)
    # The bank's steps are coarse. One or two lags in a row describe most slow plants better.
    times = np.geomspace(2, max(4, len(y) / 4), 12).tolist()
    lags = smoothed(bank[:, 1:2], times)
    for k, time in enumerate(times):
        shapes = np.hstack([lags[:, [k]], smoothed(lags[:, k:], [time])])
        for count, columns in ((1, shapes[:, :1]), (2, shapes[:, 1:])):
            each = [slice(place, place + 1) for place in range(columns.shape[1])]
            price = (count - 1) * math.log(rows.sum())
            criteria = np.minimum(criteria, scan.criteria(columns, each) + price)
    delay = int(criteria.argmin())
    if delay <= SHORT or criteria[: SHORT // 2].min() - criteria[delay] < _EVIDENCE / 2:
        return 0
    # An input that repeats itself, or is very smooth, shows no difference between two delays.
    recent, then = with_constant(delayed(moves, range(SHORT + 1)))[delay:], moves[:-delay]
    if np.var(residuals(recent, then)) < 0.02 * np.var(then):
        return 0
    # An input that also acts at once, on any output, has an echo and no dead time.
    late, early = _shifted(bank, delay - 2), _shifted(bank, 1)[:, :5]
    return delay if (misfit(late) - misfit(late, early)).max() < _EVIDENCE + 0.1 * gain else 0


class _Scan:
    """Least squares of y on x and on further columns, at all their delays at once."""

    def __init__(self, x: Floats, y: Floats, rows: Bools, longest: int) -> None:
        x, y = np.where(rows[:, None], x, 0), np.where(rows[:, None], y, 0)
        values, vectors = np.linalg.eigh(x.T @ x)
        strong = values > 1e-11 * values[-1]
        basis = x @ (vectors[:, strong] / np.sqrt(values[strong]))
        y = y - basis @ (basis.T @ y)
        self.n_rows, self.n_delays, self.total = int(rows.sum()), longest + 1, (y**2).sum(axis=0)
        step = 1 << max(0, (len(y) + longest).bit_length() - 3)
        self.size = (len(y) + longest) // step * step + step  # of small factors, for the FFT
        self.known = np.fft.rfft(1.0 * rows, self.size)
        self.fixed = np.fft.rfft(np.hstack([y, basis]).T, self.size)

    def criteria(self, columns: Floats, spans: list[slice]) -> Floats:
        """For each delay from 0, the least BIC among the fits that take one span of the columns."""
        width, n_outputs = columns.shape[1], len(self.total)
        paired = np.zeros((width, width), np.bool_)
        for span in spans:
            paired[span, span] = True
        first, second = np.nonzero(np.triu(paired))
        gram = np.zeros((self.n_delays, width, width))
        products = self._correlations((columns[:, first] * columns[:, second]).T, self.known)
        gram[:, first, second] = gram[:, second, first] = products
        each = np.stack([self._correlations(column, self.fixed) for column in columns.T], axis=1)
        cross, shared = np.split(each, [n_outputs], axis=2)
        gram += np.diag(1e-9 * (columns**2).sum(axis=0) + 1e-12) - shared @ shared.swapaxes(1, 2)
        best = np.full(self.n_delays, np.inf)
        for span in spans:
            own = cross[:, span]
            left = self.total - (own * np.linalg.solve(gram[:, span, span], own)).sum(axis=1)
            misfit = np.log(np.maximum(left, 0) / self.n_rows + _NOISE_FLOOR).sum(axis=1)
            best = np.minimum(best, self.n_rows * misfit + own[0].size * math.log(self.n_rows))
        return best

    def _correlations(self, shifted: Floats, spectra: Any) -> Floats:
        """Delays x signals."""
        product = np.fft.rfft(shifted, self.size).conj() * spectra
        return np.fft.irfft(product, self.size)[:, : self.n_delays].T
