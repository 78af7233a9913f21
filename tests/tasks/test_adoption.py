"""A warm start: an earlier model becomes an individual of a search on other data."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from neuroevo import NarxRegressor, NetworkRegressor, NeuroevoError, Record, join_models
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_from_arguments
from tests.plants import noise, quick, resonant, rmse, saturating, series
from tests.searching import table

ALL = ["linear", "tanh", "sigmoid", "sinusoid", "wavelet", "hinge"]


def data(seed, gain=1.0, offset=0.0, outputs=1):
    u = gain * noise((300, 2), seed) + offset
    y = np.column_stack([saturating(u[:, 0]) + u[:, 1], 40 + 9 * resonant(u[:, 1])])
    return series(u, y[:, :outputs] + 0.05 * noise((300, outputs), seed + 9), max_lag=4)


def objective_of(dataset, algorithm, **network):
    return plan_from_arguments(algorithm, network=network).task(dataset).objective()


def random_model(objective, seed=0):
    rng = np.random.default_rng(seed)
    drawn = objective.sample(1, rng)
    weights = drawn.weights + 0.02 * rng.normal(size=drawn.weights.shape) * objective.live(
        drawn.mask
    )
    return objective.solution(weights[0], drawn.mask[0])


def as_adopted(model, objective):
    individual = objective.adopt(model)
    return objective.solution(individual.weights[0], individual.mask[0])


def assert_alike(first, second, dataset):
    (record,) = dataset.train
    ours, theirs = (m.predict(record.inputs, record.outputs)[60:] for m in (first, second))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("states", [0, 2])
@pytest.mark.parametrize(("old", "new"), [("lm", "lm"), ("jpso", "jpso"), ("lm", "auto")])
def test_it_predicts_as_the_model_did_under_another_scaling(old, new, states, outputs):
    network = {"states": states, "activations": ALL, "nodes": 2, "spread": 0.3}
    model = random_model(objective_of(data(0, outputs=outputs), old, **network))
    other = data(1, 2.0, 0.5, outputs)
    objective = objective_of(other, new, **network | {"nodes": 2 if old == new else 20})
    assert_alike(as_adopted(model, objective), model, other)


@pytest.mark.parametrize("seed", range(6))
def test_an_evolved_structure_keeps_its_size(seed):
    model, other = random_model(objective_of(data(0), "auto"), seed), data(1, 2.0, 0.5)
    adopted = as_adopted(model, objective_of(other, "auto"))
    assert_alike(adopted, model, other)
    assert (adopted.n_states, adopted.n_nodes) == (model.n_states, model.n_nodes)
    assert adopted.n_parameters <= model.n_parameters + 2  # biases that a new centre brings


def test_product_units_keep_their_power_law():
    def positive(seed, highest):
        x = np.random.default_rng(seed).uniform(1, highest, (60, 2))
        return replace(table(), train=(Record(x, x[:, :1] ** 2 / x[:, 1:]),))

    network = {"activations": ["product"], "nodes": 2}
    model, other = random_model(objective_of(positive(0, 3), "lm", **network)), positive(1, 5)
    adopted, x = as_adopted(model, objective_of(other, "lm", **network)), other.train[0].inputs
    np.testing.assert_allclose(adopted.predict(x), model.predict(x), rtol=1e-9)


def test_an_integrator_stays_exact():
    old, new = (series(u, np.cumsum(u)) for u in (noise(2000), 3 * noise(2000, 1)))
    objective = objective_of(old, "auto")
    founders, carry = objective.founders(), objective.n_linear - 1
    place = objective.layout.switches(founders.mask).units[:, carry].argmax()
    model = objective.solution(founders.weights[place], founders.mask[place])
    objective = objective_of(new, "auto")
    assert objective.layout.switches(objective.adopt(model).mask[0]).units[carry]
    assert_alike(as_adopted(model, objective), model, new)


@pytest.mark.parametrize("output", [0, 1])
def test_each_output_takes_its_own_network_back(output):
    task = plan_from_arguments("auto", network={"states": 6}).task(both := data(0, outputs=2))
    singles = [task.for_output(each).objective() for each in (0, 1)]
    models = [random_model(each) for each in singles]
    joined = join_models(models, list(np.eye(2)[:, None]), random_model(task.objective()))
    adopted, (record,) = as_adopted(joined, singles[output]), both.train
    own = replace(both, train=(Record(record.inputs, record.outputs[:, [output]]),))
    assert_alike(adopted, models[output], own)


def test_what_has_no_place_is_left_out():
    model = random_model(objective_of(data(0), "lm", states=3, nodes=6))
    adopted = as_adopted(model, objective_of(data(1), "lm", states=1, nodes=2))
    assert (adopted.n_states, adopted.n_nodes) == (1, 2)


@pytest.mark.parametrize("algorithm", ["lm", "de", "cmaes", "self_evolving", "lm_restarts"])
def test_a_search_with_no_generation_returns_a_start_that_is_better_than_chance(algorithm):
    trained = plan_from_arguments("lm", generations=5, network={"nodes": 3})
    first = fit(table(), trained, 0)
    network = {"nodes": 3, "activations": ["tanh"]}
    plan = plan_from_arguments(algorithm, generations=0, network=network)
    warm, cold = (fit(table(), plan, 1, start=s) for s in (first.outcome.solution, None))
    assert warm.result["train_rmse"] == pytest.approx(first.result["train_rmse"], rel=1e-4)
    assert cold.result["train_rmse"] > 3 * warm.result["train_rmse"]


def test_a_short_refit_follows_a_plant_that_has_drifted():
    def drifted(u):
        return signal.lfilter([0, 0.7], [1, -0.75], np.tanh(2 * u)) + 1

    u, later, new = noise(400), noise(300, 1), noise(300, 2)
    plant = NarxRegressor(**quick(), warm_start=True).fit(u, saturating(u) + 0.01 * noise(400, 3))
    plant.set_params(generations=1).fit(later, drifted(later) + 0.01 * noise(300, 4))
    assert rmse(plant.simulate(new, drifted(new)[:20]) - drifted(new)) < 0.02


def test_other_columns_are_refused_and_the_model_is_kept():
    X = noise((40, 3))
    fitted = NetworkRegressor("lm", generations=1, warm_start=True).fit(X, X[:, 0])
    before = fitted.predict(X)
    with pytest.raises(NeuroevoError, match="same inputs and outputs"):
        fitted.fit(X[:, :2], X[:, 0])
    np.testing.assert_array_equal(fitted.model_.predict(X), before)
