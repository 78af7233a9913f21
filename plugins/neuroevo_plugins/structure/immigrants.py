"""New blood for a population."""

from dataclasses import dataclass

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
        return search.each(offspring, lambda _, rng: search.objective.sample(1, rng), share)
