"""What the loop may expect of any local search."""

import numpy as np
import pytest

from neuroevo import NetworkSettings, NetworkTask, ObjectiveSettings, Search, Slot
from neuroevo.search.budget import Budget, Meter
from neuroevo.search.discovery import discover
from neuroevo.search.registry import build, registered
from tests.searching import table

discover()
pytestmark = pytest.mark.parametrize("name", registered("local_search"))


def searching(name, evaluations=None, **network):
    settings = ObjectiveSettings(precision="float64")
    objective = NetworkTask(table(), NetworkSettings(nodes=3, **network), settings).objective()
    rng, meter = np.random.default_rng(0), Meter(Budget(evaluations=evaluations), objective.counter)
    slots = [Slot("local_search", build(name, {}))]
    return Search(objective, slots, objective.sample(5, rng), rng, meter)


def test_every_row_improves_within_the_bounds_and_dead_weights_stay(name):
    search = searching(name, bound=1.0, density=0.7)
    before = search.parents
    search.step()
    after, dead = search.parents, ~search.objective.live(before.mask)
    assert (after.fitness <= before.fitness).all()
    assert after.fitness.mean() < 0.7 * before.fitness.mean()
    assert np.abs(after.weights).max() <= 1
    np.testing.assert_array_equal(after.weights[dead], before.weights[dead])
    np.testing.assert_array_equal(after.mask, before.mask)


def test_its_work_counts_by_the_documented_rule(name, monkeypatch):
    search, costs = searching(name), []
    # Three tanh units on two inputs have 13 live weights.
    for method, cost in (("loss", 1), ("gradient", 2), ("normal_equations", 2 + 13 // 8)):
        original = getattr(search.objective, method)

        def counted(weights, mask, original=original, cost=cost):
            costs.append(cost * len(weights))
            return original(weights, mask)

        monkeypatch.setattr(search.objective, method, counted)
    search.step()
    assert search.meter.counter.evaluations == 5 + sum(costs) > 30


@pytest.mark.parametrize("evaluations", range(6, 90, 7))
def test_it_leaves_enough_of_a_tight_budget_to_score_its_result(name, evaluations):
    search = searching(name, evaluations)
    search.step()
    assert search.meter.counter.evaluations <= evaluations
    assert np.isfinite(search.parents.fitness).all()
