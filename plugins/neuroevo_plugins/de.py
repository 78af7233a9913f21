"""Differential evolution (Storn and Price, 1997): its mutations, crossovers and selection."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from neuroevo import (
    Bools,
    Crossover,
    Floats,
    Ints,
    Mutation,
    Population,
    Search,
    Selection,
    check_range,
    compiled,
    register,
    require,
)


@compiled
def distinct_others(draws: Floats) -> Ints:
    """For each row, different rows other than itself, from uniform draws (rows x picks)."""
    size, count = draws.shape
    picks = np.empty((size, count), np.int64)
    taken = np.empty(count + 1, np.int64)  # kept in ascending order
    for row in range(size):
        taken[0] = row
        for k in range(count):
            # Count along the rows that are still free.
            pick, place = int(draws[row, k] * (size - 1 - k)), 0
            while place <= k and pick >= taken[place]:
                pick, place = pick + 1, place + 1
            for later in range(k, place - 1, -1):
                taken[later + 1] = taken[later]
            picks[row, k] = taken[place] = pick
    return picks


@compiled
def add_differences(weights: Floats, bases: Ints, pairs: Ints, factor: float) -> Floats:
    """For each row, its base plus `factor` times the difference of each of its pairs of rows."""
    mutants = np.empty((len(bases), weights.shape[1]))
    for row in range(len(bases)):
        mutant, start = mutants[row], weights[bases[row]]
        for k in range(0, pairs.shape[1], 2):
            plus, minus = weights[pairs[row, k]], weights[pairs[row, k + 1]]
            for i in range(len(mutant)):
                mutant[i] = start[i] + factor * (plus[i] - minus[i])
            start = mutant
    return mutants


@dataclass
class DifferentialMutation(Mutation):
    """`factor` is F."""

    factor: float = 0.6

    def __post_init__(self) -> None:
        check_range("factor", self.factor, 0, 2)

    def others(self, offspring: Population, search: Search) -> Ints:
        """For each row, as many other rows as this mutation combines."""
        require(
            len(offspring) >= self.min_population,
            f"{self.plugin_name} needs at least {self.min_population} rows, and got "
            f"{len(offspring)}. Keep more of the population, or let its slot act on more rows.",
        )
        return distinct_others(search.rng.random((len(offspring), self.min_population - 1)))

    def moved(self, offspring: Population, bases: Ints, pairs: Ints) -> Population:
        """The mutants from these bases and pairs."""
        bases, pairs = np.ascontiguousarray(bases), np.ascontiguousarray(pairs)
        return offspring.with_weights(add_differences(offspring.weights, bases, pairs, self.factor))


@register("de_rand_1")
@dataclass
class Rand1(DifferentialMutation):
    """A random row plus the scaled difference of two others."""

    min_population: ClassVar[int] = 4

    def mutate(self, offspring: Population, search: Search) -> Population:
        others = self.others(offspring, search)
        return self.moved(offspring, others[:, 0], others[:, 1:])


@register("de_rand_2")
@dataclass
class Rand2(Rand1):
    """A random row plus two scaled differences."""

    min_population: ClassVar[int] = 6


@register("de_best_1")
@dataclass
class Best1(DifferentialMutation):
    """The best row plus the scaled difference of two others."""

    min_population: ClassVar[int] = 3

    def mutate(self, offspring: Population, search: Search) -> Population:
        best = np.full(len(offspring), offspring.ranking()[0])
        return self.moved(offspring, best, self.others(offspring, search))


@register("de_current_to_best_1")
@dataclass
class CurrentToBest1(DifferentialMutation):
    """Each row moved towards the best, plus the scaled difference of two others."""

    min_population: ClassVar[int] = 3

    def mutate(self, offspring: Population, search: Search) -> Population:
        own, best = np.arange(len(offspring)), np.full(len(offspring), offspring.ranking()[0])
        return self.moved(
            offspring, own, np.column_stack([best, own, self.others(offspring, search)])
        )


def paired_parents(offspring: Population, search: Search, name: str) -> Population:
    """The parents, for an operator that pairs each with the offspring in its row."""
    if len(offspring) != len(search.parents):
        require(
            False,
            f"{name} pairs each offspring with its parent, but got {len(offspring)} offspring for "
            f"{len(search.parents)} parents. Use operators before it that keep every row.",
        )
    return search.parents


@compiled
def choose(from_first: Bools, first: Floats, second: Floats) -> Floats:
    """`np.where` for two matrices, without the branch that random choices would mispredict."""
    chosen = np.empty_like(first)
    for row in range(len(first)):
        for i in range(first.shape[1]):
            yes, no = first[row, i], second[row, i]
            chosen[row, i] = yes if from_first[row, i] else no
    return chosen


@dataclass
class DifferentialCrossover(Crossover):
    """`rate` is the crossover constant C."""

    rate: float = 0.5

    def __post_init__(self) -> None:
        check_range("rate", self.rate, 0, 1)

    def mixed(self, offspring: Population, search: Search, from_mutant: Bools) -> Population:
        """Each mutant with its parent's weights wherever `from_mutant` is false."""
        parents = paired_parents(offspring, search, self.plugin_name)
        return offspring.with_weights(choose(from_mutant, offspring.weights, parents.weights))


def binomial_choice(
    shape: tuple[int, ...], rate: float | Floats, rng: np.random.Generator
) -> Bools:
    """Each weight with probability `rate`, and one in each row for certain."""
    chosen: Bools = rng.random(shape, np.float32) < rate
    chosen[np.arange(shape[0]), (rng.random(shape[0]) * shape[1]).astype(np.int64)] = True
    return chosen


@register("binomial")
@dataclass
class Binomial(DifferentialCrossover):
    """Take each weight from the mutant with probability `rate`, and at least one."""

    def cross(self, offspring: Population, search: Search) -> Population:
        chosen = binomial_choice(offspring.weights.shape, self.rate, search.rng)
        return self.mixed(offspring, search, chosen)


@register("exponential")
@dataclass
class Exponential(DifferentialCrossover):
    """Take one run of weights from the mutant, which goes on with probability `rate`."""

    def cross(self, offspring: Population, search: Search) -> Population:
        size, n_weights = offspring.weights.shape
        starts = search.rng.integers(n_weights, size=(size, 1))
        endless = np.full((size, 1), n_weights)
        lengths = search.rng.geometric(1 - self.rate, (size, 1)) if self.rate < 1 else endless
        return self.mixed(offspring, search, (np.arange(n_weights) - starts) % n_weights < lengths)


@register("greedy")
@dataclass
class Greedy(Selection):
    """Keep each trial that is no worse than its own parent."""

    def select(self, offspring: Population, search: Search) -> Population:
        parents = paired_parents(offspring, search, self.plugin_name)
        wins = offspring.fitness <= parents.fitness
        return Population(
            np.where(wins[:, None], offspring.weights, parents.weights),
            np.where(wins[:, None], offspring.mask, parents.mask),
            np.where(wins, offspring.fitness, parents.fitness),
        )
