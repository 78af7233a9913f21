"""Differential evolution (Storn and Price, 1997): its mutations, crossovers and selection."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from neuroevo import (
    Bools,
    Crossover,
    Floats,
    Ints,
    Mutation,
    NeuroevoError,
    Population,
    Search,
    Selection,
    check_range,
    compiled,
    register,
)

WORDS = 2.0**32  # how many values `random_words` can take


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
def add_differences(weights: Floats, rows: Ints, factor: float) -> Floats:
    """Each line of `rows` names a base, then pairs whose differences are scaled and added."""
    mutants = np.empty((len(rows), weights.shape[1]))
    for line in range(len(rows)):
        mutant, base = mutants[line], weights[rows[line, 0]]
        for i in range(len(mutant)):
            mutant[i] = base[i]
        for k in range(1, rows.shape[1], 2):
            plus, minus = weights[rows[line, k]], weights[rows[line, k + 1]]
            for i in range(len(mutant)):
                mutant[i] += factor * (plus[i] - minus[i])
    return mutants


@dataclass
class DifferentialMutation(Mutation):
    """`factor` is F."""

    factor: float = 0.6

    def __post_init__(self) -> None:
        check_range("factor", self.factor, 0, 2)

    def others(self, offspring: Population, search: Search) -> Ints:
        """For each row, as many other rows as this mutation combines."""
        self.check_rows(offspring)
        return distinct_others(search.rng.random((len(offspring), self.min_population - 1)))

    def moved(self, offspring: Population, rows: Ints) -> Population:
        """The mutants from these bases and pairs."""
        return offspring.with_weights(add_differences(offspring.weights, rows, self.factor))


def best_rows(offspring: Population, search: Search) -> Ints:
    """The number of the best row, once a row. A crossover may have left the rows unscored."""
    return np.full(len(offspring), search.score(offspring).fitness.argmin())


@register("de_rand_1")
@dataclass
class Rand1(DifferentialMutation):
    """A random row plus the scaled difference of two others."""

    min_population: ClassVar[int] = 4
    ignores_losers: ClassVar[bool] = True

    def mutate(self, offspring: Population, search: Search) -> Population:
        return self.moved(offspring, self.others(offspring, search))


@register("de_rand_2")
@dataclass
class Rand2(Rand1):
    """A random row plus two scaled differences."""

    min_population: ClassVar[int] = 6
    ignores_losers: ClassVar[bool] = True


@register("de_best_1")
@dataclass
class Best1(DifferentialMutation):
    """The best row plus the scaled difference of two others."""

    min_population: ClassVar[int] = 3
    ignores_losers: ClassVar[bool] = True

    def mutate(self, offspring: Population, search: Search) -> Population:
        best = best_rows(offspring, search)
        return self.moved(offspring, np.column_stack([best, self.others(offspring, search)]))


@register("de_current_to_best_1")
@dataclass
class CurrentToBest1(DifferentialMutation):
    """Each row moved towards the best, plus the scaled difference of two others."""

    min_population: ClassVar[int] = 3
    ignores_losers: ClassVar[bool] = True

    def mutate(self, offspring: Population, search: Search) -> Population:
        own, best = np.arange(len(offspring)), best_rows(offspring, search)
        rows = np.column_stack([own, best, own, self.others(offspring, search)])
        return self.moved(offspring, rows)


def paired_parents(offspring: Population, search: Search, name: str) -> Population:
    """The parents, for an operator that pairs each with the offspring in its row."""
    if len(offspring.fitness) != len(search.parents.fitness):
        raise NeuroevoError(
            f"{name} pairs each offspring with its parent, but got {len(offspring)} offspring for "
            f"{len(search.parents)} parents. Use operators before it that keep every row."
        )
    return search.parents


def random_words(shape: tuple[int, ...], rng: np.random.Generator) -> Ints:
    """Uniform 32-bit integers, which cost a third of what floats do."""
    count = math.prod(shape)
    return np.ndarray(shape, np.uint32, rng.bit_generator.random_raw((count + 1) // 2))


@compiled
def _binomial_mix(mutants: Floats, parents: Floats, words: Ints, rates: Floats) -> Floats:
    size, count = mutants.shape
    mixed = np.empty((size, count))
    for row in range(size):
        threshold = int(rates[row] * WORDS)
        for i in range(count):
            # Reading both first avoids a branch that random choices would mispredict.
            mutant, parent = mutants[row, i], parents[row, i]
            mixed[row, i] = mutant if words[row, i] < threshold else parent
        certain = int(words[row, count] / WORDS * count)
        mixed[row, certain] = mutants[row, certain]
    return mixed


def binomial_mix(
    mutants: Floats, parents: Floats, rates: Floats, rng: np.random.Generator
) -> Floats:
    """Each weight from the mutant with its row's rate, and one in each row for certain."""
    words = random_words((len(mutants), mutants.shape[1] + 1), rng)
    return _binomial_mix(mutants, parents, words, rates)


@dataclass
class DifferentialCrossover(Crossover):
    """`rate` is the crossover constant C."""

    rate: float = 0.5

    def __post_init__(self) -> None:
        check_range("rate", self.rate, 0, 1)


@register("binomial")
@dataclass
class Binomial(DifferentialCrossover):
    """Take each weight from the mutant with probability `rate`, and at least one."""

    ignores_losers: ClassVar[bool] = True

    def cross(self, offspring: Population, search: Search) -> Population:
        parents = paired_parents(offspring, search, self.plugin_name)
        rates = np.array(float(self.rate)).repeat(len(parents.fitness))
        return offspring.with_weights(
            binomial_mix(offspring.weights, parents.weights, rates, search.rng)
        )


@register("exponential")
@dataclass
class Exponential(DifferentialCrossover):
    """Take one run of weights from the mutant, which goes on with probability `rate`."""

    ignores_losers: ClassVar[bool] = True

    def cross(self, offspring: Population, search: Search) -> Population:
        size, n_weights = offspring.weights.shape
        starts = search.rng.integers(n_weights, size=(size, 1))
        endless = np.full((size, 1), n_weights)
        lengths = search.rng.geometric(1 - self.rate, (size, 1)) if self.rate < 1 else endless
        in_run = (np.arange(n_weights) - starts) % n_weights < lengths
        parents = paired_parents(offspring, search, self.plugin_name)
        return offspring.with_weights(np.where(in_run, offspring.weights, parents.weights))


@compiled
def winners(wins: Bools, trials: Any, parents: Any) -> Any:
    """`np.where` by rows, at a third of its cost for a small population."""
    rows = np.empty(trials.shape, trials.dtype)
    for row in range(len(rows)):
        for i in range(rows.shape[1]):
            rows[row, i] = trials[row, i] if wins[row] else parents[row, i]
    return rows


@register("greedy")
@dataclass
class Greedy(Selection):
    """Keep each trial that is no worse than its own parent."""

    ignores_losers: ClassVar[bool] = True

    def select(self, offspring: Population, search: Search) -> Population:
        parents = paired_parents(offspring, search, self.plugin_name)
        wins = offspring.fitness <= parents.fitness
        mask = parents.mask
        if offspring.mask is not mask:
            mask = winners(wins, offspring.mask, mask)
        weights = winners(wins, offspring.weights, parents.weights)
        return Population(weights, mask, np.minimum(offspring.fitness, parents.fitness))
