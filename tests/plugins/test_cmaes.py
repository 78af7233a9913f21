import numpy as np
import pytest
from scipy import stats

from neuroevo import NeuroevoError, minimize
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_from_arguments
from tests.searching import Recorded, function_run, sphere, table


def test_it_learns_the_inverse_hessian_of_a_rotated_ellipsoid():
    axes = stats.ortho_group.rvs(5, random_state=0) * np.logspace(0, 3, 5)
    run = function_run("cmaes", lambda x: sphere((x - 1) @ axes), count=5, target=1e-10)
    assert run.advance() == "target"
    covariance = run.strategy.search.slots[0].operator.distribution.C
    assert np.linalg.cond(axes.T @ covariance @ axes) < 30  # it starts at a million


def test_it_starts_afresh_once_it_has_converged():
    function = Recorded(lambda x: sphere(x) + 1)
    result = minimize(function, [(-5, 5)] * 2, "cmaes", batched=True, seed=0, generations=200)
    spreads = np.array([np.ptp(batch) for batch in function.batches])
    assert result.fun == pytest.approx(1, abs=1e-13)
    assert spreads[np.argmax(spreads < 1e-5) :].max() > 1


def test_long_moves_by_a_local_search_do_not_blow_up_the_step_size():
    plan = plan_from_arguments(
        "cmaes",
        generations=8,
        operators={"local_search": "levenberg_marquardt"},
        settings={"cmaes": {"sigma": 0.001}},
        network={"nodes": 2},
    )
    sigmas = []

    def note(run):
        if distribution := run.strategy.search.slots[0].operator.distribution:
            sigmas.append(distribution.sigma)

    fit(table(), plan, 0, [note])
    assert len(sigmas) == 8
    assert (np.divide(sigmas, [0.001, *sigmas[:-1]]) < 10).all()


def test_too_many_variables_are_refused():
    with pytest.raises(NeuroevoError, match="Too many weights for cmaes"):
        minimize(sphere, [(0, 1)] * 2001, "cmaes")
