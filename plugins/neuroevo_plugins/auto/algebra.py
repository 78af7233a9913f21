"""Linear algebra on curvature matrices, whose scales may span many orders of magnitude."""

import numpy as np
import scipy

from neuroevo import Floats

# Directions flatter than this, after scaling to a unit diagonal, are lost in rounding.
_JITTER = 1e-13


def solve(curvature: Floats, right: Floats) -> Floats:
    """The inverse of a positive definite matrix, times another matrix."""
    scale = 1 / np.sqrt(curvature.diagonal() + 1e-300)[:, None]
    balanced = curvature * scale * scale.T
    np.fill_diagonal(balanced, 1 + _JITTER * len(curvature))
    factor, solution, failure = scipy.linalg.lapack.dposv(
        balanced.T, right * scale, lower=True, overwrite_a=True
    )
    if failure or not np.isfinite(factor.trace()):
        raise np.linalg.LinAlgError("the curvature is not positive definite")
    return np.asarray(solution * scale)
