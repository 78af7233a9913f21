"""jDE (Brest, Greiner, Boskovic, Mernik and Zumer, 2006): F and CR evolve with the individual."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from neuroevo import Floats, Mutation, Population, Search, check_range, register
from neuroevo_plugins.weights.de import other_places


@register("jde")
@dataclass
class SelfAdaptive(Mutation):
    """rand/1 with each individual's own traits `factor` and `rate`. The crossover reads `rate`."""

    min_population: ClassVar[int] = 4
    ignores_losers: ClassVar[bool] = True

    # What an individual starts with.
    factor: float = 0.5
    rate: float = 0.9
    renewal: float = 0.1  # tau: the chance that a trial draws its factor, or its rate, afresh

    def __post_init__(self) -> None:
        check_range("factor", self.factor, 0, 2)
        check_range("rate", self.rate, 0, 1)
        check_range("renewal", self.renewal, 0, 1)

    def mutate(self, offspring: Population, search: Search) -> Population:
        base, plus, minus = offspring.weights[other_places(self, offspring, search).T]
        factors = self._renewed(offspring.traits["factor"], self.factor, 0.1, search.rng)
        rates = self._renewed(offspring.traits["rate"], self.rate, 0.0, search.rng)
        mutants = offspring.with_weights(base + factors[:, None] * (plus - minus))
        return mutants.with_traits(factor=factors, rate=rates)

    def _renewed(self, own: Floats, first: float, least: float, rng: np.random.Generator) -> Floats:
        inherited = np.where(np.isnan(own), first, own)
        fresh = rng.uniform(least, 1, len(own))
        return np.where(rng.random(len(own)) < self.renewal, fresh, inherited)
