"""The linear reduction of the population in L-SHADE (Tanabe and Fukunaga, 2014)."""

from dataclasses import dataclass, field

import numpy as np

from neuroevo import Objective, Population, Recipe, Search, check_range, register, require
from neuroevo_plugins.selection.greedy import Greedy


@register("shrinking")
@dataclass
class Shrinking(Greedy):
    """Greedy selection, then drop the worst so that `smallest` remain as the budget ends."""

    smallest: int = 4
    first_size: int = field(init=False, repr=False, default=0)

    def __post_init__(self) -> None:
        check_range("smallest", self.smallest, 1)

    def select(self, offspring: Population, search: Search) -> Population:
        self.first_size = max(self.first_size, len(offspring))
        survivors = super().select(offspring, search)
        last_size = max(self.smallest, *(slot.operator.min_population for slot in search.slots))
        size = round(self.first_size + (last_size - self.first_size) * search.progress)
        if size >= len(survivors):
            return survivors
        return survivors.take(np.sort(survivors.ranking()[:size]))

    def why_idle(self, objective: Objective, recipe: Recipe) -> str | None:
        return None  # unlike `greedy`, it also drops individuals

    def check(self, search: Search) -> None:
        super().check(search)
        require(
            search.chooses_survivors(self),
            "shrinking chooses survivors, not mates. Use it as selection=shrinking.",
        )
