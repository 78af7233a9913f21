"""Trials that cannot beat their parent are given up, which may change nothing but the time."""

from dataclasses import dataclass

import numpy as np
import pytest
from neuroevo_plugins.selection.greedy import Greedy
from neuroevo_plugins.weights import de, pso
from numpy.testing import assert_array_equal

from neuroevo import NetworkTask, Search, Slot, TrainingError
from neuroevo.search.budget import Budget, Meter
from neuroevo.search.loop import Schedule
from tests.searching import table


class WholeObjective(TrainingError):
    """A subclass may have a loss of its own, so its trials are never given up."""


@dataclass
class OwnGreedy(Greedy):
    """It might read the losers' losses, so it does not inherit the promise."""


def searched(operators, objective_type=TrainingError, schedule=None):
    task, rng = NetworkTask(table(300)), np.random.default_rng(0)
    objective = objective_type(task)
    *others, selection = (operator() for operator in operators)
    slots = [Slot(operator.kind, operator) for operator in others]
    slots.append(Slot("selection", selection, schedule or Schedule()))
    search = Search(objective, slots, objective.sample(12, rng), rng, Meter(Budget(), task.counter))
    for _ in range(30):
        search.step()
    return search


@pytest.mark.parametrize(
    "operators",
    [
        (de.Rand1, de.Binomial, Greedy),
        (de.Rand2, de.Exponential, Greedy),
        (de.Best1, de.Binomial, Greedy),
        (de.CurrentToBest1, Greedy),
        (pso.ParticleSwarm, Greedy),
    ],
)
def test_the_search_is_the_same_to_the_last_bit(operators):
    quick, whole = searched(operators), searched(operators, WholeObjective)
    assert_array_equal(quick.parents.weights, whole.parents.weights)
    assert_array_equal(quick.parents.fitness, whole.parents.fitness)
    assert quick.meter.counter == whole.meter.counter
    assert np.isinf(quick.offspring.fitness).any()
    assert np.isfinite(whole.offspring.fitness).all()


@pytest.mark.parametrize(
    ("selection", "schedule"), [(OwnGreedy, Schedule()), (Greedy, Schedule(every=2))]
)
def test_no_trial_is_given_up_where_its_loss_may_be_used(selection, schedule):
    search = searched((de.Rand1, de.Binomial, selection), schedule=schedule)
    assert np.isfinite(search.offspring.fitness).all()
