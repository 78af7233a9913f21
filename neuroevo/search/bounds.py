"""Ways to bring weights back within their bounds."""

from collections.abc import Callable

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.search.objective import Box


def clip(weights: Floats, box: Box, rng: np.random.Generator) -> Floats:
    """Move each stray weight to the bound that it crossed."""
    return np.fmin(np.fmax(weights, box.lower), box.upper)


def reflect(weights: Floats, box: Box, rng: np.random.Generator) -> Floats:
    """Mirror each stray weight at the bounds, as often as it takes."""

    def mirrored(strays: Floats, lower: Floats, upper: Floats) -> Floats:
        width = upper - lower
        with np.errstate(invalid="ignore"):  # equal bounds and infinite weights end up clipped
            inside: Floats = upper - np.abs((strays - lower) % (2 * width) - width)
        return inside

    return _with_strays_moved(weights, box, mirrored)


def resample(weights: Floats, box: Box, rng: np.random.Generator) -> Floats:
    """Draw each stray weight afresh."""
    return _with_strays_moved(weights, box, lambda _, lower, upper: rng.uniform(lower, upper))


def _with_strays_moved(
    weights: Floats, box: Box, move: Callable[[Floats, Floats, Floats], Floats]
) -> Floats:
    strays = (~((weights >= box.lower) & (weights <= box.upper))).ravel().nonzero()[0]
    if not len(strays):
        return weights
    columns = strays % len(box.lower)
    lower, upper = box.lower[columns], box.upper[columns]
    moved = weights.copy()
    # Rounding may leave a weight just outside.
    moved.put(strays, np.fmin(np.fmax(move(weights.take(strays), lower, upper), lower), upper))
    return moved


BOUND_HANDLING: dict[str, Callable[[Floats, Box, np.random.Generator], Floats]] = {
    "clip": clip,
    "reflect": reflect,
    "resample": resample,
}
