"""What must hold for every recipe, most of it from faults that users of other tools met."""

import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from neuroevo import NeuroevoError, minimize, use_threads
from neuroevo.fit import fit
from neuroevo.search.bounds import BOUND_HANDLING
from neuroevo.search.recipe_files import options
from neuroevo.tasks.plan import plan_from_arguments
from tests.searching import FUNCTION_RECIPES, Recorded, sphere, table

RECIPES = list(options("algorithm"))
BOUNDS = [(-5, 5)] * 3


def small_plan(algorithm, **budget):
    return plan_from_arguments(algorithm, network={"nodes": 3}, **budget)


def trace(finished):
    curve = [(point.generation, point.evaluations, point.error) for point in finished.curve]
    return curve, finished.outcome.solution.weights.tolist()


@pytest.mark.parametrize("algorithm", FUNCTION_RECIPES)
class TestOnFunctions:
    def test_the_winner_is_finite_when_half_the_values_are_nan(self, algorithm):
        def half(points):
            return np.where(points[:, 0] < 1, np.nan, sphere(points - 2))

        result = minimize(half, BOUNDS, algorithm, batched=True, seed=0, evaluations=2000)
        assert result.fun == half(result.x[None])[0] < 0.05

    def test_a_run_of_nothing_but_nan_fails_and_says_why(self, algorithm):
        with pytest.raises(NeuroevoError, match="NaN"):
            minimize(lambda x: np.nan, BOUNDS, algorithm, seed=0, generations=3)

    @pytest.mark.parametrize("handling", BOUND_HANDLING)
    def test_a_corner_is_reached_and_no_candidate_leaves_the_bounds(self, algorithm, handling):
        function, bounds = Recorded(lambda x: x[:, 0] - x[:, 1]), [(1, 2), (-30, -20), (4, 4)]
        arguments = {"evaluations": 2000, "bound_handling": handling}
        result = minimize(function, bounds, algorithm, batched=True, seed=0, **arguments)
        lower, upper = np.transpose(bounds)
        assert ((function.points >= lower) & (function.points <= upper)).all()
        # Resampling throws a step across a bound far away, so it closes in slowly.
        np.testing.assert_allclose(
            result.x, [1, -20, 4], atol=0.01 + 0.1 * (handling == "resample")
        )

    def test_the_units_of_the_variables_do_not_matter(self, algorithm):
        units = np.array([1e-9, 1.0, 1e9])
        arguments = {"batched": True, "seed": 0, "evaluations": 2000}
        bounds = np.outer(units, [-5, 5])
        assert minimize(lambda x: sphere(x / units - 1), bounds, algorithm, **arguments).fun < 0.05

    @pytest.mark.filterwarnings("error")
    def test_values_that_span_all_of_float64(self, algorithm):
        arguments = {"seed": 0, "evaluations": 900}
        result = minimize(lambda x: 1.7e308 * x[0], [(-1, 1)] * 2, algorithm, **arguments)
        assert result.x[0] < -0.95

    def test_one_variable(self, algorithm):
        result = minimize(lambda x: (x[0] - 1) ** 2, [(-5, 5)], algorithm, seed=0, evaluations=900)
        assert result.x == pytest.approx([1], abs=0.02)


@pytest.mark.parametrize("algorithm", RECIPES)
class TestOnNetworks:
    def test_the_returned_model_has_the_reported_error(self, algorithm):
        data = table()
        finished = fit(data, small_plan(algorithm, generations=4), 0)
        errors = finished.outcome.solution.predict(data.train[0].inputs) - data.train[0].outputs.T
        rmse = np.sqrt(np.mean(errors**2))
        assert finished.result["train_rmse"] == pytest.approx(rmse, rel=1e-9)
        if small_plan(algorithm).recipe.strategy.plugin_name == "single":  # others choose later
            assert finished.curve[-1].error == pytest.approx(rmse, rel=1e-3)

    def test_five_generations_a_checkpoint_and_five_more_equal_ten(self, algorithm):
        plan, saved = small_plan(algorithm, generations=10), []
        whole = fit(table(), plan, 0, [lambda run: saved.append(pickle.dumps(run))])
        resumed = fit(table(), plan, 0, checkpoint=pickle.loads(saved[len(saved) // 2]))
        assert trace(resumed) == trace(whole)

    @pytest.mark.parametrize("limit", [30, 401])
    def test_no_more_evaluations_than_allowed(self, algorithm, limit):
        result = fit(table(), small_plan(algorithm, evaluations=limit), 0).result
        assert 0 < result["evaluations"] <= limit


def runs_from_one_seed():
    """For each recipe, what it tried on a constant function and how it went on a network."""
    runs = []
    for algorithm in FUNCTION_RECIPES:
        ties = Recorded(lambda points: np.ones(len(points)))
        minimize(ties, BOUNDS, algorithm, batched=True, seed=3, generations=5)
        runs.append(ties.points.tolist())
    return runs + [trace(fit(table(), small_plan(name, generations=2), 3)) for name in RECIPES]


def test_one_seed_gives_one_run_in_another_process():
    code = f"import json, {__spec__.name} as m; print(json.dumps(m.runs_from_one_seed()))"
    printed = subprocess.check_output(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "7", "NUMBA_NUM_THREADS": "1"},
    )
    assert printed.decode().strip() == json.dumps(runs_from_one_seed())


@pytest.mark.parametrize("algorithm", ["de", "gabp", "delm"])
def test_one_seed_gives_one_run_with_any_number_of_threads(algorithm):
    plan = plan_from_arguments(algorithm, population=6, generations=1, network={"nodes": 8})
    traces = []
    for count in (1, 3):
        with use_threads(count):
            traces.append(trace(fit(table(9000), plan, 0)))
    assert traces[0] == traces[1]


def test_runs_in_threads_do_not_disturb_one_another():
    def run(seed):
        return minimize(sphere, BOUNDS, "ga", seed=seed, generations=40).fun

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(run, range(4)))
    assert together == [run(seed) for seed in range(4)]
    assert len(set(together)) == 4
