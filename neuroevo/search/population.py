"""The arrays that operators pass on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.compiler import compiled
from neuroevo.common.errors import require


@compiled
def _unscore_changed(old: Floats | Bools, new: Floats | Bools, fitness: Floats) -> None:
    for individual in range(len(old)):
        for i in range(old.shape[1]):
            if old[individual, i] != new[individual, i]:
                fitness[individual] = np.nan
                break


class _Traits(dict[str, Floats]):
    size = 0

    def __missing__(self, name: str) -> Floats:
        return np.full(self.size, np.nan)


@dataclass(slots=True, eq=False)
class Population:
    """Individuals, along the first axis of each array.

    Never change the arrays in place: other populations share them.
    """

    weights: Floats  # individuals x weights, float64
    mask: Bools  # individuals x switches; no columns when the problem has no topology
    fitness: Floats  # individuals; lower is better, NaN is unscored, infinity is a failure
    _traits: Mapping[str, Floats] = field(default_factory=dict)

    @classmethod
    def unscored(cls, weights: Floats, mask: Bools) -> Population:
        """New individuals that have no fitness and no traits yet."""
        return cls(weights, mask, np.full(len(weights), np.nan))

    @classmethod
    def concatenate(cls, parts: Sequence[Population]) -> Population:
        """The individuals of several populations, in order."""
        shapes = {name: own.shape[1:] for part in parts for name, own in part._traits.items()}
        return cls(
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.mask for part in parts]),
            np.concatenate([part.fitness for part in parts]),
            {
                name: np.concatenate([part._trait(name, shape) for part in parts])
                for name, shape in shapes.items()
            },
        )

    def __len__(self) -> int:
        return len(self.fitness)

    @property
    def traits(self) -> Mapping[str, Floats]:
        """Values that follow their individuals, by name. NaN stands where none was set."""
        traits = _Traits(self._traits)
        traits.size = len(self)
        return traits

    def with_traits(self, **traits: Any) -> Population:
        """These individuals with traits set: a number for all, or a number or array for each."""
        merged = dict(self._traits)
        for name, given in traits.items():
            values = np.array(given, np.float64)
            merged[name] = values if values.ndim else np.full(len(self), values)
            require(
                len(merged[name]) == len(self),
                f"The trait {name} has {len(merged[name])} values for {len(self)} individuals. "
                "Give one for each.",
            )
        return Population(self.weights, self.mask, self.fitness, merged)

    def with_weights(self, weights: Floats) -> Population:
        """These individuals with other weights. Those that changed become unscored."""
        weights = np.ascontiguousarray(weights, np.float64)
        fitness = self._fitness_after(self.weights, weights)
        return Population(weights, self.mask, fitness, self._traits)

    def with_mask(self, mask: Bools) -> Population:
        """These individuals with other switches. Those that changed become unscored."""
        mask = np.ascontiguousarray(mask, np.bool_)
        return Population(self.weights, mask, self._fitness_after(self.mask, mask), self._traits)

    def take(self, places: Ints | Sequence[int]) -> Population:
        """The individuals at these places, which may repeat."""
        traits = self._traits and {name: own.take(places, 0) for name, own in self._traits.items()}
        return Population(
            self.weights.take(places, 0),
            self.mask.take(places, 0),
            self.fitness.take(places),
            traits,
        )

    def with_rows(self, places: Ints | Bools, replacement: Population) -> Population:
        """These individuals, with those of `replacement` in the given places, in order."""
        traits = {}
        for name, own in {**self._traits, **replacement._traits}.items():
            traits[name] = self._trait(name, own.shape[1:]).copy()
            traits[name][places] = replacement._trait(name, own.shape[1:])
        result = Population(self.weights.copy(), self.mask.copy(), self.fitness.copy(), traits)
        result.weights[places] = replacement.weights
        result.mask[places] = replacement.mask
        result.fitness[places] = replacement.fitness
        return result

    def ranking(self) -> Ints:
        """Places from best to worst. Ties keep their order, and the unscored come last."""
        return self.fitness.argsort(kind="stable")

    def _trait(self, name: str, shape: tuple[int, ...]) -> Floats:
        own = self._traits.get(name)
        return np.full((len(self), *shape), np.nan) if own is None else own

    def _fitness_after(self, old: Floats | Bools, new: Floats | Bools) -> Floats:
        if old.shape != new.shape:
            raise ValueError(f"expected an array of shape {old.shape}, got {new.shape}")
        fitness = np.array(self.fitness, np.float64)
        _unscore_changed(old, new, fitness)
        return fitness
