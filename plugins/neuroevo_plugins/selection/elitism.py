"""Generational replacement that never loses the best."""

from dataclasses import dataclass

from neuroevo import Population, Search, Selection, check_range, register


@register("elitism")
@dataclass
class Elitism(Selection):
    """The offspring replace the parents, but the best parents replace worse offspring."""

    elites: int = 1

    def __post_init__(self) -> None:
        check_range("elites", self.elites, 0)

    def select(self, offspring: Population, search: Search) -> Population:
        count = min(self.elites, len(offspring), len(search.parents))
        best, worst = search.parents.ranking()[:count], offspring.ranking()[::-1][:count]
        better = search.parents.fitness[best] < offspring.fitness[worst]
        if not better.any():
            return offspring
        return offspring.with_rows(worst[better], search.parents.take(best[better]))
