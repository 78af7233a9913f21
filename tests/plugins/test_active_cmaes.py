import numpy as np
import pytest
from neuroevo_plugins.weights.active_cmaes import Normal, orthogonal_draws, rates_for
from scipy import stats

from tests.searching import Recorded, function_run, sphere

ACTIVE = {"operators": {"mutation": "active_cmaes"}, "population": 8}


def test_the_first_update_follows_the_formulas_of_the_tutorial():
    n, steps = 5, np.random.default_rng(0).standard_normal((8, 5)) / 2
    w, mass, c_c, c_s, c_1, c_mu, damping = rates_for(8, n)
    assert (w[:4].sum(), mass) == pytest.approx((1, 2.6), abs=0.01)
    normal = Normal(np.ones(n), 0.3)
    assert normal.learn(1 + 0.3 * steps, np.zeros((8, n)))
    move = w[:4] @ steps[:4]
    p_s, p_c = (np.sqrt(c * (2 - c) * mass) * move for c in (c_s, c_c))
    scaled = np.where(w < 0, w * n / sphere(steps), w)
    covariance = (1 - c_1 - c_mu * w.sum()) * np.eye(n) + c_1 * np.outer(p_c, p_c)
    np.testing.assert_allclose(normal.covariance, covariance + c_mu * steps.T * scaled @ steps)
    np.testing.assert_allclose(normal.mean, 1 + 0.3 * move)
    change = c_s / damping * (np.linalg.norm(p_s) / stats.chi(n).mean() - 1)
    assert normal.sigma == pytest.approx(0.3 * np.exp(change), rel=1e-3)


def test_draws_are_standard_normal_and_at_right_angles_in_blocks():
    draws = orthogonal_draws(3000, 3, np.random.default_rng(0))
    assert stats.kstest(draws[2::3, 0], "norm").pvalue > 0.01
    assert stats.kstest(sphere(draws), stats.chi2(3).cdf).pvalue > 0.01
    assert np.triu(draws[3:6] @ draws[3:6].T, 1) == pytest.approx(0, abs=1e-9)


def test_it_learns_the_inverse_hessian_of_a_rotated_ellipsoid():
    axes = stats.ortho_group.rvs(5, random_state=0) * np.logspace(0, 3, 5)
    run = function_run("cmaes", lambda x: sphere((x - 1) @ axes), count=5, target=1e-10, **ACTIVE)
    assert run.advance() == "target"
    covariance = run.strategy.search.slots[0].operator.normal.covariance
    assert np.linalg.cond(axes.T @ covariance @ axes) < 30  # it starts at a million


def test_it_starts_afresh_once_it_has_collapsed():
    function = Recorded()
    function_run("cmaes", function, count=2, **ACTIVE).advance()
    spreads = np.array([np.ptp(batch) for batch in function.batches])
    assert spreads.min() < 1e-10
    assert spreads[spreads.argmin() :].max() > 1
