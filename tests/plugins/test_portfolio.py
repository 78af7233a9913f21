import numpy as np
import pytest

from neuroevo import minimize
from tests.searching import Recorded, function_run, rosenbrock, sphere


def rastrigin(x):
    return (sphere(x[..., None] - 1) + 10 * (1 - np.cos(2 * np.pi * (x - 1)))).sum(axis=-1)


def run(function, count, **arguments):
    return minimize(function, [(-5, 5)] * count, batched=True, seed=0, **arguments)


@pytest.mark.parametrize(
    ("function", "count", "evaluations"),
    [
        (lambda x: sphere((x - 1).cumsum(axis=1)), 10, 300),  # for the local search
        (lambda x: np.abs(x - 1).max(axis=1), 5, 2500),  # for CMA-ES
        (rastrigin, 5, 10_000),  # for L-SHADE
        (lambda x: sphere(x - 1), 2500, 12_000),  # too large for a covariance
    ],
)
def test_it_solves_what_any_of_its_parts_is_good_at(function, count, evaluations):
    assert run(function, count, evaluations=evaluations, target=1e-7).stop_reason == "target"


def test_evolution_gets_more_of_a_larger_budget():
    shares = []
    for evaluations in (600, 6000):
        flat = function_run("portfolio", lambda x: np.ones(len(x)), 3, evaluations=evaluations)
        assert flat.advance() == "evaluations"
        shares.append(flat.strategy.lanes["evolution"].spent / evaluations)
    assert shares == pytest.approx([0.05, 0.4], abs=0.03)


@pytest.mark.parametrize(
    "settings",
    [
        {"lshade": {"best_share": 1}},
        {"active_cmaes": {"spread": 0.1}},
        {"quasi_newton": {"steps": 1, "tolerance": 1}},
    ],
)
def test_the_settings_of_each_part_take_effect(settings):
    usual, changed = Recorded(rosenbrock), Recorded(rosenbrock)
    run(usual, 3, evaluations=600)
    run(changed, 3, evaluations=600, settings=settings)
    assert not np.array_equal(usual.points, changed.points)


@pytest.mark.parametrize("slot", ["local_search", "cma", "mutation"])
def test_any_part_can_be_left_out(slot):
    result = run(sphere, 3, evaluations=1000, operators={slot: "none"})
    assert (result.nfev, result.fun < 1e-6) == (1000, True)


def test_a_target_stops_a_descent_at_once():
    function = Recorded(rosenbrock)
    run(function, 4, target=1.0)
    assert [rosenbrock(batch).min() <= 1 for batch in function.batches].count(True) == 1
