"""The package's operators."""

from dataclasses import dataclass

from neuroevo import Mutation, Population, Search, check_range, register


@register("cauchy")
@dataclass
class Cauchy(Mutation):
    """Add heavy-tailed noise to every weight."""

    scale: float = 0.1

    def __post_init__(self) -> None:
        check_range("scale", self.scale, 0)

    def mutate(self, offspring: Population, search: Search) -> Population:
        noise = search.rng.standard_cauchy(offspring.weights.shape)
        return offspring.with_weights(offspring.weights + self.scale * noise)
