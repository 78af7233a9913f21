import numpy as np
import pytest
from neuroevo_plugins.local_search.backprop import Backprop

from tests.plugins.networks import dataset, ridge, search_on, task_of


def test_the_first_step_is_the_rate_times_the_gradient():
    search = search_on(task_of().objective(), 5)
    rows = search.parents
    _, gradient = search.objective.gradient(rows.weights, rows.mask)
    after = Backprop(rate=0.01, steps=1).improve(rows, search)
    np.testing.assert_allclose(after.weights, rows.weights - 0.01 * gradient)


@pytest.mark.parametrize("rate", [1e-4, 0.55, 1e6])
def test_it_reaches_the_least_squares_line_from_any_rate(rate):
    task = task_of(dataset(ridge), nodes=1, activations=["linear"], density=1.0)
    search = search_on(task.objective(), 5, local_search=Backprop(rate=rate, steps=150))
    search.step()
    least = np.linalg.lstsq(task.data.signals[:, :3], task.data.targets)[1][0] / 80
    np.testing.assert_allclose(search.parents.fitness, least, rtol=1e-4)
