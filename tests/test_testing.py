import itertools
import random
from dataclasses import dataclass, field

import numpy as np
import pytest

from neuroevo import Mutation, NeuroevoError, Operator, Population, Selection
from neuroevo.search.discovery import discover
from neuroevo.search.registry import registered
from neuroevo.testing import ContractError, check_operator

discover()


@pytest.mark.parametrize("name", [n for n, c in registered().items() if issubclass(c, Operator)])
def test_every_built_in_operator_keeps_the_contract(name):
    check_operator(name)


def mutation(function):
    @dataclass
    class Tested(Mutation):
        def mutate(self, offspring, search):
            return function(offspring, search)

    return Tested


def noisy(rows, search):
    return rows.with_weights(rows.weights + search.rng.normal(size=rows.weights.shape))


def in_place(rows, search):
    rows.weights[0, 0] += 1
    return rows


def spendthrift(rows, search):
    for _ in range(50):
        search.objective.loss(rows.weights, rows.mask)
    return noisy(rows, search)


calls = itertools.count()
FAULTS = [
    (in_place, "in place"),
    (lambda rows, _: rows.weights, "must return a Population"),
    (lambda rows, _: Population(rows.weights[:, 1:], rows.mask, rows.fitness), "wrong shape"),
    (lambda rows, _: rows.take([0, 1]), "2 individuals for 11"),
    (lambda rows, _: Population.unscored(rows.weights.astype("f"), rows.mask), "other types"),
    (lambda rows, _: rows.with_weights(rows.weights * np.nan), "NaN"),
    (lambda rows, _: Population(rows.weights / 2, rows.mask, rows.fitness), "not its individual's"),
    (lambda rows, _: rows.with_weights(rows.weights * random.random()), "from one seed"),
    (lambda rows, _: rows.with_weights(rows.weights / (2 + next(calls))), "from one seed"),
    (lambda rows, _: Population.unscored(rows.weights / 2, rows.mask), "lost the traits"),
    (spendthrift, "more evaluations"),
]


@pytest.mark.parametrize(("function", "complaint"), FAULTS)
def test_a_faulty_mutation_fails(function, complaint):
    with pytest.raises(ContractError, match=complaint):
        check_operator(mutation(function))


def test_a_sound_operator_passes_as_a_class_or_an_instance_and_is_left_alone():
    @dataclass
    class Counting(Mutation):
        calls: int = field(init=False, default=0)

        def mutate(self, offspring, search):
            self.calls += 1
            return noisy(offspring, search)

    check_operator(Counting)
    check_operator(instance := Counting())
    assert instance.calls == 0


def test_state_that_a_checkpoint_loses_fails():
    class Forgetful(Mutation):
        calls = 0

        def mutate(self, offspring, search):
            self.calls += 1
            return offspring.with_weights(offspring.weights / (1 + self.calls))

        def __getstate__(self):
            return {}

    with pytest.raises(ContractError, match="after a checkpoint"):
        check_operator(Forgetful)


def test_state_that_cannot_be_saved_fails():
    class Lazy(Mutation):
        def mutate(self, offspring, search):
            self.rows = (row for row in offspring.weights)
            return noisy(offspring, search)

    with pytest.raises(ContractError, match="cannot be saved"):
        check_operator(Lazy)


def test_an_observer_that_changes_the_trials_fails():
    class Meddling(Selection):
        def select(self, offspring, search):
            return offspring

        def observe(self, trials, search):
            trials.fitness.sort()

    with pytest.raises(ContractError, match="in place"):
        check_operator(Meddling)


def test_a_selection_that_leaves_the_traits_in_their_old_places_fails():
    class Careless(Selection):
        def select(self, offspring, search):
            return offspring.take(offspring.ranking()).with_traits(**offspring.traits)

    with pytest.raises(ContractError, match="gave it another's"):
        check_operator(Careless)


def test_only_operators_are_checked():
    with pytest.raises(NeuroevoError, match="not an operator"):
        check_operator("single")
