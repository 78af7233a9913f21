"""The one-to-one selection of differential evolution."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from neuroevo import Floats, Objective, Population, Recipe, Search, Selection, compiled, register
from neuroevo_plugins.weights.de import paired_parents


@compiled
def _put_winners(losses: Floats, to_beat: Floats, trials: Any, kept: Any) -> None:
    for individual in range(len(kept)):
        if losses[individual] <= to_beat[individual]:
            for i in range(kept.shape[1]):
                kept[individual, i] = trials[individual, i]


@register("greedy")
@dataclass
class Greedy(Selection):
    """Keep each trial that is no worse than its own parent."""

    ignores_losers: ClassVar[bool] = True

    def why_idle(self, objective: Objective, recipe: Recipe) -> str | None:
        if recipe.is_first(self):
            return "nothing comes before it, so each individual would be compared with itself"
        return super().why_idle(objective, recipe)

    def select(self, offspring: Population, search: Search) -> Population:
        parents = paired_parents(offspring, search, self.plugin_name)
        if offspring.traits or parents.traits:
            won = np.flatnonzero(offspring.fitness <= parents.fitness)
            return parents.with_rows(won, offspring.take(won))
        weights, mask = parents.weights.copy(), parents.mask
        _put_winners(offspring.fitness, parents.fitness, offspring.weights, weights)
        if offspring.mask is not mask:
            mask = mask.copy()
            _put_winners(offspring.fitness, parents.fitness, offspring.mask, mask)
        return Population(weights, mask, np.minimum(offspring.fitness, parents.fitness))
