"""Differential evolution (Storn and Price, 1997): its mutations and crossovers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from neuroevo import (
    Crossover,
    Floats,
    Ints,
    Mutation,
    NeuroevoError,
    Objective,
    Population,
    Recipe,
    Search,
    check_range,
    compiled,
    register,
    require,
)
from neuroevo_plugins.weights.draws import new_seed, uniform_pair


@compiled
def pick_others(seed: int, picks: Ints) -> None:
    """Fill each line of `picks` with different individuals, other than its own."""
    size, count = picks.shape
    for own in range(size):
        for k in range(count):
            picks[own, k] = int(uniform_pair(seed, own * count + k)[0] * (size - 1 - k))
        # Each pick counts along the individuals that were still free, so it steps over those taken.
        for k in range(count - 1, -1, -1):
            for earlier in range(k - 1, -1, -1):
                picks[own, k] += picks[own, k] >= picks[own, earlier]
            picks[own, k] += picks[own, k] >= own


@compiled
def add_differences(weights: Floats, places: Ints, factor: float, mutants: Floats) -> None:
    """Each line of `places` names a base, then pairs whose differences are scaled and added."""
    for line in range(len(places)):
        base = places[line, 0]
        for i in range(weights.shape[1]):
            mutants[line, i] = weights[base, i]
        for k in range(1, places.shape[1], 2):
            plus, minus = places[line, k], places[line, k + 1]
            for i in range(weights.shape[1]):
                mutants[line, i] += factor * (weights[plus, i] - weights[minus, i])


def other_places(mutation: Mutation, offspring: Population, search: Search) -> Ints:
    """For each individual, the places of as many others as a mutation combines."""
    mutation.check_size(len(offspring))
    picks = np.empty((len(offspring.fitness), mutation.min_population - 1), np.int64)
    pick_others(new_seed(search.rng), picks)
    return picks


@dataclass
class DifferentialMutation(Mutation):
    """`factor` is F."""

    factor: float = 0.6

    def __post_init__(self) -> None:
        check_range("factor", self.factor, 0, 2)

    def moved(self, offspring: Population, places: Ints) -> Population:
        """The mutants from these bases and pairs."""
        mutants = np.empty(offspring.weights.shape)
        add_differences(offspring.weights, places, self.factor, mutants)
        return offspring.with_weights(mutants)


def best_places(offspring: Population, search: Search) -> Ints:
    """The place of the best, once for each individual. A crossover may have left them unscored."""
    return np.full(len(offspring), search.score(offspring).fitness.argmin())


@register("de_rand_1")
@dataclass
class Rand1(DifferentialMutation):
    """A random individual plus the scaled difference of two others."""

    min_population: ClassVar[int] = 4
    ignores_losers: ClassVar[bool] = True

    def mutate(self, offspring: Population, search: Search) -> Population:
        return self.moved(offspring, other_places(self, offspring, search))


@register("de_rand_2")
@dataclass
class Rand2(Rand1):
    """A random individual plus two scaled differences."""

    min_population: ClassVar[int] = 6
    ignores_losers: ClassVar[bool] = True


@register("de_best_1")
@dataclass
class Best1(DifferentialMutation):
    """The best individual plus the scaled difference of two others."""

    min_population: ClassVar[int] = 3
    ignores_losers: ClassVar[bool] = True

    def mutate(self, offspring: Population, search: Search) -> Population:
        best = best_places(offspring, search)
        return self.moved(offspring, np.column_stack([best, other_places(self, offspring, search)]))


@register("de_current_to_best_1")
@dataclass
class CurrentToBest1(DifferentialMutation):
    """Each individual moved towards the best, plus the scaled difference of two others."""

    min_population: ClassVar[int] = 3
    ignores_losers: ClassVar[bool] = True

    def mutate(self, offspring: Population, search: Search) -> Population:
        own, best = np.arange(len(offspring)), best_places(offspring, search)
        places = np.column_stack([own, best, own, other_places(self, offspring, search)])
        return self.moved(offspring, places)


def paired_parents(offspring: Population, search: Search, name: str) -> Population:
    """The parents, for an operator that pairs each with the offspring in its place."""
    if len(offspring.fitness) != len(search.parents.fitness):
        raise NeuroevoError(
            f"{name} pairs each offspring with its parent, but got {len(offspring)} offspring for "
            f"{len(search.parents)} parents. Use operators before it that keep every individual."
        )
    return search.parents


@compiled
def _binomial_mix(
    mutants: Floats, parents: Floats, rates: Floats, seed: int, mixed: Floats
) -> None:
    size, count = mutants.shape
    for individual in range(size):
        rate, first = rates[min(individual, len(rates) - 1)], individual * count
        for i in range(count):
            # Reading both first avoids a branch that random choices would mispredict.
            mutant, parent = mutants[individual, i], parents[individual, i]
            mixed[individual, i] = mutant if uniform_pair(seed, first + i)[0] < rate else parent
        certain = int(uniform_pair(seed, first)[1] * count)
        mixed[individual, certain] = mutants[individual, certain]


def binomial_mix(
    mutants: Floats, parents: Floats, rates: Floats, rng: np.random.Generator
) -> Floats:
    """Each weight from the mutant at its individual's rate, and one of each for certain.

    A single rate serves all individuals.
    """
    mixed = np.empty(mutants.shape)
    _binomial_mix(mutants, parents, rates, new_seed(rng), mixed)
    return mixed


@dataclass
class DifferentialCrossover(Crossover):
    """`rate` is the crossover constant C. An individual's trait `rate` takes its place."""

    rate: float = 0.5

    def __post_init__(self) -> None:
        check_range("rate", self.rate, 0, 1)

    def why_idle(self, objective: Objective, recipe: Recipe) -> str | None:
        if recipe.is_first(self):
            return "no mutation comes before it, so each individual would be mixed with itself"
        return super().why_idle(objective, recipe)

    def rates(self, offspring: Population) -> Floats:
        """The rate of each individual, or a single one for all."""
        own = offspring.traits.get("rate")
        if own is None:
            return np.array([self.rate], np.float64)
        rates = np.where(np.isnan(own), self.rate, own)
        require(
            rates.ndim == 1 and 0 <= rates.min() <= rates.max() <= 1,
            f"{self.plugin_name} reads the trait rate, which must be one number from 0 to 1 for "
            "each individual. Give a trait that means something else another name.",
        )
        return rates


@register("binomial")
@dataclass
class Binomial(DifferentialCrossover):
    """Take each weight from the mutant with probability `rate`, and at least one."""

    ignores_losers: ClassVar[bool] = True

    def cross(self, offspring: Population, search: Search) -> Population:
        parents = paired_parents(offspring, search, self.plugin_name)
        return offspring.with_weights(
            binomial_mix(offspring.weights, parents.weights, self.rates(offspring), search.rng)
        )


@register("exponential")
@dataclass
class Exponential(DifferentialCrossover):
    """Take one run of weights from the mutant, which goes on with probability `rate`."""

    ignores_losers: ClassVar[bool] = True

    def cross(self, offspring: Population, search: Search) -> Population:
        size, n_weights = offspring.weights.shape
        starts = search.rng.integers(n_weights, size=(size, 1))
        stops = 1 - np.broadcast_to(self.rates(offspring), size)
        lengths = np.full((size, 1), n_weights)
        lengths[stops > 0, 0] = search.rng.geometric(stops[stops > 0])
        in_run = (np.arange(n_weights) - starts) % n_weights < lengths
        parents = paired_parents(offspring, search, self.plugin_name)
        return offspring.with_weights(np.where(in_run, offspring.weights, parents.weights))
