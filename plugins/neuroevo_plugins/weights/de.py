"""Differential evolution (Storn and Price, 1997): its mutations, crossovers and selection."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from neuroevo import (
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
from neuroevo_plugins.weights.draws import new_seed, uniform_pair


@compiled
def pick_others(seed: int, picks: Ints) -> None:
    """Fill each line of `picks` with different rows, other than its own."""
    size, count = picks.shape
    for row in range(size):
        for k in range(count):
            picks[row, k] = int(uniform_pair(seed, row * count + k)[0] * (size - 1 - k))
        # Each pick counts along the rows that were still free, so it steps over those taken.
        for k in range(count - 1, -1, -1):
            for earlier in range(k - 1, -1, -1):
                picks[row, k] += picks[row, k] >= picks[row, earlier]
            picks[row, k] += picks[row, k] >= row


@compiled
def add_differences(weights: Floats, rows: Ints, factor: float, mutants: Floats) -> None:
    """Each line of `rows` names a base, then pairs whose differences are scaled and added."""
    for line in range(len(rows)):
        base = rows[line, 0]
        for i in range(weights.shape[1]):
            mutants[line, i] = weights[base, i]
        for k in range(1, rows.shape[1], 2):
            plus, minus = rows[line, k], rows[line, k + 1]
            for i in range(weights.shape[1]):
                mutants[line, i] += factor * (weights[plus, i] - weights[minus, i])


@dataclass
class DifferentialMutation(Mutation):
    """`factor` is F."""

    factor: float = 0.6

    def __post_init__(self) -> None:
        check_range("factor", self.factor, 0, 2)

    def others(self, offspring: Population, search: Search) -> Ints:
        """For each row, as many other rows as this mutation combines."""
        self.check_rows(offspring)
        picks = np.empty((len(offspring.fitness), self.min_population - 1), np.int64)
        pick_others(new_seed(search.rng), picks)
        return picks

    def moved(self, offspring: Population, rows: Ints) -> Population:
        """The mutants from these bases and pairs."""
        mutants = np.empty(offspring.weights.shape)
        add_differences(offspring.weights, rows, self.factor, mutants)
        return offspring.with_weights(mutants)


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


@compiled
def _binomial_mix(
    mutants: Floats, parents: Floats, rates: Floats, seed: int, mixed: Floats
) -> None:
    size, count = mutants.shape
    for row in range(size):
        rate, first = rates[min(row, len(rates) - 1)], row * count
        for i in range(count):
            # Reading both first avoids a branch that random choices would mispredict.
            mutant, parent = mutants[row, i], parents[row, i]
            mixed[row, i] = mutant if uniform_pair(seed, first + i)[0] < rate else parent
        certain = int(uniform_pair(seed, first)[1] * count)
        mixed[row, certain] = mutants[row, certain]


def binomial_mix(
    mutants: Floats, parents: Floats, rates: Floats, rng: np.random.Generator
) -> Floats:
    """Each weight from the mutant with its row's rate, and one in each row for certain.

    A single rate serves all rows.
    """
    mixed = np.empty(mutants.shape)
    _binomial_mix(mutants, parents, rates, new_seed(rng), mixed)
    return mixed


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
        rates = np.array([self.rate], np.float64)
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
def _put_winners(losses: Floats, to_beat: Floats, trials: Any, rows: Any) -> None:
    for row in range(len(rows)):
        if losses[row] <= to_beat[row]:
            for i in range(rows.shape[1]):
                rows[row, i] = trials[row, i]


@register("greedy")
@dataclass
class Greedy(Selection):
    """Keep each trial that is no worse than its own parent."""

    ignores_losers: ClassVar[bool] = True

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
