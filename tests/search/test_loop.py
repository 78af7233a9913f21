from dataclasses import dataclass, field

import numpy as np
import pytest
from neuroevo_plugins.selection.greedy import Greedy

from neuroevo import LocalSearch, Mutation, NeuroevoError, Population, Slot
from neuroevo.search.budget import Budget
from neuroevo.search.loop import Schedule
from tests.searching import Recorded, rows_of, search_with


@dataclass
class Shift(Mutation):
    by: float = 1.0
    seen: list = field(default_factory=list)

    def mutate(self, offspring, search):
        return offspring.with_weights(offspring.weights + self.by)

    def observe(self, trials, search):
        self.seen.append((trials.fitness.tolist(), search.parents.fitness.tolist()))


def test_whole_number_fitness_is_lost_too():
    population = Population(np.zeros((2, 1)), np.ones((2, 0), dtype=bool), np.array([1, 2]))
    np.testing.assert_array_equal(population.with_weights([[0], [1]]).fitness, [1, np.nan])


def test_the_best_outlives_the_array_that_it_came_from():
    search, buffer = search_with(rows_of([[5, 5]])), np.array([[1.0, 2.0]])
    search.score(search.parents.with_weights(buffer))
    buffer[:] = 9
    assert search.best.weights.tolist() == [[1, 2]]


def test_only_changed_rows_lose_their_fitness():
    population = rows_of([[1, 2], [3, 4], [5, 6]], [7, 8, 9])
    changed = population.with_weights(np.array([[1, 2], [3, 0], [np.nan, 6]]))
    np.testing.assert_array_equal(changed.fitness, [7, np.nan, np.nan])
    masked = Population(population.weights, np.ones((3, 2), dtype=bool), population.fitness)
    np.testing.assert_array_equal(
        masked.with_mask([[1, 1], [1, 1], [0, 1]]).fitness, [7, 8, np.nan]
    )
    with pytest.raises(ValueError, match="shape"):
        population.with_weights(np.zeros((3, 3)))


def test_ranking_keeps_ties_in_order_and_puts_unscored_rows_last():
    population = rows_of(np.zeros((5, 1)), [np.nan, 2, np.inf, 1, 2])
    assert population.ranking().tolist() == [3, 1, 4, 2, 0]


def test_only_unscored_rows_are_evaluated_and_after_the_bounds():
    function = Recorded()
    search = search_with(rows_of([[1], [9], [3]], [1, np.nan, 9]), function=function, bound=4)
    assert function.points.tolist() == [[4]]
    assert search.parents.fitness.tolist() == [1, 16, 9]
    assert search.meter.counter.evaluations == 1


def test_losses_that_are_not_finite_are_failures():
    losses = np.array([np.nan, -np.inf, np.inf, 5])
    search = search_with(rows_of([[0], [1], [2], [3]]), function=lambda _: losses)
    assert search.parents.fitness.tolist() == [np.inf] * 3 + [5]
    assert search.best.weights.tolist() == [[3]]


def test_the_best_outlives_its_population():
    search = search_with(rows_of([[-2], [5]]), mutation=Shift())
    for _ in range(5):
        search.step()
    assert search.parents.weights.tolist() == [[3], [10]]
    assert (search.best.weights.tolist(), search.error) == ([[0]], 0)


def test_observers_see_the_trials_before_the_parents_are_replaced():
    shift = Shift()
    search = search_with(rows_of([[-2], [1]]), mutation=shift, selection=Greedy())
    search.step()
    assert shift.seen == [([1, 4], [4, 1])]
    assert search.parents.fitness.tolist() == [1, 1]
    assert search.offspring.fitness.tolist() == [1, 4]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (Schedule(every=3), [21, 2, 31]),
        (Schedule(times=2), [28, 9, 38]),
        (Schedule(best=1), [20, 5, 30]),
        (Schedule(every=2, best=2, times=3), [26, 7, 30]),
    ],
)
def test_schedules(schedule, expected):
    search = search_with(rows_of([[20], [1], [30]]), Slot("mutation", Shift(), schedule))
    for _ in range(4):
        search.step()
    assert search.parents.weights[:, 0].tolist() == expected


def test_a_local_search_starts_from_the_recipes_bound_handling_and_its_steps_are_clipped():
    class Step(LocalSearch):
        def improve(self, offspring, search):
            return offspring.with_weights(search.repair(offspring.weights + 2))

    search = search_with(rows_of([[9], [5]]), bound=10, mutation=Shift(4), local_search=Step())
    search.bound_handling = "reflect"
    search.step()
    assert search.parents.weights.tolist() == [[9], [10]]


def test_rows_beyond_the_budget_are_not_evaluated():
    function = Recorded()
    search = search_with(rows_of([[3], [2], [1]]), function=function, budget=Budget(evaluations=2))
    assert len(function.points) == 2
    assert search.parents.fitness.tolist() == [9, 4, np.inf]
    assert search.progress == 1


@pytest.mark.parametrize(
    "result", [None, np.zeros((2, 1)), rows_of(np.zeros((0, 1))), rows_of(np.zeros((2, 3)))]
)
def test_an_operator_that_returns_something_else_is_refused(result):
    class Wrong(Mutation):
        def mutate(self, offspring, search):
            return result

    with pytest.raises(NeuroevoError, match="must return a Population"):
        search_with(rows_of([[1], [2]]), mutation=Wrong()).step()


@pytest.mark.parametrize("every", [1, 3])
def test_an_operator_that_writes_to_its_input_is_refused_at_its_first_use(every):
    class InPlace(Mutation):
        def mutate(self, offspring, search):
            offspring.weights += 1
            return offspring

    search = search_with(rows_of([[1], [2]]), Slot("mutation", InPlace(), Schedule(every)))
    for _ in range(every - 1):
        search.step()
    with pytest.raises(NeuroevoError, match="in place"):
        search.step()
