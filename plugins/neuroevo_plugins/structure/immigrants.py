"""New blood for a population."""

from dataclasses import dataclass

import numpy as np

from neuroevo import Mutation, Population, Search, check_range, register


@register("immigrants")
@dataclass
class Immigrants(Mutation):
    """Replace some individuals with random ones, fewer and fewer as the budget is spent."""

    share: float = 0.3  # at the start
    until: float = 0.7  # the share of the budget after which none comes

    def __post_init__(self) -> None:
        check_range("share", self.share, 0, 1)
        check_range("until", self.until, 1e-3, 1000)

    def mutate(self, offspring: Population, search: Search) -> Population:
        share = self.share * (1 - search.progress / self.until)

        def replaced(individual: Population, rng: np.random.Generator) -> Population:
            new = search.objective.sample(1, rng)
            return (
                individual.with_weights(new.weights).with_mask(new.mask).with_traits(**new.traits)
            )

        return search.each(offspring, replaced, share)
