import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from neuroevo import (
    Dataset,
    Dynamics,
    NarxRegressor,
    NetworkRegressor,
    NetworkTask,
    NeuroevoError,
    ObjectiveSettings,
    Record,
    load,
)

QUICK = {"algorithm": "lm", "nodes": 3, "generations": 15, "random_state": 0}
LINEAR = QUICK | {"nodes": 2, "activations": ["linear"]}


def table(rows=120, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (rows, 2))
    return X, np.tanh(2 * X[:, 0] - X[:, 1]) + 0.3 * X[:, 1]


def series(rows=200, seed=0):
    u, y = np.random.default_rng(seed).uniform(-1, 1, rows), np.zeros(rows)
    for k in range(2, rows):
        y[k] = 0.6 * y[k - 1] + np.tanh(u[k - 2])
    return u, y


def task(*records, **settings):
    pieces = tuple(Record(u[:, None], y[:, None]) for u, y in records)
    dataset = Dataset(pieces, (), ("u",), ("y",), Dynamics(((1, 2, 3),), ((1, 2, 3),)))
    return NetworkTask(dataset, settings=ObjectiveSettings(precision="float64", **settings))


EXCUSED = {"check_sample_weight_equivalence_on_dense_data": "repeated rows make other random folds"}
TRAINED = NetworkRegressor(evaluations=3000)


@estimator_checks.parametrize_with_checks(
    [NetworkRegressor(generations=2)], expected_failed_checks=lambda _: EXCUSED
)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.slow
@estimator_checks.parametrize_with_checks([TRAINED], expected_failed_checks=lambda _: EXCUSED)
def test_scikit_learn_check_with_nonlinear_units(estimator, check):
    check(estimator)


def test_the_budget_of_those_checks_trains_nonlinear_units():
    X = table(40)[0]
    fitted = clone(TRAINED).set_params(random_state=0).fit(X, X[:, 0] ** 2)
    assert fitted.model_.n_nodes and fitted.score(X, X[:, 0] ** 2) > 0.99


def test_a_score_leaves_out_missing_value_codes_and_empty_cells():
    X, y = table()
    fitted, kept = NetworkRegressor(**QUICK).fit(X, y), np.arange(120) > 2
    expected = r2_score(y[kept], fitted.predict(X[kept]))
    X[0, 0], X[1, 1], y[2] = np.nan, -9999, -9999
    with pytest.warns(UserWarning, match="Took -9999 for a missing value in 2 cell"):
        assert fitted.score(X, y) == pytest.approx(expected)
    u, y = series()
    plant = NarxRegressor(**QUICK).fit(u, y)
    y[100] = -9999
    with pytest.warns(UserWarning, match="Took -9999"):
        assert plant.score(u, y) > 0.95


def test_column_names_are_checked_as_scikit_learn_does():
    estimator = NetworkRegressor(**QUICK)
    estimator_checks.check_dataframe_column_names_consistency("NetworkRegressor", estimator)


def test_a_table_is_fitted_saved_and_loaded_with_its_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = table()
    frame = pd.DataFrame(X, columns=["N", "flow (m3/s)"])
    fitted = NetworkRegressor(generations=4, random_state=0).fit(frame, pd.Series(y, name="gamma"))
    assert not list(tmp_path.iterdir())
    assert fitted.score(frame, y) > 0.99
    assert fitted.n_evaluations_ > 0
    fitted.save("model.json")
    model = load("model.json")
    assert (model.input_names, model.output_names) == (("N", "flow (m3/s)"), ("gamma",))
    np.testing.assert_array_equal(model.predict(frame), fitted.predict(frame))


@pytest.mark.parametrize("algorithm", ["auto", "self_evolving"])
def test_smaller_models_are_on_offer(algorithm):
    fitted = NetworkRegressor(algorithm, generations=8, random_state=0).fit(*table())
    sizes = [each.model.n_parameters for each in fitted.models_by_size_]
    assert len(sizes) > 1 and sizes == sorted(sizes)


def test_a_frame_and_an_array_give_the_same_model():
    X, y = table(500)
    fitted = [NetworkRegressor(**QUICK).fit(each, y) for each in (X, np.asfortranarray(X))]
    np.testing.assert_array_equal(fitted[0].model_.weights, fitted[1].model_.weights)


def test_names_that_would_collide_are_replaced():
    X, y = table()
    model = NetworkRegressor(**QUICK).fit(pd.DataFrame(X, columns=["x", "y"]), y).model_
    assert (model.input_names, model.output_names) == (("x", "y"), ("output",))


def test_a_grid_search_over_a_pipeline_finds_the_nonlinear_network():
    grid = {"networkregressor__activations": [["linear"], ["tanh"]]}
    pipeline = make_pipeline(StandardScaler(), NetworkRegressor(**QUICK))
    search = GridSearchCV(pipeline, grid, cv=2).fit(*table())
    assert search.best_params_ == {"networkregressor__activations": ["tanh"]}
    assert search.best_score_ > 0.99


def test_the_parameters_reach_the_search():
    common = {"nodes": 4, "population": 6, "generations": 5, "bound": 0.5, "random_state": 1}
    plain = NetworkRegressor("de", **common).fit(*table())
    assert (plain.n_evaluations_, plain.model_.n_nodes) == (6 * (1 + 5), 4)
    assert np.abs(plain.model_.weights).max() <= 0.5
    for change in (
        {"operators": {"local_search": "levenberg_marquardt"}},
        {"settings": {"binomial": {"rate": 0.1}}},
    ):
        other = clone(plain).set_params(**change).fit(*table())
        assert other.model_.fingerprint() != plain.model_.fingerprint()
    assert clone(plain).set_params(target=99).fit(*table()).result_["stop_reason"] == "target"


def test_groups_reach_the_fit(monkeypatch):
    from neuroevo import estimators

    seen, fit = [], estimators.fit
    monkeypatch.setattr(estimators, "fit", lambda *a, **k: seen.append(a[0]) or fit(*a, **k))
    NetworkRegressor(**QUICK).fit(*table(6), groups=list("bbaacc"))
    assert seen[0].dataset.groups.tolist() == [1, 1, 0, 0, 2, 2]
    with pytest.raises(NeuroevoError, match="one label for each row"):
        NetworkRegressor(**QUICK).fit(*table(6), groups=[1, 2])


def test_a_constant_column_an_offset_and_tiny_units_do_not_change_the_quality():
    (X, y), (new_X, new_y) = table(), table(seed=1)
    y = y + np.random.default_rng(0).normal(0, 0.02, len(y))

    def error(inputs, scale=1.0, offset=0.0):
        fitted = NetworkRegressor(generations=4, random_state=0).fit(inputs(X), y * scale + offset)
        return np.std((fitted.predict(inputs(new_X)) - offset) / scale - new_y)

    usual = error(lambda X: X)
    assert usual < 0.02
    assert error(lambda X: np.column_stack([X, np.full(len(X), 7.0)])) < 1.5 * usual
    assert error(lambda X: X + 1e6, offset=1e6) < 1.5 * usual
    assert error(lambda X: X * 1e-9, scale=1e-9) < 1.5 * usual


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e6), (1e-9, 0)])
def test_a_constant_input_an_offset_and_tiny_units_do_not_change_a_free_run(scale, offset):
    (u, y), (new_u, new_y) = series(), series(seed=1)
    y = y + np.random.default_rng(0).normal(0, 0.02, len(y))

    def error(inputs, units):
        fitted = NarxRegressor(max_lag=3, generations=4, random_state=0).fit(inputs(u), units(y))
        return np.std(fitted.simulate(inputs(new_u), units(new_y[:3])) - units(new_y))

    def units(values):
        return values * scale + offset

    def with_constant(u):
        return np.column_stack([units(u), np.full(len(u), 7.0)])

    assert error(with_constant, units) / scale < 1.5 * error(np.asarray, np.asarray) < 0.1


def test_fits_in_threads_equal_those_made_alone_and_spare_the_global_generator():
    def fingerprint(seed):
        estimator = NetworkRegressor("ga", nodes=2, generations=10, random_state=seed)
        return estimator.fit(*table()).model_.fingerprint()

    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fingerprint, range(3))) == [fingerprint(seed) for seed in range(3)]
    assert fingerprint(None) != fingerprint(None)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_a_fitted_estimator_works_in_a_spawned_worker():
    u, y = series()
    fitted = NarxRegressor(**QUICK).fit(u, y)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        run = pool.submit(fitted.simulate, u, y[:3]).result()
    np.testing.assert_array_equal(run, fitted.simulate(u, y[:3]))


HYDRA_APPLICATION = """
import pickle, sys
import hydra
from hydra.core.config_store import ConfigStore

ConfigStore.instance().store("own", {"nodes": 3})

@hydra.main(config_name="own", version_base="1.3")
def application(config):
    known = str(ConfigStore.instance().repo)
    fitted, X, y = pickle.load(sys.stdin.buffer)
    unpickled = fitted.predict(X)
    refitted = fitted.set_params(nodes=config.nodes).fit(X, y).predict(X)
    assert str(ConfigStore.instance().repo) == known and "mlflow" not in sys.modules
    sys.stdout.buffer.write(pickle.dumps([unpickled, refitted]))

application()
"""


def test_an_estimator_unpickles_and_fits_inside_another_hydra_application(tmp_path):
    X, y = table()
    fitted = NetworkRegressor(**QUICK).fit(X, y)
    (tmp_path / "app.py").write_text(HYDRA_APPLICATION)
    sent = pickle.dumps((fitted, X, y))
    answer = subprocess.check_output([sys.executable, "app.py"], input=sent, cwd=tmp_path)
    np.testing.assert_array_equal(pickle.loads(answer), [fitted.predict(X)] * 2)


def test_a_loaded_dynamic_model_does_just_what_the_estimator_does(tmp_path):
    fitted = NarxRegressor(max_lag=4, sample_time=0.1, generations=4, random_state=0).fit(*series())
    fitted.save(tmp_path / "model.json")
    model, (u, y) = load(tmp_path / "model.json"), series(seed=1)
    run = fitted.simulate(u, y[:4])
    assert (run.shape, run[:4].tolist(), model.sample_time) == (y.shape, y[:4].tolist(), 0.1)
    assert fitted.score(u, y) == pytest.approx(1 - np.mean((run - y)[4:] ** 2) / np.var(y[4:]))
    assert fitted.score(u, y) > 0.95
    np.testing.assert_array_equal(model.simulate(u, y[:4]), run)
    for arguments in ((u,), (u, y), (u, y, 5)):
        np.testing.assert_array_equal(model.predict(*arguments), fitted.predict(*arguments))


def test_a_clone_keeps_its_settings_and_cross_validates_in_time():
    estimator = NarxRegressor(input_lags=[2], output_lags=1, error="free_run", horizon=20, **QUICK)
    assert clone(estimator).get_params() == estimator.get_params()
    assert NetworkRegressor().get_params().items() <= NarxRegressor().get_params().items()
    u, y = series(400)
    assert cross_val_score(estimator, u, y, cv=TimeSeriesSplit(3)).min() > 0.999
    by_name = cross_validate(estimator, u[:, None], y, cv=TimeSeriesSplit(2), scoring="r2")
    assert by_name["test_score"].min() > 0.9  # this scorer gives no warm-up
    with pytest.raises(NotFittedError):
        estimator.simulate(u, y[:2])


def test_an_impulse_comes_out_after_the_dead_time():
    u, _ = series()
    fitted = NarxRegressor(max_lag=4, generations=2, random_state=0).fit(
        u, np.append([0, 0], u[:-2])
    )
    impulse = np.eye(20)[8]
    np.testing.assert_allclose(fitted.simulate(impulse, np.zeros(4)), np.eye(20)[10], atol=1e-3)


def test_each_input_has_its_own_lags():
    X, _ = table()
    y = np.roll(X[:, 0], 1) + 2 * np.roll(X[:, 1], 2) - np.roll(X[:, 1], 5)
    fitted = NarxRegressor(input_lags=[[1], [2, 5]], output_lags=[], **LINEAR).fit(X, y)
    assert fitted.model_.regressors == ((0, 1), (1, 2), (1, 5))
    np.testing.assert_allclose(fitted.predict(X, y)[5:], y[5:], atol=1e-6)
    with pytest.raises(NeuroevoError, match="3 lists of lags for 2 signals"):
        fitted.set_params(input_lags=[[1], [2], [3]]).fit(X, y)


def test_no_row_of_lags_mixes_two_records():
    inputs = [level + series(60, seed)[0] for seed, level in enumerate([0, 1000])]
    outputs = [np.append(u[0], u[:-1]) for u in inputs]
    fitted = NarxRegressor(input_lags=1, output_lags=[], **LINEAR).fit(inputs, outputs)
    runs = fitted.simulate(inputs, [y[:1] for y in outputs])
    np.testing.assert_allclose(runs, outputs, atol=1e-3)  # one mixed row would cost about 10
    assert [np.isnan(each).sum() for each in fitted.predict(inputs, outputs)] == [1, 1]
    with pytest.raises(NeuroevoError, match="lists of 2"):
        fitted.fit(inputs, outputs[0])


def test_a_coupled_plant_with_two_inputs_and_two_outputs_is_identified():
    def plant(seed):
        u, y = table(300, seed)[0], np.zeros((300, 2))
        for k in range(1, 300):
            y[k, 0] = 0.5 * y[k - 1, 0] + 0.3 * y[k - 1, 1] + u[k - 1, 0]
            y[k, 1] = -0.4 * y[k - 1, 0] + np.tanh(y[k - 1, 1] / 2 + 2 * u[k - 1, 1])
        return pd.DataFrame(u, columns=["a", "b"]), pd.DataFrame(y, columns=["p", "q"])

    (u, y), (more_u, more_y) = plant(0), plant(1)
    fitted = NarxRegressor(max_lag=2, generations=8, random_state=0)
    fitted.fit([u, more_u[["b", "a"]]], [y, more_y])
    assert fitted.model_.output_names == ("p", "q")
    assert fitted.score(*plant(2)) > 0.995


def test_a_series_with_no_input_and_a_gap_is_continued():
    y = np.sin(0.3 * np.arange(120))
    broken = np.where(np.arange(100) == 50, np.nan, y[:100])
    fitted = NarxRegressor(output_lags=2, **LINEAR).fit(None, broken)
    np.testing.assert_allclose(fitted.simulate(22, y[98:100]), y[98:], atol=1e-4)
    assert fitted.score(None, broken) > 0.9999


def test_swapping_two_records_leaves_the_free_run_loss_unchanged():
    first, second = series(70), series(45, seed=1)
    one = task(first, second, error="free_run", horizon=30).objective()
    other = task(second, first, error="free_run", horizon=30).objective()
    drawn = one.sample(4, np.random.default_rng(0))
    losses = [objective.loss(drawn.weights, drawn.mask) for objective in (one, other)]
    np.testing.assert_allclose(*losses, rtol=1e-9)


def test_one_missing_value_drops_just_the_rows_that_it_touches():
    u, y = series(40)
    u[10] = y[25] = np.nan
    dropped = set(range(40)) - set(task((u, y)).objective().rows.tolist())
    assert dropped == {0, 1, 2, 11, 12, 13, 25, 26, 27, 28}
