"""Missing-value codes that are plain from their column alone."""

from __future__ import annotations

import numpy as np

from neuroevo.common.arrays import Floats

_NINES = np.array(
    [float(f"{'9' * whole}.{'9' * part}") for whole in range(2, 11) for part in range(5)]
)
# A repeated value this many ranges away from all the others is no measurement.
_FAR = 200


def plain_codes(column: Floats) -> list[float]:
    """Values apart from all others that are written in nines, or repeat absurdly far away.

    Zero is never one of them, as it is also what a plant shows when it is off.
    """
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    if len(values) < 3:
        return []
    nearest = _NINES[np.searchsorted((_NINES[1:] + _NINES[:-1]) / 2, np.abs(values))]
    nines = np.isclose(np.abs(values), nearest, rtol=1e-7)  # single precision rounds 999.9
    suspect = nines.copy()
    suspect[[0, -1]] |= (counts[[0, -1]] > 1) & (values[[0, -1]] != 0)
    if len(others := values[~suspect]) < 2:
        suspect, others = nines, values[~nines]
    if len(others) < 2:
        return []
    trim = len(others) // 50
    low, high = others[trim], others[-1 - trim]
    distance = np.maximum(low - values, values - high) / (high - low)
    # The levels of a signal that has few lie far apart by nature.
    is_code = suspect & (distance > np.where(nines, 0.5 + 10 / len(others), _FAR))
    is_code &= (values < others[0]) | (values > others[-1]) | (counts > 1)
    return [float(value) for value in values[is_code]]
