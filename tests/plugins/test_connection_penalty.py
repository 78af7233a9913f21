import numpy as np
import pytest
from neuroevo_plugins.structure.connection_penalty import PenalisedObjective, Penalty

from neuroevo import Front
from tests.plugins.networks import dataset, ridge, task_of


def penalised(rows=30):
    task = task_of()
    objective = PenalisedObjective(task, 4, Penalty(0.01, 1.0, 80), Front())
    networks = objective.sample(rows, np.random.default_rng(0))
    return objective, networks.weights, networks.mask


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e6])
def test_the_price_is_a_share_of_what_a_line_leaves_in_any_units(scale):
    data = dataset(lambda x: scale * ridge(x), inputs=2)
    x, y = data.train[0].inputs, data.train[0].outputs[:, 0]
    # One over the diagonal of the inverse correlation matrix is 1 - R^2.
    unexplained = 1 / np.linalg.inv(np.corrcoef([y, *x.T]))[0, 0]
    assert Penalty.of(task_of(data), 0.01, 1).price == pytest.approx(0.01 * unexplained)


def test_the_fitness_is_the_documented_formula_and_the_error_undoes_it():
    objective, weights, mask = penalised()
    plain = objective.task.objective()
    mse = plain.loss(weights, mask)
    size = np.array([plain.solution(*row).n_parameters for row in zip(weights, mask, strict=True)])
    fitness = objective.loss(weights, mask)
    np.testing.assert_allclose(fitness, (mse + 0.01 * size) * 80 ** (size / (80 - size)))
    assert objective.error(fitness[0], mask[0]) == pytest.approx(plain.error(mse[0], mask[0]))


def test_the_derivatives_match_finite_differences():
    objective, weights, mask = penalised(1)
    nudges = 1e-6 * np.eye(weights.shape[1])
    masks = mask.repeat(len(nudges), axis=0)
    up, down = (objective.loss(weights + sign * nudges, masks) for sign in (1, -1))
    loss, gradient = objective.gradient(weights, mask)
    (equations,) = objective.normal_equations(weights, mask)
    np.testing.assert_allclose(gradient[0], (up - down) / 2e-6, atol=1e-6)
    np.testing.assert_allclose(2 * equations.slope, gradient[0, equations.live], atol=1e-9)
    np.testing.assert_allclose([loss[0], equations.loss], objective.loss(weights, mask)[0])


def test_the_front_holds_each_network_that_beats_all_smaller_ones():
    objective, weights, mask = penalised(200)
    objective.loss(weights, mask)
    errors, sizes = objective.task.objective().loss(weights, mask), objective.live(mask).sum(axis=1)
    rows = [i for i in np.argsort(sizes) if errors[i] == errors[sizes <= sizes[i]].min()]
    front = objective.front.members()
    assert [error for error, _ in front] == errors[rows].tolist()
    models = [objective.solution(weights[i], mask[i]) for i in rows]
    assert [make().encode() for _, make in front] == [model.encode() for model in models]
