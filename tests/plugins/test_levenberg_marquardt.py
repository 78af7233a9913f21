"""Levenberg-Marquardt beside MINPACK's, on the plain NumPy network."""

import numpy as np
import pytest
from neuroevo_plugins.local_search.levenberg_marquardt import LevenbergMarquardt
from scipy.optimize import least_squares

from neuroevo import Dataset, NetworkSettings, NetworkTask, ObjectiveSettings, Record, Search, Slot
from neuroevo.search.budget import Budget, Meter
from tests import reference

ROWS = 120


def standardised(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("activation", ["linear", "tanh", "sigmoid", "sinusoid"])
def test_it_ends_at_the_minimum_that_scipy_finds_from_the_same_start(activation, n_outputs):
    rng = np.random.default_rng(0)
    x = standardised(rng.uniform(-1, 1, (ROWS, 2)))
    # Noisy data from a network of the same form, so that a minimum lies at finite weights.
    slopes, biases = np.array([[1.5, 0.5], [-0.5, 1.2]]), [0.3, -0.4]
    gains = np.array([[1.0, 0.5], [-0.8, 1.0]])[:, :n_outputs]
    units = np.column_stack([slopes, biases, np.zeros(2), gains])
    teacher = np.concatenate([np.zeros(n_outputs), units.ravel()])

    def objective_of(y):
        dataset = Dataset((Record(x, y),), (), ("a", "b"), ("y", "z")[:n_outputs])
        network = NetworkSettings(nodes=2, activations=(activation,))
        return NetworkTask(dataset, network, ObjectiveSettings(precision="float64")).objective()

    layout = objective_of(rng.normal(size=(ROWS, n_outputs))).layout
    mask = np.ones(layout.n_switches, dtype=bool)
    y = reference.predict(layout, teacher, mask, x)
    y = standardised(y + 0.05 * y.std(axis=0) * rng.normal(size=y.shape))
    objective = objective_of(y)
    start = objective.sample(1, rng).with_weights(teacher[None])

    def errors(weights):
        return (reference.predict(layout, weights, mask, x) - y).ravel()

    expected = least_squares(errors, teacher, method="lm", ftol=1e-14, xtol=1e-14).fun
    slots = [Slot("local_search", LevenbergMarquardt(steps=100, tolerance=1e-14))]
    search = Search(objective, slots, start, rng, Meter(Budget(), objective.counter))
    search.step()
    np.testing.assert_allclose(errors(search.best.weights[0]), expected, atol=1e-6)
    assert search.best.fitness[0] == pytest.approx(np.mean(expected**2), rel=1e-7)
    assert np.mean(expected**2) < 0.5 * np.mean(errors(teacher) ** 2)


@pytest.mark.parametrize("inherits", [True, False])
def test_an_inherited_damping_gets_through_an_ill_conditioned_loss(inherits):
    rng = np.random.default_rng(0)
    base, slight = rng.normal(size=(2, ROWS))
    x = np.column_stack([base, base + 1e-4 * slight])
    dataset = Dataset((Record(x, slight[:, None]),), (), ("a", "b"), ("y",))
    network = NetworkSettings(nodes=1, activations=("linear",))
    objective = NetworkTask(dataset, network, ObjectiveSettings(precision="float64")).objective()
    individual = objective.sample(1, rng)
    for _ in range(40):  # a new operator each time, as after any change of the individual
        slots = [Slot("local_search", LevenbergMarquardt(inherits=inherits, tolerance=0))]
        search = Search(objective, slots, individual, rng, Meter(Budget(), objective.counter))
        search.step()
        individual = search.parents
    # The target is an exact combination of the columns.
    assert (individual.fitness[0] < 1e-6) == inherits
