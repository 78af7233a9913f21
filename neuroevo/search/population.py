"""The arrays that operators pass on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.compiler import compiled


@compiled
def _unscore_changed(old: Floats | Bools, new: Floats | Bools, fitness: Floats) -> None:
    for row in range(len(old)):
        for i in range(old.shape[1]):
            if old[row, i] != new[row, i]:
                fitness[row] = np.nan
                break


@dataclass(slots=True, eq=False)
class Population:
    """Candidates as rows. Never change the arrays in place: other populations share them."""

    weights: Floats  # individuals x weights, float64
    mask: Bools  # individuals x switches; no columns when the problem has no topology
    fitness: Floats  # individuals; lower is better, NaN is unscored, infinity is a failure

    @classmethod
    def unscored(cls, weights: Floats, mask: Bools) -> Population:
        """New candidates that have no fitness yet."""
        return cls(weights, mask, np.full(len(weights), np.nan))

    @classmethod
    def concatenate(cls, parts: Sequence[Population]) -> Population:
        """The rows of several populations, in order."""
        return cls(
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.mask for part in parts]),
            np.concatenate([part.fitness for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.fitness)

    def with_weights(self, weights: Floats) -> Population:
        """These candidates with other weights. Rows that changed become unscored."""
        weights = np.ascontiguousarray(weights, np.float64)
        return Population(weights, self.mask, self._fitness_after(self.weights, weights))

    def with_mask(self, mask: Bools) -> Population:
        """These candidates with other switches. Rows that changed become unscored."""
        mask = np.ascontiguousarray(mask, np.bool_)
        return Population(self.weights, mask, self._fitness_after(self.mask, mask))

    def take(self, rows: Ints | Sequence[int]) -> Population:
        """The given rows, which may repeat."""
        return Population(
            self.weights.take(rows, 0), self.mask.take(rows, 0), self.fitness.take(rows)
        )

    def with_rows(self, rows: Ints | Bools, replacement: Population) -> Population:
        """These candidates with the given rows replaced by those of `replacement`, in order."""
        result = Population(self.weights.copy(), self.mask.copy(), self.fitness.copy())
        result.weights[rows] = replacement.weights
        result.mask[rows] = replacement.mask
        result.fitness[rows] = replacement.fitness
        return result

    def ranking(self) -> Ints:
        """Row numbers from best to worst. Ties keep their order and unscored rows come last."""
        return self.fitness.argsort(kind="stable")

    def _fitness_after(self, old: Floats | Bools, new: Floats | Bools) -> Floats:
        if old.shape != new.shape:
            raise ValueError(f"expected an array of shape {old.shape}, got {new.shape}")
        fitness = np.array(self.fitness, np.float64)
        _unscore_changed(old, new, fitness)
        return fitness
