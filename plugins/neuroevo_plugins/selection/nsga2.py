"""Selection on the front of error against size."""

from dataclasses import dataclass

import numpy as np

from neuroevo import Floats, Population, Search, Selection, check_range, register
from neuroevo_plugins.deap_internals import nsga2_places

# Each training leaves this share of a newcomer's allowance.
FADING = 0.7
# Size counts only down to this share of the smallest among the few best, and only within this
# factor of the best fitness. Otherwise poor small networks would fill the population.
FEW_BEST, SMALLEST, WORST = 2, 0.8, 1.8


@register("nsga2")
@dataclass
class Nsga2(Selection):
    """DEAP's NSGA-II on fitness and size, with allowances for young and for rare lineages.

    As `mates`, it holds tournaments of two on the fitness with the first allowance.
    """

    youth: float = 1.0  # a newcomer counts as e to this power times fitter than it is
    kinship: float = 0.15  # and any individual as this much less fit for each fitter relative

    def __post_init__(self) -> None:
        check_range("youth", self.youth, 0, 100)
        check_range("kinship", self.kinship, 0, 100)

    def select(self, offspring: Population, search: Search) -> Population:
        if not search.chooses_survivors(self):
            first, second = search.rng.integers(len(offspring), size=(2, len(offspring)))
            merit = self._merit(offspring, search)
            return offspring.take(np.where(merit[first] <= merit[second], first, second))
        pool = Population.concatenate([search.parents, offspring])
        merit, traits = self._merit(pool, search), pool.traits
        order = merit.argsort(kind="stable")
        relatives = traits["lineage"][order, None] == traits["lineage"][order]
        merit[order] += self.kinship * np.tril(relatives, -1).sum(axis=1)
        live = search.objective.live(pool.mask).sum(axis=1)
        sizes = np.where(np.isfinite(traits["size"]), traits["size"], live)
        sizes = np.log(np.maximum(sizes, SMALLEST * sizes[order[:FEW_BEST]].min()))
        sizes[merit > merit.min() + np.log(WORST)] = sizes.max() + 1
        kept = order[nsga2_places(np.column_stack([merit, sizes])[order], len(search.parents))]
        if (best := pool.ranking()[0]) not in kept:
            kept[-1] = best
        return pool.take(kept)

    def _merit(self, population: Population, search: Search) -> Floats:
        """The logarithm of the fitness, whatever its sign, less the allowance for youth."""
        fitness = np.clip(population.fitness, -1e200, 1e200)
        allowance = self.youth * (1 - search.progress) * FADING ** (population.traits["age"] - 1)
        return np.asarray(np.arcsinh(fitness * 1e100) - np.nan_to_num(allowance))
