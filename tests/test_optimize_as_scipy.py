"""The arguments that `minimize` shares with SciPy's `differential_evolution`."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from neuroevo import minimize
from tests.searching import FUNCTION_RECIPES, Recorded, sphere

BOUNDS = [(-5, 5)] * 3


@pytest.mark.parametrize("algorithm", FUNCTION_RECIPES)
class TestEveryRecipe:
    def run(self, function, algorithm, bounds=BOUNDS, evaluations=2000, **arguments):
        arguments |= {"batched": True, "seed": 0, "evaluations": evaluations}
        return minimize(function, bounds, algorithm, **arguments)

    def test_the_guess_is_tried_first_and_kept_if_nothing_beats_it(self, algorithm):
        guess = [1.25, -5, 3]
        needle = Recorded(lambda x: (x != guess).any(axis=1) * 1.0)
        result = self.run(needle, algorithm, evaluations=200, x0=guess)
        assert result.x.tolist() == needle.points[0].tolist() == guess

    def test_args_follow_the_point(self, algorithm):
        result = self.run(lambda x, a, b: sphere(x - a) + b, algorithm, args=(np.arange(3), 7))
        assert [*result.x, result.fun] == pytest.approx([0, 1, 2, 7], abs=0.1)

    def test_the_function_sees_only_whole_numbers_within_the_bounds(self, algorithm):
        function = Recorded(lambda x: sphere(x - [1.4, 9, 0.3]))
        bounds = [(-2.5, 2.5), (-1, 3), (0, 1)]
        result = self.run(function, algorithm, bounds, integrality=[True, True, False])
        assert set(function.points[:, 0]) <= {-2, -1, 0, 1, 2}
        assert set(function.points[:, 1]) <= {-1, 0, 1, 2, 3}
        assert result.x == pytest.approx([1, 3, 0.3], abs=0.02)
        assert result.fun == function.function(result.x)

    def test_a_small_feasible_region_is_found_and_never_left(self, algorithm):
        function = Recorded(lambda x: x.sum(axis=1))
        ball = NonlinearConstraint(lambda x: sphere(x - 3), 0, 0.1**2)  # 4e-6 of the box
        result = self.run(function, algorithm, constraints=ball, evaluations=3000)
        assert (sphere(function.points - 3) <= 0.1**2).all()
        assert result.fun == result.x.sum() == pytest.approx(9 - 0.1 * 3**0.5, abs=0.15)
        assert result.nfev == len(function.points)
        assert {point.error for point in result.curve if point.error > 10} == {np.inf}

    def test_the_callback_sees_each_generation_and_can_stop_the_search(self, algorithm):
        seen = []

        def callback(intermediate_result):
            seen.append(intermediate_result)
            return len(seen) == 4

        result = self.run(sphere, algorithm, callback=callback)
        assert (result.stop_reason, result.nit) == ("callback", 4)
        assert [sphere(each.x) for each in seen] == [point.error for point in result.curve[1:]]
        assert (seen[-1].fun, seen[-1].nfev) == (result.fun, result.nfev)

    def test_a_default_population_fits_a_small_budget(self, algorithm):
        assert self.run(sphere, algorithm, evaluations=100).nit >= 5

    def test_a_population_that_was_given_stays(self, algorithm):
        for size in (20, 100, 200):  # each is some recipe's own
            function = Recorded()
            self.run(function, algorithm, evaluations=size + 10, population=size)
            assert size in map(len, function.batches)


def test_the_older_callback_gets_the_point_and_the_convergence():
    function, seen = Recorded(lambda x: 1 + sphere(x)), []

    def callback(xk, convergence):
        seen.append((xk, convergence))
        raise StopIteration

    result = minimize(function, BOUNDS, "de", batched=True, callback=callback)
    values = np.minimum(*map(function.function, function.batches))
    ((x, convergence),) = seen
    assert x.tolist() == result.x.tolist()
    assert convergence == pytest.approx(0.01 * values.mean() / values.std())


def test_print_serves_as_a_callback(capsys):
    minimize(sphere, BOUNDS, callback=print, generations=2)
    assert capsys.readouterr().out.count("[") == 2


def test_a_restart_does_not_return_to_the_guess():
    function = Recorded(lambda x: np.ones(len(x)))
    arguments = {"operators": {"strategy": "restarts"}, "generations": 7, "x0": [1, 2, 3]}
    minimize(function, BOUNDS, "de", batched=True, seed=0, **arguments)
    assert (function.points == [1, 2, 3]).all(axis=1).sum() == 1


def test_each_whole_number_is_drawn_equally_often():
    function = Recorded()
    arguments = {"integrality": True, "population": 3000, "generations": 0, "seed": 0}
    minimize(function, [(0, 2)], "de", batched=True, **arguments)
    assert np.bincount(function.points[:, 0].astype(int)) == pytest.approx([1000] * 3, abs=80)


def test_the_published_optimum_of_g06():
    circles = NonlinearConstraint(
        lambda x: [sphere(x - 5), sphere(x - [6, 5])], [100, -np.inf], [np.inf, 82.81]
    )
    result = minimize(
        lambda x: ((x - [10, 20]) ** 3).sum(),
        [(13, 100), (0, 100)],
        constraints=circles,
        evaluations=6000,
        seed=0,
    )
    assert result.fun == pytest.approx(-6961.81388, abs=1e-3)


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        (LinearConstraint([1, 1, 1], 3, 3), [1, 1, 1]),
        (LinearConstraint([1, 1, 4], 27, 27), [3.5, 3.5, 5]),
        (NonlinearConstraint(lambda x: sphere(x - [3, 0, 0]), 4, 4), [1, 0, 0]),
        (LinearConstraint([[1, 1, 0], [0, 0, 1]], [2, 1], [2, np.inf]), [1, 1, 1]),
        ([Bounds([1, -9, -9], 9), LinearConstraint([0, 1, 1], lb=4)], [1, 2, 2]),
        (NonlinearConstraint(lambda x: x[0] if x[0] > 1 else np.nan, 2, 3), [2, 0, 0]),
    ],
)
def test_the_nearest_point_under_each_kind_of_constraint(constraints, expected):
    result = minimize(sphere, BOUNDS, constraints=constraints, evaluations=1200, seed=0)
    assert result.x == pytest.approx(expected, abs=0.02)
    assert result.fun >= sphere(np.array(expected)) - 1e-7


@pytest.mark.parametrize("batched", [False, True])
def test_workers_do_not_change_the_result(batched, tmp_path):
    def noted(x, folder):
        (folder / str(os.getpid())).touch()
        return (x**4).sum(axis=-1)

    def run(workers):
        arguments = {"args": (tmp_path,), "evaluations": 120, "seed": 0, "workers": workers}
        return minimize(noted, BOUNDS, batched=batched, **arguments).x.tolist()

    children = set(multiprocessing.active_children())
    with ThreadPoolExecutor(2) as pool:
        assert run(1) == run(pool.map) == run(2)
    assert len(list(tmp_path.iterdir())) > 1
    assert set(multiprocessing.active_children()) <= children


def test_an_error_in_a_worker_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        minimize(lambda x: 1 / 0, BOUNDS, workers=2)
