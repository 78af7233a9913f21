import numpy as np
import pytest
from neuroevo_plugins.local_search.quasi_newton import QuasiNewton
from scipy import stats

from neuroevo import minimize
from neuroevo.search.budget import Budget
from tests.searching import Recorded, random_rows, rosenbrock, rows_of, search_with, sphere


@pytest.mark.parametrize("offset", [0, 1e4])
def test_it_solves_a_rotated_ellipsoid_in_few_evaluations_which_all_count(offset):
    axes = stats.ortho_group.rvs(6, random_state=0) * np.logspace(0, 2, 6)
    function = Recorded(lambda x: offset + sphere((x - 1) @ axes))
    search = search_with(random_rows(1, 6), function=function, bound=5, local=QuasiNewton(100))
    search.step()
    assert search.parents.weights[0] == pytest.approx(1, abs=1e-3)
    assert search.meter.counter.evaluations == len(function.points) < 400


def test_a_descent_in_parts_tries_the_points_of_one_that_is_whole():
    tried = []
    for steps, generations in ((18, 1), (2, 3)):
        function = Recorded(rosenbrock)
        search = search_with(random_rows(1, 4), function=function, local=QuasiNewton(steps))
        for _ in range(generations):
            search.step()
        tried.append(function.points.tolist())
    assert tried[0] == tried[1]
    assert len(tried[0]) > 18 * 5


@pytest.mark.parametrize("count", [3, 300])
def test_it_stays_within_the_bounds_and_the_budget(count):
    function, budget = Recorded(lambda x: sphere(x - 2)), Budget(evaluations=4 * count + 5)
    start = random_rows(1, count)
    search = search_with(start, function=function, bound=1, budget=budget, local=QuasiNewton())
    search.step()
    assert np.abs(function.points).max() <= 1
    assert len(function.points) <= budget.evaluations
    assert search.parents.weights[0] == pytest.approx(1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [1.0, np.nan])
def test_a_plateau_or_a_failure_is_left_as_it_is(value):
    flat = Recorded(lambda x: np.full(len(x), value))
    search = search_with(rows_of([[1, 2]]), function=flat, local=QuasiNewton())
    search.step()
    search.step()
    assert search.parents.weights.tolist() == [[1, 2]]
    assert len(flat.points) <= 3


def test_it_makes_any_recipe_memetic():
    arguments = {"batched": True, "seed": 0, "evaluations": 3000, "population": 5}
    memetic = {"operators": {"local_search": "quasi_newton"}}
    assert minimize(rosenbrock, [(-2, 2)] * 3, "de", **arguments).fun > 1e-3
    assert minimize(rosenbrock, [(-2, 2)] * 3, "de", **arguments, **memetic).fun < 1e-8
