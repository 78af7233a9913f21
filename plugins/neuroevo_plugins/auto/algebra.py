"""Linear algebra on curvature matrices, whose scales may span many orders of magnitude."""

import numpy as np
from scipy.linalg import lapack

from neuroevo import Floats

# Directions flatter than this, after scaling to a unit diagonal, are lost in rounding.
_JITTER = 1e-13


class Curvature:
    """The factorised sum of J'J and a prior's diagonal."""

    def __init__(self, matrix: Floats, diagonal: Floats) -> None:
        self._scale = 1 / np.sqrt(matrix.diagonal() + diagonal + 1e-300)
        balanced = matrix * np.outer(self._scale, self._scale)
        np.fill_diagonal(balanced, 1 + _JITTER * len(matrix))
        self._factor, failure = lapack.dpotrf(balanced.T, overwrite_a=True)
        if failure or not np.isfinite(self._factor.trace()):
            raise np.linalg.LinAlgError("the curvature is not positive definite")

    def solve(self, right: Floats) -> Floats:
        """The inverse times a vector or matrix."""
        scale = self._scale if right.ndim == 1 else self._scale[:, None]
        solution: Floats = lapack.dpotrs(self._factor, right * scale)[0] * scale
        return solution

    def inverse_diagonal(self) -> Floats:
        root = lapack.dtrtri(self._factor)[0]
        diagonal: Floats = np.einsum("ij,ij->i", root, root) * self._scale**2
        return diagonal
