"""Ways to bring weights back within their bounds."""

from collections.abc import Callable

import numpy as np

from neuroevo.arrays import Floats
from neuroevo.search.objective import Box


def clip(weights: Floats, box: Box, rng: np.random.Generator) -> Floats:
    """Move each stray weight to the bound that it crossed."""
    return np.fmin(np.fmax(weights, box.lower), box.upper)


def reflect(weights: Floats, box: Box, rng: np.random.Generator) -> Floats:
    """Mirror each stray weight at the bounds, as often as it takes."""
    width = box.upper - box.lower
    with np.errstate(invalid="ignore"):  # equal bounds and infinite weights end up clipped
        mirrored = box.upper - np.abs((weights - box.lower) % (2 * width) - width)
    return np.where(_inside(weights, box), weights, clip(mirrored, box, rng))


def resample(weights: Floats, box: Box, rng: np.random.Generator) -> Floats:
    """Draw each stray weight afresh."""
    fresh = box.lower + (box.upper - box.lower) * rng.random(weights.shape)
    return np.where(_inside(weights, box), weights, clip(fresh, box, rng))


def _inside(weights: Floats, box: Box) -> np.ndarray:
    return (weights >= box.lower) & (weights <= box.upper)


BOUND_HANDLING: dict[str, Callable[[Floats, Box, np.random.Generator], Floats]] = {
    "clip": clip,
    "reflect": reflect,
    "resample": resample,
}
