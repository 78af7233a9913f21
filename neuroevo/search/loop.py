"""The generation loop, which every algorithm shares."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.compiler import compiled
from neuroevo.common.errors import NeuroevoError
from neuroevo.common.settings import check_range
from neuroevo.search.bounds import BOUND_HANDLING, clip
from neuroevo.search.budget import Meter
from neuroevo.search.objective import Objective
from neuroevo.search.operators import Operator
from neuroevo.search.population import Population

# The slot whose operator turns trials into the next parents.
SURVIVORS = "selection"
_TRAINING = 1e-3  # the seconds that even a small network's training spends in kernels


@dataclass(frozen=True)
class Schedule:
    """When a slot's operator acts, and on which individuals."""

    every: int = 1  # generations
    best: int | None = None  # only this many of the best individuals
    times: int = 1  # applications, one after another

    def __post_init__(self) -> None:
        check_range("every", self.every, 1)
        check_range("best", self.best, 1)
        check_range("times", self.times, 1)


@dataclass(frozen=True)
class Slot:
    """A place in the generation, and the operator that fills it."""

    name: str
    operator: Operator
    schedule: Schedule = Schedule()


@compiled
def _survey(fitness: Floats) -> tuple[int, int]:
    """How many individuals are unscored, and the place of the best if none is."""
    unscored = leader = 0
    for place in range(len(fitness)):
        unscored += np.isnan(fitness[place])
        leader = place if fitness[place] < fitness[leader] else leader
    return unscored, leader


@compiled
def _settle(losses: Floats) -> int:
    """Turn each loss that is not finite into infinity, and return the best one's place."""
    for place in range(len(losses)):
        losses[place] = losses[place] if np.isfinite(losses[place]) else np.inf
    return _survey(losses)[1]


class Search:
    """One population on one objective. Operators read its attributes and change none."""

    def __init__(
        self,
        objective: Objective,
        slots: Sequence[Slot],
        parents: Population,
        rng: np.random.Generator,
        meter: Meter,
        bound_handling: str = "clip",
    ) -> None:
        self.objective = objective
        self.slots = tuple(slots)
        self.rng = rng
        self.meter = meter
        self.bound_handling = bound_handling
        self.generation = 0  # generations completed
        self.parents = parents
        for slot in self.slots:
            slot.operator.check(self)
        self._gives_up_losers = any(slot.name == SURVIVORS for slot in self.slots) and all(
            slot.operator.ignores_losers and slot.schedule == Schedule() for slot in self.slots
        )
        first = parents.take([0])
        # The best individual ever scored, as a population of one.
        self.best = replace(first, weights=self.repair(first.weights), fitness=np.array([np.inf]))
        self.parents = self.score(parents)
        # The last generation's trials, as scored before the survivors were chosen. Those that
        # lost to their parent may have infinity, if every operator `ignores_losers`.
        self.offspring = self.parents

    @property
    def progress(self) -> float:
        """The share of the run's budget that is spent, from 0 to 1."""
        return min(1.0, max([self.meter.own_progress, *self.meter.shares().values()]))

    @property
    def error(self) -> float:
        """The best individual's error in the user's terms."""
        return self.objective.error(self.best.fitness.item(), self.best.mask[0])

    def affords(self, evaluations: int) -> bool:
        """Whether the budget has room for that many more evaluations."""
        return self.meter.affords(evaluations)

    def chooses_survivors(self, operator: Operator) -> bool:
        """Whether a selection fills the survivors' slot, and not that of the mates."""
        return any(slot.operator is operator and slot.name == SURVIVORS for slot in self.slots)

    def repair(self, weights: Floats) -> Floats:
        """The nearest weights within the bounds, if there are any.

        This is for the steps of a local search, which the recipe's bound handling could throw far.
        """
        box = self.objective.box
        return clip(weights, box, self.rng) if box.binding else weights

    def score(self, population: Population) -> Population:
        """Bound and score the unscored individuals, and note the best.

        A loss that is not finite becomes infinity, and so does an individual that the budget's
        evaluations no longer cover.
        """
        return self._score(population, None)

    def each(
        self,
        population: Population,
        change: Callable[[Population, np.random.Generator], Population],
        share: float = 1.0,
    ) -> Population:
        """Apply `change(individual, rng)` to a random share of the individuals, on threads.

        It takes and returns a population of one, and draws only from the generator that it gets.
        """
        return self._each(population, change, share, 0.0)

    def _each(
        self,
        population: Population,
        change: Callable[[Population, np.random.Generator], Population],
        share: float,
        least_seconds: float,
    ) -> Population:
        chosen = np.flatnonzero(self.rng.random(len(population)) < share)
        if not len(chosen):
            return population
        seeds = self.rng.integers(1 << 62, size=len(chosen))

        def apply(place: int) -> Population:
            rng = np.random.Generator(np.random.SFC64(seeds[place]))
            return change(population.take(chosen[place : place + 1]), rng)

        costs = [least_seconds + self.objective.cost(population.mask[place]) for place in chosen]
        return population.with_rows(chosen, Population.concatenate(self.meter.map(apply, costs)))

    def _score(self, population: Population, ceilings: Floats | None) -> Population:
        unscored, leader = _survey(population.fitness)
        if unscored:
            every = unscored == len(population.fitness)
            population = (self._scored if every else self._completed)(population, ceilings)
            leader = _settle(population.fitness)
        if population.fitness.item(leader) < self.best.fitness.item():
            self.best = population.take(np.array([leader]))
        return population

    def _completed(self, population: Population, ceilings: Floats | None) -> Population:
        places = np.isnan(population.fitness).nonzero()[0]
        some = self._scored(population.take(places), None if ceilings is None else ceilings[places])
        weights, fitness = population.weights, population.fitness.copy()
        fitness[places] = some.fitness
        if self.objective.box.binding:
            weights = weights.copy()
            weights[places] = some.weights
        # A selection has less to do while offspring and parents share one mask.
        return Population(weights, population.mask, fitness, population._traits)

    def step(self) -> None:
        """Run one generation."""
        offspring = self.parents
        selected = False
        for slot in self.slots:
            schedule = slot.schedule
            if (self.generation + 1) % schedule.every:
                continue
            if slot.name == SURVIVORS:
                offspring, selected = self._observed(offspring), True
            apply = self._operate if schedule.best is None else self._operate_on_best
            offspring = apply(slot, offspring)
        self.parents = self._score(offspring, None) if selected else self._observed(offspring)
        self.generation += 1

    def _bounded(self, weights: Floats) -> Floats:
        box = self.objective.box
        if not box.binding:
            return weights
        return BOUND_HANDLING[self.bound_handling](weights, box, self.rng)

    def _scored(self, population: Population, ceilings: Floats | None) -> Population:
        """With the losses as they come, which are still to be settled."""
        weights, mask = self._bounded(population.weights), population.mask
        if self.objective.validates:
            return self.objective.judge(replace(population, weights=weights), self.meter)
        covered = self.meter.evaluations_left
        if covered >= len(weights) and ceilings is not None:
            losses = self.objective.loss_below(weights, mask, ceilings)
        elif covered >= len(weights):
            losses = self.objective.loss(weights, mask)
        else:
            losses, paid = np.full(len(weights), np.inf), slice(int(covered))
            if covered:
                losses[paid] = self.objective.loss(weights[paid], mask[paid])
        return Population(weights, mask, np.array(losses, np.float64), population._traits)

    def _observed(self, offspring: Population) -> Population:
        paired = self._gives_up_losers and len(offspring.fitness) == len(self.parents.fitness)
        trials = self._score(offspring, self.parents.fitness if paired else None)
        for slot in self.slots:
            slot.operator.observe(trials, self)
        self.offspring = trials
        return trials

    def _operate_on_best(self, slot: Slot, offspring: Population) -> Population:
        offspring = self.score(offspring)
        places = offspring.ranking()[: slot.schedule.best]
        return offspring.with_rows(places, self._operate(slot, offspring.take(places)))

    def _operate(self, slot: Slot, offspring: Population) -> Population:
        operator, schedule = slot.operator, slot.schedule
        kind, method = operator.kind, getattr(operator, operator.method_name)
        trains = kind == "local_search" and self.objective.validates
        for _ in range(schedule.times):
            # The survivors' slot has just been scored.
            if kind == "selection" and offspring is not self.offspring:
                offspring = self._score(offspring, None)
            elif kind == "local_search" and self.objective.box.binding:
                offspring = offspring.with_weights(self._bounded(offspring.weights))
            first_use = self.generation < schedule.every
            if trains:
                self.meter.reserved = self.objective.judging_evaluations * len(offspring)
                offspring = self._each(offspring, partial(self._train, operator), 1.0, _TRAINING)
                self.meter.reserved = 0
            elif first_use:
                offspring = self._guarded(operator, offspring)
            else:
                offspring = method(offspring, self)
            if not self._well_formed(offspring):
                raise NeuroevoError(
                    f"{operator.plugin_name} returned no candidates, or arrays of the wrong shape. "
                    "It must return a Population, such as offspring.with_weights(...)."
                )
        return offspring

    def _train(
        self, operator: Operator, individual: Population, rng: np.random.Generator
    ) -> Population:
        """Each individual has a loss of its own, and so a local search of its own."""
        own = copy.deepcopy(operator)

        def improve(objective: Objective, start: Population) -> Population:
            search = Search(objective, (), start, rng, self.meter)
            search.generation = self.generation
            return search.score(own(search.parents, search))

        return self.objective.train(individual, improve, self.meter)

    def _guarded(self, operator: Operator, offspring: Population) -> Population:
        """Writing to the input would change the parents under their old fitness, unnoticed."""
        before = offspring.weights.tobytes(), offspring.mask.tobytes()
        result = operator(offspring, self)
        if (offspring.weights.tobytes(), offspring.mask.tobytes()) != before:
            raise NeuroevoError(
                f"{operator.plugin_name} changed its input in place. Copy the array, and return "
                "offspring.with_weights(...) or offspring.with_mask(...)."
            )
        return result

    def _well_formed(self, result: object) -> bool:
        """Compiled operators check no index, so a wrong shape must not reach them."""
        if not isinstance(result, Population):
            return False
        size, model = len(result.fitness), self.parents
        return (
            size > 0
            and result.weights.shape == (size, model.weights.shape[1])
            and result.mask.shape == (size, model.mask.shape[1])
        )
