"""An input is wrong where it leaves its course and no output answers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.data.checks.signals import (
    complete,
    delayed,
    residuals,
    solve,
    thinned,
    with_constant,
)
from neuroevo.data.checks.suspects import (
    LARGEST_SHARE,
    ORDER,
    bridged,
    off_course,
)


def input_outliers(
    u: Floats, y: Floats, delays: Sequence[int] | None, local: bool = False
) -> Bools:
    """Suspects of standardised inputs that no output answers. A table has no `delays`."""
    dynamic = delays is not None
    suspects = np.zeros(u.shape, np.bool_)
    calm = u.copy()
    for i, column in enumerate(u.T):
        suspects[:, i] = off_course(column, local)
        calm[:, i] = (
            bridged(column, suspects[:, i]) if dynamic else np.where(suspects[:, i], 0, column)
        )
    if not suspects.any():
        return suspects
    lags = [range(d, d + ORDER + 1) for d in delays] if delays else [range(1)] * u.shape[1]
    drive = np.hstack([delayed(calm[:, [i]], each) for i, each in enumerate(lags)])
    judged = y
    if dynamic:
        # A logger's fault may hit all signals at once. Then only the next rows show an answer.
        hit = np.column_stack([off_course(c, True) & suspects.any(axis=1) for c in y.T])
        judged = np.where(hit, np.nan, y)
        y = np.column_stack([bridged(*each) for each in zip(y.T, hit.T, strict=True)])
    past = delayed(y, range(1, ORDER + 1) if dynamic else ())
    x = with_constant(drive if dynamic else np.nan_to_num(drive), past)
    rows = thinned(complete(x, judged))
    for i in np.flatnonzero(suspects.any(axis=0)).tolist():
        own = suspects[:, i]
        if len(rows) < 3 * x.shape[1] or own.mean() > LARGEST_SHARE:
            own[:] = False
            continue
        jumps = np.nan_to_num(delayed(u[:, [i]] - calm[:, [i]], lags[i])[rows])
        first = sum(map(len, lags[:i]))
        run = own.sum() / (own & ~np.roll(own, 1)).sum() if dynamic else 1
        own &= _unanswered(x[rows], y[rows], slice(first, first + len(lags[i])), jumps, run)
    return suspects


def _unanswered(x: Floats, y: Floats, own: slice, jumps: Floats, run: float) -> bool:
    """Whether the outputs should have answered the jumps of the regressors `own`, and did not.

    The jumps last for `run` rows on average, and the rows of one are not separate evidence.
    """

    def misfit(errors: Floats) -> Floats:
        return np.asarray(np.square(errors).sum(axis=0))

    if not (touched := jumps.any(axis=1)).any():
        return False
    coefficients = solve(x, y)
    errors = y - x @ coefficients
    noise = misfit(errors) / len(y) + 1e-8
    logged = x.copy()
    logged[:, own] += jumps
    is_harmful = misfit(residuals(logged, y)) - misfit(errors) > 30 * noise
    is_absent = misfit(errors[touched]) < 0.25 * misfit(jumps @ coefficients[own])
    # A plant that saturates answers the sign of a pulse more than its size.
    left = residuals(np.hstack([x, jumps > 0, jumps < 0]), y)
    scatter = run * np.maximum(noise, misfit(left[touched]) / touched.sum())
    is_answered = misfit(errors) - misfit(left) > (20 + 6 * jumps.shape[1]) * scatter
    return bool((is_harmful & is_absent).any() and not is_answered.any())
