import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from neuroevo import NeuroevoError, minimize
from tests.searching import Recorded, rosenbrock, sphere

BOUNDS = [(-5, 5)] * 3


def test_the_defaults_find_the_minimum():
    function = Recorded(rosenbrock)
    result = minimize(function, BOUNDS, batched=True, seed=0)
    np.testing.assert_allclose(result.x, 1, atol=1e-6)
    assert result.fun == rosenbrock(result.x) == rosenbrock(function.points).min()
    assert (result.nfev, result.nit) == (len(function.points), len(result.curve) - 1)


def test_every_form_of_function_and_bounds_gives_one_result():
    def scribbling(x):
        value = sphere(x)
        x[...] = 0
        return value

    forms = [
        (sphere, BOUNDS, False),
        (sphere, np.array(BOUNDS), True),
        (scribbling, Bounds([-5] * 3, [5] * 3), False),
        (lambda x: scribbling(x)[:, None], BOUNDS, True),
        (lambda x: (sphere(x),), BOUNDS, False),
    ]
    results = [minimize(f, b, "de", batched=many, seed=1, generations=5) for f, b, many in forms]
    assert len({(*result.x, result.fun, result.nfev) for result in results}) == 1


def test_settings_reach_the_operators():
    function = Recorded()
    arguments = {"population": 5, "generations": 1, "settings": {"binomial": {"rate": 0}}}
    minimize(function, BOUNDS, "de", batched=True, seed=0, **arguments)
    parents, trials = function.batches
    assert (parents != trials).sum(axis=1).tolist() == [1] * 5


def test_without_a_seed_runs_differ():
    assert (
        minimize(sphere, BOUNDS, generations=0).fun != minimize(sphere, BOUNDS, generations=0).fun
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bounds": [-5, 5]}, "pair of numbers for each"),
        ({"bounds": [(0, 1), (2,)]}, "pair of numbers for each"),
        ({"bounds": []}, "pair of numbers for each"),
        ({"bounds": [(0, None)]}, "finite"),
        ({"bounds": [(-1e308, 1e308)]}, "finite"),
        ({"bounds": [(1, 0)]}, "lowest first"),
        ({"function": 3}, "not a function"),
        ({"function": lambda x: x}, "one number for a point"),
        ({"function": np.sum, "batched": True}, "1 values for 8 points"),
        ({"function": lambda x: "low"}, "must return real numbers"),
        ({"function": lambda x: None}, "must return real numbers.*NoneType"),
        ({"function": lambda x: x[0] + 1j}, "must return real numbers.*complex"),
        ({"seed": np.random.default_rng(0)}, "seed must be"),
        ({"seed": 1.5}, "seed must be"),
        ({"seed": -1}, "seed must be"),
        ({"algorithm": "de", "population": 3}, "de_rand_1 needs a population of at least 4"),
        ({"algorithm": "debp"}, "backprop needs a gradient"),
        ({"algorithm": "lm"}, "needs a jacobian"),
        ({"algorithm": "jpso"}, "needs a mask"),
        ({"algorithm": "auto"}, "auto"),
        ({"algorithm": "self_evolving"}, "network"),
        ({"x0": [0, 0]}, "x0 must hold a number for each of the 3"),
        ({"x0": [0, 0, 6]}, "within its bounds"),
        ({"x0": [0, 0, np.nan]}, "within its bounds"),
        ({"x0": "near"}, "x0 must hold"),
        ({"args": 2}, "args must be a tuple"),
        ({"callback": 2}, "not a function"),
        ({"workers": 0}, "workers cannot be 0"),
        ({"integrality": [0, 2, 1]}, "true or false for each"),
        ({"integrality": [0, 1]}, "true or false for each"),
        ({"integrality": True, "bounds": [(0.2, 0.8)]}, "no whole number"),
        ({"constraints": {"type": "ineq", "fun": sum}}, "cannot be a dict"),
        ({"constraints": LinearConstraint([1, 1], 0, 1)}, "2 columns for 3 variables"),
        ({"constraints": NonlinearConstraint(sum, 1, 0)}, "allow no value"),
        ({"constraints": NonlinearConstraint(abs, [0, 0], 1)}, "3 values .* for 2 pairs"),
        ({"constraints": Bounds(6, 7), "evaluations": 300}, "the nearest missed by 3"),
        ({"settings": {"binomial": {"rate": 0.9}}}, "Unknown operator of portfolio 'binomial'"),
        ({"population": 3, "generations": 0}, "lshade needs a population of at least 4"),
        ({"population": 10**9}, "Too many weights in the population"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(NeuroevoError, match=message):
        minimize(**{"function": sphere, "bounds": BOUNDS} | arguments)


def test_an_error_in_the_function_reaches_the_caller_unchanged():
    with pytest.raises(ZeroDivisionError):
        minimize(lambda x: 1 / 0, BOUNDS)


def test_it_imports_nothing_heavy_and_writes_nothing(tmp_path):
    code = (
        "import sys, neuroevo; neuroevo.minimize(sum, [(0, 1)], generations=1); "
        "print({'sklearn', 'mlflow', 'hydra', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"set()"
    assert not list(tmp_path.iterdir())
