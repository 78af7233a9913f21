"""Hidden states, row weights and missing outputs in training, with every kind of recipe."""

from dataclasses import replace

import numpy as np
import pytest

from neuroevo import NarxRegressor, NetworkRegressor, NeuroevoError, Record
from neuroevo.common.limits import MAX_STATES
from neuroevo.fit import fit
from neuroevo.search import recipe_files
from neuroevo.tasks.plan import plan_from_arguments
from tests.plants import noise, noisy_series, quick, resonant, rmse, saturating, series
from tests.searching import table

BRIEF = {
    "auto": quick(0.05),
    "lm": {"generations": 10, "nodes": 3, "random_state": 0},
    "lm_restarts": {"generations": 60, "nodes": 3, "activations": ["tanh"], "random_state": 0},
}


@pytest.mark.parametrize("algorithm", recipe_files.options("algorithm"))
def test_every_recipe_gives_exactly_the_states_asked_for(algorithm):
    budget = {"evaluations": 1500} if algorithm == "portfolio" else {"generations": 2}
    plan = plan_from_arguments(algorithm, network={"states": 3, "nodes": 2}, **budget)
    finished = fit(noisy_series(150), plan, 0)
    assert finished.outcome.solution.n_states == finished.result["n_states"] == 3
    assert finished.result["n_nodes"] <= 2 * (1 + 3 * (algorithm in ("auto", "lm_restarts")))
    assert finished.result["train_free_run_rmse"] < noisy_series(150).train[0].outputs.std()


@pytest.mark.parametrize("algorithm", BRIEF)
def test_zero_states_is_a_model_of_lags_only(algorithm):
    u = noise(200)
    model = NarxRegressor(algorithm, states=0, **BRIEF[algorithm]).fit(u, resonant(u)).model_
    assert not model.is_observer


@pytest.mark.parametrize("algorithm", ["de", "auto", "self_evolving"])
def test_states_are_refused_on_a_table_and_past_the_limit(algorithm):
    with pytest.raises(NeuroevoError, match="no order for states"):
        plan_from_arguments(algorithm, network={"states": 2}).task(table())
    with pytest.raises(NeuroevoError, match=f"states .*{MAX_STATES}"):
        plan_from_arguments(algorithm, network={"states": MAX_STATES + 1})


def test_self_evolving_grows_with_its_states():
    growth = {"growing": {"stagnation": 1, "tolerance": 0.9, "max_nodes": 3}}
    operators = {"local_search": "levenberg_marquardt"}
    arguments = {"population": 4, "operators": operators, "settings": growth}
    plan = plan_from_arguments("self_evolving", network={"states": 2}, **arguments)
    finished = fit(noisy_series(150), plan, 0)
    assert finished.result["stop_reason"] in ("converged", "max_nodes")
    assert finished.result["n_states"] == 2 and finished.result["train_free_run_rmse"] < 0.1


def test_states_follow_the_sign_behind_an_absolute_value():
    u, new = noise(800), noise(400, 1)
    y, measured = (np.abs(resonant(each)) + 0.05 * noise(len(each), 2) for each in (u, new))
    fitted = NarxRegressor("lm_restarts", states=2, generations=150, random_state=0).fit(u, y)
    assert rmse((fitted.simulate(new, measured[:30]) - measured)[30:]) < 1.5 * 0.05


@pytest.mark.parametrize("algorithm", BRIEF)
def test_rows_without_weight_or_without_an_output_teach_nothing(algorithm):
    u, spoilt = noise(300), np.arange(300) % 60 > 55
    y = saturating(u) + 0.02 * noise(300, 1)
    plant = NarxRegressor(algorithm, states=1, **BRIEF[algorithm])
    missing = plant.fit(u, np.where(spoilt, np.nan, y)).model_
    weightless = plant.fit(u, y + 0.3 * spoilt, sample_weight=~spoilt).model_
    new = noise(200, 2)
    runs = [model.simulate(new, saturating(new)[:20]) for model in (missing, weightless)]
    np.testing.assert_allclose(*runs, atol=1e-9)
    assert rmse(runs[0] - saturating(new)) < 0.15  # a linear model leaves 0.3


@pytest.mark.parametrize("algorithm", BRIEF)
def test_conflicting_rows_are_averaged_by_their_weights(algorithm):
    x = np.tile(np.linspace(-1, 1, 60), 2)[:, None]
    y, weights = 3 * x[:, 0] + np.repeat([0, 1], 60), np.repeat([1, 4], 60)
    fitted = NetworkRegressor(algorithm, **BRIEF[algorithm]).fit(x, y, sample_weight=weights)
    np.testing.assert_allclose(fitted.predict(x), 3 * x[:, 0] + 0.8, atol=0.03)


@pytest.mark.parametrize("states", [0, 2])
def test_the_loss_of_a_run_is_the_weighted_mean_of_the_models_own_errors(states):
    u, weights = noise(120), np.random.default_rng(0).uniform(0.1, 3, 120)
    dataset = series(u, y := saturating(u), warmup=10)
    dataset = replace(dataset, train=(Record(u[:, None], y[:, None], weights=weights),))
    settings = {"error": "free_run", "horizon": 1000}
    plan = plan_from_arguments("lm", network={"states": states, "spread": 0.2}, objective=settings)
    objective = plan.task(dataset).objective()
    drawn = objective.sample(1, np.random.default_rng(0))
    model = objective.solution(drawn.weights[0], drawn.mask[0])
    first = model.max_lag
    errors = (model.simulate(u, y[:first]) - y)[first:] / y.std()
    expected = np.mean(weights[first:] / weights.mean() * errors**2)
    assert objective.loss(drawn.weights, drawn.mask)[0] == pytest.approx(expected, rel=1e-6)
