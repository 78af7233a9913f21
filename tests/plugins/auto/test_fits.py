"""The default recipe, on data whose true law is known."""

import numpy as np
import pytest
from scipy import signal

from neuroevo import NarxRegressor, NetworkRegressor, NeuroevoError, Regressor
from tests.plants import noise, quick, resonant, rmse, saturating


def test_a_linear_plant_gets_its_own_equation():
    u = noise(400)
    fitted = NarxRegressor(**quick(0.15)).fit(u, resonant(u))
    assert fitted.model_.layout.activations == ("linear",)
    assert fitted.model_.regressors == ((0, 1), (0, 2), (1, 1), (1, 2))
    new = 5 * noise(200, 1)
    np.testing.assert_allclose(fitted.simulate(new, resonant(new)[:2]), resonant(new), atol=1e-6)
    assert any("the model is linear" in note for note in fitted.notes_)


def test_output_noise_does_not_bias_a_linear_plant():
    u, new = noise(800), noise(400, 1)
    y = resonant(u) + 0.4 * noise(800, 2)
    fitted = NarxRegressor(**quick(0.3)).fit(u, y)
    assert fitted.model_.layout.activations == ("linear",)
    # Least squares one step ahead on the true lags is off by about 0.3.
    assert rmse(fitted.simulate(new, resonant(new)[:20]) - resonant(new)) < 0.08


@pytest.mark.parametrize("delay", [0, 7])
def test_the_dead_time_and_the_input_that_matters_are_found(delay):
    u = noise((400, 3))
    y = signal.lfilter([0] * delay + [1], [1, -0.7], np.tanh(u[:, 1]))
    model = NarxRegressor(**quick(0.15)).fit(u, y).model_
    assert model.regressors == (Regressor(1, delay), Regressor(3, 1))
    assert rmse(model.simulate(u, y[:20]) - y) < 1e-4


def test_an_even_effect_is_found_although_a_linear_model_cannot_see_it():
    def plant(u):
        return signal.lfilter([0, 0, 0, 1], [1, -0.5], u**2)

    u, new = np.random.default_rng(0).uniform(-1, 1, (2, 400))
    fitted = NarxRegressor(**quick(0.15)).fit(u, plant(u) + 0.01 * noise(400))
    assert rmse(fitted.simulate(new, plant(new)[:20]) - plant(new)) < 0.01


def test_an_integrator_holds_its_course_over_a_long_run():
    u, new = noise(1500), noise(5000, 1)
    fitted = NarxRegressor(**quick(0.2)).fit(u, np.cumsum(u) + 0.01 * noise(1500, 2))
    y = np.cumsum(new)
    assert rmse(fitted.simulate(new, y[:20]) - y) < 0.02 * y.std()


@pytest.mark.parametrize("arguments", [quick(0.15), {"algorithm": "lm", "states": 2, "nodes": 1}])
def test_a_series_with_no_input_is_forecast(arguments):
    y = np.sin(0.3 * np.arange(460))
    fitted = NarxRegressor(**{"random_state": 0} | arguments).fit(None, y[:400] + 0.01 * noise(400))
    assert rmse(fitted.simulate(80, y[380:400]) - y[380:]) < 0.03


def test_a_model_that_diverges_is_not_returned_even_if_it_fits_best():
    u = noise(300)
    y = signal.lfilter([0, 1], [1, -1.03], u)
    fitted = NarxRegressor(**quick(0.15)).fit(u, y)
    for sized in fitted.models_by_size_:
        assert np.abs(sized.model.simulate(noise(900, 1), y[:20])).max() < 1000 * y.std()


def test_pure_noise_gets_the_mean_and_says_so():
    y = noise(200, 1) + 3
    fitted = NetworkRegressor(**quick(0.15)).fit(noise((200, 3)), y)
    np.testing.assert_allclose(fitted.predict(noise((5, 3), 2)), y.mean())
    assert any("better than the mean" in note for note in fitted.notes_)


def test_the_few_columns_that_matter_are_found_in_a_wide_table():
    X = noise((700, 60))
    y = np.sin(X[:, 7]) + X[:, 30] ** 2
    fitted = NetworkRegressor(**quick(0.15)).fit(X[:200], y[:200] + 0.05 * noise(200, 1))
    read = {each.signal for each in fitted.model_.regressors}
    assert {7, 30} <= read and len(read) <= 6
    assert rmse(fitted.predict(X[200:]) - y[200:]) < 0.2


def test_groups_keep_validation_honest():
    """Rows of a group are near copies with one random target, so only a leak could predict it."""
    groups = np.repeat(np.arange(30), 8)
    X, y = noise((30, 3))[groups] + 1e-3 * noise((240, 3), 1), noise(30, 2)[groups]
    leaky = NetworkRegressor(**quick(0.15)).fit(X, y).result_["validation_rmse"]
    honest = NetworkRegressor(**quick(0.15)).fit(X, y, groups=groups).result_["validation_rmse"]
    assert leaky < 0.2 * y.std() and honest > 0.6 * y.std()


def test_a_mean_of_networks_is_optional_and_smaller_models_are_on_offer():
    X = np.random.default_rng(0).uniform(-2, 2, (1200, 5))
    truth = np.abs(X[:, 0]) * X[:, 1] + np.sin(X[:, 2] * X[:, 3]) + np.abs(X[:, 4] - X[:, 0])
    y = truth[:200] + 0.1 * noise(200)

    def fitted(seed, average):
        options = quick(0.3, average=average) | {"random_state": seed}
        return NetworkRegressor(**options).fit(X[:200], y)

    def is_mean(regressor):
        return any("the mean of" in note for note in regressor.notes_)

    # Not every search ends with finalists that are worth averaging.
    mean = next(filter(is_mean, (fitted(seed, True) for seed in range(20))))
    single = fitted(mean.random_state, False)
    assert not is_mean(single) and single.model_.n_parameters < mean.model_.n_parameters
    sizes = [each.model.n_parameters for each in mean.models_by_size_]
    assert sizes == sorted(set(sizes))
    assert sizes[-1] == mean.model_.n_parameters and len(sizes) > 2
    assert rmse(mean.predict(X[200:]) - truth[200:]) < 0.25 * truth.std()


def test_the_users_limits_on_the_network_are_kept():
    u = noise(300)
    y = signal.lfilter([0, 0.3], [1, -0.9], np.tanh(2 * u))
    options = {"nodes": 2, "activations": ["sigmoid"], "bound": 1.5, "max_lag": 3}
    model = NarxRegressor(**quick(average=False), **options).fit(u, y).model_
    assert set(model.layout.activations) <= {"linear", "sigmoid"} and 1 <= model.n_nodes <= 2
    assert model.layout.activations.count("sigmoid") == model.n_nodes
    assert np.abs(model.weights).max() <= 1.5 and model.max_lag <= 3


def test_product_units_in_a_series_simulate_as_they_were_validated():
    u = np.random.default_rng(0).uniform(1, 3, 400)
    y = signal.lfilter([0, 1], [1, -0.5], u**3)
    fitted = NarxRegressor(**quick(0.15), activations=["product"]).fit(u, y)
    assert "product" in fitted.model_.layout.activations
    assert rmse(fitted.simulate(u, y[:20]) - y) < 0.01 * y.std()


def test_a_sensor_that_shows_only_the_absolute_value_is_followed_to_the_noise():
    u, new = noise(1000), noise(500, 1)
    y, truth = (np.abs(resonant(each)) for each in (u, new))
    fitted = NarxRegressor(**quick(0.5)).fit(u, y + 0.05 * noise(1000, 2))
    assert fitted.model_.n_states
    measured = truth + 0.05 * noise(500, 3)
    assert rmse((fitted.simulate(new, measured[:30]) - measured)[30:]) < 1.5 * 0.05


def test_fixed_lags_are_all_that_the_model_reads():
    u = noise(300)
    lags = {"input_lags": [1, 4], "output_lags": [1, 3]}
    model = NarxRegressor(**quick(), **lags).fit(u, saturating(u) + 0.02 * noise(300, 1)).model_
    assert {(0, 1), (1, 1)} <= set(model.regressors) <= {(0, 1), (0, 4), (1, 1), (1, 3)}


def test_training_one_step_ahead_predicts_a_disturbed_plant_to_the_noise():
    def disturbed(seed):
        u = noise(500, seed)
        return u, signal.lfilter([0, 1], [1, -0.9], u + 0.5 * noise(500, seed + 1))

    fitted, (u, y) = NarxRegressor(**quick(), error="one_step").fit(*disturbed(0)), disturbed(5)
    assert rmse((fitted.predict(u, y) - y)[30:]) < 0.55
    # The free run's error is over twice that.
    assert 0.4 < fitted.result_["validation_rmse"] < 0.65


def test_a_horizon_is_what_the_error_is_judged_over():
    u = noise(600)
    y = signal.lfilter([0, 1], [1, -0.98], u + 0.5 * noise(600, 1))
    short, long = (NarxRegressor(**quick(0.05), states=0, horizon=h).fit(u, y) for h in (2, 300))
    assert short.result_["validation_rmse"] < 0.6 * long.result_["validation_rmse"]


def test_several_outputs_records_and_gaps():
    def plant(u):
        return np.column_stack([saturating(u[:, 0]), 1000 + 100 * resonant(u[:, 1])])

    inputs = [noise((rows, 2), rows) for rows in (220, 160, 90)]
    outputs = [plant(u) + [0.01, 1] * noise(u.shape, 7) for u in inputs]
    inputs[0][100:104], outputs[1][50, 0], outputs[2][30:33] = np.nan, np.nan, np.nan
    fitted, new = NarxRegressor(**quick(0.15)).fit(inputs, outputs), noise((200, 2), 1)
    errors = fitted.simulate(new, plant(new)[:30]) - plant(new)
    assert rmse(errors[:, 0]) < 0.03 and rmse(errors[:, 1]) < 1


DEGENERATE = {
    "two rows": (noise((2, 2)), noise(2, 1)),
    "five rows": (noise((5, 1)), noise(5, 1)),
    "more columns than rows": (noise((12, 500)), noise(12, 1)),
    "constant inputs": (np.ones((30, 2)), noise(30)),
    "a constant output": (noise((30, 2)), np.full(30, 7.0)),
    "a constant output beside another": (noise((30, 2)), noise((30, 2)) * [0, 1]),
    "equal columns": (noise((30, 1)).repeat(3, axis=1), noise(30)),
    "two distinct rows": (noise((2, 2)).repeat(15, axis=0), noise(2).repeat(15)),
    "huge units": (1e150 * noise((30, 1)), 1e-150 * noise(30)),
}


@pytest.mark.parametrize("estimator", [NetworkRegressor, NarxRegressor])
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data_is_fitted_no_worse_than_by_its_mean(case, estimator):
    X, y = DEGENERATE[case]
    if estimator is NarxRegressor and len(y) < 3:
        with pytest.raises(NeuroevoError, match="Too few"):
            estimator(**quick(0.02)).fit(X, y)
        return
    fitted = estimator(**quick(0.02)).fit(X[:, : 500 if estimator is NetworkRegressor else 30], y)
    assert fitted.result_["train_rmse"] <= 1.3 * rmse(y - y.mean(axis=0)) + 1e-9 * np.abs(y).max()
