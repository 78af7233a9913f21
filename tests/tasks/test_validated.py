"""The objective whose individuals differ in structure, against plain references."""

import numpy as np
import pytest
from scipy import signal

from neuroevo import NarxRegressor, Population, join_models
from neuroevo.fit import fit
from neuroevo.search.budget import Budget, Meter
from neuroevo.tasks.plan import plan_from_arguments
from neuroevo.tasks.validated.posterior import Posterior
from neuroevo.tasks.validated.validation import memory, whitened
from tests.plants import noise, noisy_series, rmse, saturating, series
from tests.searching import table


def objective_of(dataset, objective=None, **network):
    plan = plan_from_arguments("auto", network=network, objective=objective)
    return plan.task(dataset).objective()


def drawn(objective, seed=0):
    """A random individual whose units all have some gain."""
    rng = np.random.default_rng(seed)
    individual = objective.with_units(objective.sample(1, rng), 2, rng)
    nudges = 0.02 * rng.normal(size=individual.weights.shape) * objective.live(individual.mask)
    return individual.with_weights(individual.weights + nudges)


def model_of(objective, individual):
    return objective.solution(individual.weights[0], individual.mask[0])


@pytest.mark.parametrize("seed", range(3))
def test_the_loss_is_the_models_own_error_on_the_fitted_rows(seed):
    """The search sees whitened lags, and the model plain ones."""
    objective = objective_of(noisy_series(), {"error": "one_step"}, states=0)
    individual, (record,) = drawn(objective, seed), noisy_series().train
    y = record.outputs[:, 0]
    errors = (model_of(objective, individual).predict(record.inputs, y) - y) / y.std()
    loss = objective.loss(individual.weights, individual.mask)[0]
    assert loss == pytest.approx(np.mean(errors[objective.folds.fitted] ** 2))


@pytest.mark.parametrize("states", [0, 2])
def test_the_slopes_match_finite_differences_with_and_without_the_prior(states):
    objective = objective_of(noisy_series(), states=states)
    individual = drawn(objective)
    weights, mask = individual.weights, individual.mask
    (equations,), (_, gradient) = (
        call(weights, mask) for call in (objective.normal_equations, objective.gradient)
    )
    nudges = 1e-6 * np.eye(weights.shape[1])[equations.live]
    up, down = (objective.loss(weights + s * nudges, mask.repeat(len(nudges), 0)) for s in (1, -1))
    np.testing.assert_allclose(gradient[0, equations.live], (up - down) / 2e-6, atol=1e-6)
    np.testing.assert_allclose(2 * equations.slope, (up - down) / 2e-6, atol=1e-6)

    posteriors = []
    meter = Meter(Budget(), objective.counter)
    objective.train(individual, lambda own, start: posteriors.append(own) or start, meter)
    posterior = posteriors[-1]
    assert isinstance(posterior, Posterior) and posterior.decay.any()
    point, empty = posterior.start.weights + 1e-3, posterior.start.mask
    up, down = (posterior.loss(point + s * 1e-6 * np.eye(point.size), empty) for s in (1, -1))
    slopes = (
        posterior.gradient(point, empty)[1][0],
        2 * posterior.normal_equations(point, empty)[0].slope,
    )
    np.testing.assert_allclose(slopes, [(up - down) / 2e-6] * 2, atol=1e-6)


@pytest.mark.parametrize("dataset", [table(), noisy_series()], ids=["table", "series"])
def test_each_row_is_held_out_once_and_then_not_fitted(dataset):
    objective = objective_of(dataset)
    folds = [objective.holding(number).folds for number in range(objective.folds.count)]
    rows = objective.folds.rows
    assert (sum(each.is_held[rows] for each in folds) == 1).all()
    assert all(set(each.fitted) == set(rows[~each.is_held[rows]]) for each in folds)
    assert set(objective.widened().folds.fitted) == set(rows)


@pytest.mark.parametrize("pole", [0.0, 0.5, 0.9])
def test_correlated_errors_count_as_fewer_as_bartlett_says(pole):
    errors = signal.lfilter([1], [1, -pole], noise(8000))
    assert memory(errors[:, None]) == pytest.approx((1 + pole**2) / (1 - pole**2), rel=0.25)


def test_of_two_networks_that_predict_alike_the_smaller_is_fitter():
    objective, rng = objective_of(noisy_series()), np.random.default_rng(0)
    small = objective.founders().take([1])
    both = Population.concatenate([small, objective.with_units(small, 3, rng)])
    judged = objective.judge(both, Meter(Budget(), objective.counter))
    assert judged.traits["validation"][0] == pytest.approx(judged.traits["validation"][1])
    assert judged.fitness[0] < judged.fitness[1]
    assert judged.traits["size"].tolist() == [
        model_of(objective, both.take([place])).n_parameters for place in (0, 1)
    ]


def test_a_joined_model_of_a_table_is_the_weighted_sum():
    objective, x = objective_of(table()), noise((20, 2))
    models = [model_of(objective, drawn(objective, seed)) for seed in range(3)]
    shares = [0.2, 0.5, 0.3]
    joined = join_models(models, [np.array([[share]]) for share in shares], models[0])
    expected = np.average([model.predict(x) for model in models], axis=0, weights=shares)
    np.testing.assert_allclose(joined.predict(x), expected)
    assert joined.n_nodes == sum(model.n_nodes for model in models)


def test_a_mean_of_models_on_other_lags_predicts_the_mean_one_step_ahead():
    objective, (record,) = objective_of(noisy_series(), states=0), noisy_series().train
    models = [model_of(objective, drawn(objective, seed)) for seed in range(4)]
    assert len({model.regressors for model in models}) > 1
    mean = join_models(models, [np.eye(1) / 4] * 4, models[0])
    expected = np.mean([model.predict(record.inputs, record.outputs) for model in models], axis=0)
    np.testing.assert_allclose(mean.predict(record.inputs, record.outputs), expected)


def test_a_mean_of_models_with_states_keeps_them_apart_in_a_free_run():
    u = noise(3000, 5)
    objectives = [objective_of(noisy_series(), states=states) for states in (1, 3)]
    models = [model_of(each, drawn(each)) for each in objectives]
    mean = join_models(models, [np.eye(1) / 2] * 2, models[0])
    assert mean.n_states == 4
    # They share their innovations, so the warm-up differs and has to fade.
    expected = np.mean([model.predict(u) for model in models], axis=0)
    np.testing.assert_allclose(mean.predict(u)[-100:], expected[-100:], atol=1e-7)


@pytest.mark.parametrize("states", [0, 2])
def test_models_side_by_side_give_each_output_as_it_was(states):
    u = noise(200)
    y = np.column_stack([saturating(u), 50 + 3 * saturating(u**2)]) + 0.1 * noise((200, 2), 1)
    task = plan_from_arguments("auto", network={"states": states}).task(series(u, y))
    objectives = [task.for_output(0).objective(), task.for_output(1).objective(), task.objective()]
    *models, like = (model_of(each, drawn(each)) for each in objectives)
    joined = join_models(models, list(np.eye(2)[:, None]), like)
    expected = np.column_stack([m.simulate(u, y[:30, i]) for i, m in enumerate(models)])
    np.testing.assert_allclose(joined.simulate(u, y[:30])[-100:], expected[-100:], atol=1e-6)


def test_lm_restarts_draws_structures_afresh_and_chooses_on_held_out_rows():
    sizes = set()

    def note(run):
        sizes.add(run.strategy.search.best.traits["size"][0])

    finished = fit(noisy_series(), plan_from_arguments("lm_restarts", generations=40), 0, [note])
    assert len(sizes) > 3 and finished.outcome.judged_on == "validation"
    assert finished.result["validation_rmse"] < 0.05


@pytest.mark.parametrize("nodes", [1, 7])
def test_lm_restarts_keeps_the_size_and_the_lags_that_it_is_given(nodes):
    u, new = noise(300), noise(200, 1)
    given = {"nodes": nodes, "activations": ["tanh"], "input_lags": 2, "output_lags": 1}
    fitted = NarxRegressor("lm_restarts", generations=20, random_state=0, **given)
    model = fitted.fit(u, saturating(u) + 0.02 * noise(300, 2)).model_
    assert model.n_nodes == nodes and model.regressors == ((0, 1), (0, 2), (1, 1))
    assert rmse(model.simulate(new, saturating(new)[:2]) - saturating(new)) < 0.03


def test_whitening_leaves_the_shocks_of_an_autoregression_and_skips_restarts():
    shocks = 0.1 * noise(20_000)
    errors = signal.lfilter([1], [1, -1.6, 0.64], shocks)[:, None]
    follows = np.ones(len(errors), bool)
    assert whitened(errors, follows) == pytest.approx(shocks.var(), rel=0.01)
    # Each run has a sign of its own, so that the errors jump where one starts.
    follows[::50] = False
    jumping = errors * np.resize([1, -1], 400).repeat(50)[:, None]
    assert whitened(jumping, follows) == pytest.approx(shocks.var(), rel=0.02)
    assert whitened(jumping, follows | True) > 2 * shocks.var()
