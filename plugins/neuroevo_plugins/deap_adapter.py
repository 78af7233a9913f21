"""Functions of `deap.tools` as operators on whole populations.

A subclass is registered under its function's name, and its settings are that function's arguments.
"""

from array import array
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np

from neuroevo import (
    Crossover,
    Floats,
    Mutation,
    Operator,
    Population,
    Search,
    Selection,
    check_range,
    require,
)
from neuroevo_plugins.deap_internals import Draws, Entrant, Rank, drawing_from

# The range of each argument that DEAP's functions leave unchecked.
RANGES = {
    "probability": (0, 1),
    "indpb": (0, 1),
    "alpha": (0, 10),
    "eta": (0, 1000),
    "mu": (-1e300, 1e300),
    "sigma": (0, 1e300),
    "elites": (0, np.inf),
    "tournsize": (1, 10_000),
    "fitness_size": (1, 10_000),
    "parsimony_size": (1, 2),
}

Genes: TypeAlias = "list[array[float]]"


def as_genes(weights: Floats) -> Genes:
    """Individuals as DEAP's individuals. Unlike lists, they convert by a plain copy."""
    return [array("d", individual.tobytes()) for individual in weights]


def as_weights(genes: Genes) -> Floats:
    """DEAP's individuals as individuals."""
    return np.frombuffer(bytearray().join(genes)).reshape(len(genes), -1)


@dataclass
class DeapOperator(Operator):
    """Holds a toolbox in which the function is registered under the name of its kind."""

    min_weights: ClassVar[int] = 1
    generator_type: ClassVar[type] = Draws
    generator: Any = field(init=False, repr=False)  # what the function knows as `random`

    def __post_init__(self) -> None:
        for name in RANGES.keys() & vars(self).keys():
            check_range(name, getattr(self, name), *RANGES[name])

    def check(self, search: Search) -> None:
        super().check(search)
        require(
            search.parents.weights.shape[1] >= self.min_weights,
            f"{self.plugin_name} needs at least {self.min_weights} variables. Choose another "
            f"{self.kind}.",
        )
        self.generator = self.generator_type(int(search.rng.integers(2**63)))
        vars(self).pop("toolbox", None)

    @cached_property
    def toolbox(self) -> Any:
        from deap import base, tools  # slow to import, and most runs do without it

        names = {each.name for each in fields(self) if each.init} - {"probability", "elites"}
        function = drawing_from(self.generator, getattr(tools, self.plugin_name))
        toolbox = base.Toolbox()
        toolbox.register(self.kind, function, **{name: getattr(self, name) for name in names})
        return toolbox

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "toolbox"}


@dataclass
class DeapVariation(DeapOperator):
    """Changes genes. DEAP gets Python arrays: slices of NumPy's are views, and would lose genes."""

    bounded: ClassVar[bool] = False  # whether the function takes `low` and `up`

    def prepared(self, offspring: Population, search: Search) -> tuple[Genes, dict[str, Any]]:
        """Each individual's genes, and the arguments that depend on the search."""
        weights, box = offspring.weights, search.objective.box
        if not self.bounded:
            return as_genes(weights), {}
        if box.binding:
            weights = search.repair(weights)
            low, up = box.lower, np.maximum(box.upper, np.nextafter(box.lower, np.inf))
        else:  # limits that travel with the population, and so do not confine it
            margin = (box.upper - box.lower) / 2
            low, up = weights.min(axis=0) - margin, weights.max(axis=0) + margin
        return as_genes(weights), {"low": low.tolist(), "up": up.tolist()}


@dataclass
class DeapCrossover(DeapVariation, Crossover):
    """Crosses individuals 0 and 1, 2 and 3, and so on, each pair with `probability`."""

    min_population: ClassVar[int] = 2

    probability: float = 0.9

    def cross(self, offspring: Population, search: Search) -> Population:
        genes, arguments = self.prepared(offspring, search)
        for second in range(1, len(genes), 2):
            if self.generator.random() < self.probability:
                pair = slice(second - 1, second + 1)
                genes[pair] = self.toolbox.crossover(*genes[pair], **arguments)
        return offspring.with_weights(as_weights(genes))


@dataclass
class DeapMutation(DeapVariation, Mutation):
    """Mutates each individual with `probability`."""

    probability: float = 1.0

    def mutate(self, offspring: Population, search: Search) -> Population:
        genes, arguments = self.prepared(offspring, search)
        for individual in range(len(genes)):
            if self.generator.random() < self.probability:
                (genes[individual],) = self.toolbox.mutation(genes[individual], **arguments)
        return offspring.with_weights(as_weights(genes))


@dataclass
class DeapSelection(DeapOperator, Selection):
    """Chooses mates among the individuals, or survivors among the parents and their offspring."""

    elites: int = 1  # the best survivors, which are kept for certain

    def select(self, offspring: Population, search: Search) -> Population:
        pool, size, elites = offspring, len(offspring), []
        if search.chooses_survivors(self):
            pool = Population.concatenate([offspring, search.parents])
            elites = pool.ranking()[: min(self.elites, size)].tolist()
        ranks = len(pool) - np.sort(pool.fitness).searchsorted(pool.fitness)
        sizes = pool.mask.sum(axis=1).tolist()
        entrants = list(map(Entrant, range(len(pool)), map(Rank, ranks.tolist()), sizes))
        chosen = self.toolbox.selection(entrants, size - len(elites)) if size > len(elites) else []
        return pool.take(elites + [entrant.place for entrant in chosen])
