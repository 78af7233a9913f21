"""The two resets that keep a swarm of networks from settling (Ismail and Jeng, step 5)."""

import math
from dataclasses import dataclass

import numpy as np

from neuroevo import Population, Search, TopologyJump, check_range, register


@register("reset_duplicates")
@dataclass
class ResetDuplicates(TopologyJump):
    """Draw new weights and switches for each row that repeats an earlier one."""

    # Rows with the same live weights are duplicates if none of those differs by more than this.
    tolerance: float = 0.05

    def __post_init__(self) -> None:
        check_range("tolerance", self.tolerance, 0)

    def jump(self, offspring: Population, search: Search) -> Population:
        live = search.objective.live(offspring.mask)
        originals: dict[bytes, list[int]] = {}
        repeats = np.zeros(len(offspring), dtype=np.bool_)
        for row, weights in enumerate(offspring.weights):
            alike = originals.setdefault(live[row].tobytes(), [])
            gaps = np.abs(offspring.weights[alike] - weights)[:, live[row]]
            repeats[row] = (gaps <= self.tolerance).all(axis=1).any()
            if not repeats[row]:
                alike.append(row)
        return offspring.with_rows(repeats, search.objective.sample(repeats.sum(), search.rng))


@register("reset_poorest")
@dataclass
class ResetPoorest(TopologyJump):
    """Draw new switches for the rows with the worst fitness. Their weights stay."""

    share: float = 0.25

    def __post_init__(self) -> None:
        check_range("share", self.share, 0, 1)

    def jump(self, offspring: Population, search: Search) -> Population:
        offspring = search.score(offspring)
        poorest = offspring.ranking()[::-1][: math.ceil(self.share * len(offspring))]
        mask = offspring.mask.copy()
        mask[poorest] = search.objective.sample(len(poorest), search.rng).mask
        return offspring.with_mask(mask)
