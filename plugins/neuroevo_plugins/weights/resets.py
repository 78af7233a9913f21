"""The two resets that keep a swarm of networks from settling (Ismail and Jeng, step 5)."""

import math
from dataclasses import dataclass

import numpy as np

from neuroevo import Objective, Population, Recipe, Search, TopologyJump, check_range, register


@register("reset_duplicates")
@dataclass
class ResetDuplicates(TopologyJump):
    """Draw new weights and switches for each individual that repeats an earlier one."""

    # Individuals with the same live weights are duplicates if none differs by more than this.
    tolerance: float = 0.05

    def __post_init__(self) -> None:
        check_range("tolerance", self.tolerance, 0)

    def why_idle(self, objective: Objective, recipe: Recipe) -> str | None:
        return "a population of one has no duplicates" if recipe.population == 1 else None

    def jump(self, offspring: Population, search: Search) -> Population:
        live = search.objective.live(offspring.mask)
        originals: dict[bytes, list[int]] = {}
        repeats = np.zeros(len(offspring), dtype=np.bool_)
        for individual, weights in enumerate(offspring.weights):
            alike = originals.setdefault(live[individual].tobytes(), [])
            gaps = np.abs(offspring.weights[alike] - weights)[:, live[individual]]
            repeats[individual] = (gaps <= self.tolerance).all(axis=1).any()
            if not repeats[individual]:
                alike.append(individual)
        fresh = search.objective.sample(repeats.sum(), search.rng)
        kept = {name: own[repeats] for name, own in offspring.traits.items()}
        return offspring.with_rows(repeats, fresh.with_traits(**kept | dict(fresh.traits)))


@register("reset_poorest")
@dataclass
class ResetPoorest(TopologyJump):
    """Draw new switches for the individuals with the worst fitness. Their weights stay."""

    share: float = 0.25

    def __post_init__(self) -> None:
        check_range("share", self.share, 0, 1)

    def jump(self, offspring: Population, search: Search) -> Population:
        offspring = search.score(offspring)
        poorest = offspring.ranking()[::-1][: math.ceil(self.share * len(offspring))]
        mask = offspring.mask.copy()
        mask[poorest] = search.objective.sample(len(poorest), search.rng).mask
        return offspring.with_mask(mask)
