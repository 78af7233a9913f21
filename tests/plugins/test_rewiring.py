import numpy as np
import pytest
from neuroevo_plugins.structure.connection_penalty import PenalisedObjective, Penalty
from neuroevo_plugins.structure.prune import Prune
from neuroevo_plugins.structure.sprout import Sprout

from neuroevo import Front, Population
from tests.plugins.networks import dataset, ridge, search_on, task_of


def sprouted(**settings):
    """The children of one parent that has the first of its four units on."""
    objective = task_of(density=1.0).objective()
    layout, parent = objective.layout, objective.sample(1, np.random.default_rng(1))
    layout.switches(parent.mask).units[:, 1:] = False
    search = search_on(objective, parent.take([0] * 30))
    children = Sprout(share=1, **settings).jump(search.parents, search)
    return layout.split(children.weights).inputs, layout.switches(children.mask).units, parent


@pytest.mark.parametrize("aligned", [0, 1])
def test_a_sprout_adds_one_unit_which_may_start_along_a_working_one(aligned):
    inputs, on, parent = sprouted(exchange=0, aligned=aligned)
    assert on[:, 0].all() and (on.sum(axis=1) == 2).all()
    old, new = inputs[:, 0], inputs[:, 1:][on[:, 1:]]
    np.testing.assert_array_equal(old, np.tile(parent.weights[0, 1:4], (30, 1)))
    assert (np.isclose(np.cross(old, new), 0).all(axis=1) == aligned).all()


def test_an_exchange_keeps_the_number_of_units():
    _, on, _ = sprouted(exchange=1)
    assert (on.sum(axis=1) == 1).all() and on.any(axis=0).all()


def redundant_network(outputs):
    """Two copies of the unit that made the data share its gain, and have stray connections."""
    data = dataset(lambda x: np.outer(ridge(x), [1, -2][:outputs]), inputs=4)
    task = task_of(data, nodes=2, activations=["sinusoid"])
    objective = PenalisedObjective(task, 2, Penalty(1e-3, 0, 80), Front())
    layout, scaling = objective.layout, task.data.scaling
    weights = np.zeros((1, layout.n_weights))
    parts, direction = layout.split(weights[0]), np.array([3, 1, 0, 0])
    parts.inputs[...] = direction * scaling.scale[:4] + [0, 0, 0.02, -0.02]
    parts.biases[:, 0] = direction @ scaling.centre[:4]
    parts.gains[...] = np.array([0.5, -1])[:outputs] / scaling.scale[4:]
    parts.bias[...] = -scaling.centre[4:] / scaling.scale[4:]
    network = Population.unscored(weights, np.ones((1, layout.n_switches), dtype=bool))
    return search_on(objective, network), data.train[0]


@pytest.mark.parametrize("outputs", [1, 2])
def test_pruning_leaves_what_matters_and_keeps_the_fit(outputs):
    search, record = redundant_network(outputs)
    pruned = Prune().jump(search.parents, search)
    on, connections, _ = search.objective.layout.switches(pruned.mask[0])
    assert connections[on].sum(axis=0).tolist() == [1, 1, 0, 0]
    model = search.objective.solution(pruned.weights[0], pruned.mask[0])
    np.testing.assert_allclose(
        model.predict(record.inputs).reshape(80, -1), record.outputs, atol=0.02
    )


def test_pruning_spends_nothing_on_a_row_that_is_settled_or_too_large():
    search, _ = redundant_network(1)
    prune, counter = Prune(), search.meter.counter
    pruned = prune.jump(search.parents, search)
    spent = counter.evaluations
    prune.jump(pruned, search)
    Prune(max_weights=12).jump(search.parents, search)
    assert counter.evaluations == spent > 10
