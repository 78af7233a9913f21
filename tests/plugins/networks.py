"""Small searches over networks, for the tests of what changes their switches."""

import numpy as np

from neuroevo import (
    Dataset,
    NetworkSettings,
    NetworkTask,
    ObjectiveSettings,
    Record,
    Search,
    Slot,
)
from neuroevo.search.budget import Budget, Meter


def dataset(function, inputs=3, rows=80, noise=0.0):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (rows, inputs))
    y = function(x).reshape(rows, -1)
    y = y + noise * rng.normal(size=y.shape)
    names = tuple(f"x{i}" for i in range(inputs)), tuple(f"y{i}" for i in range(y.shape[1]))
    return Dataset((Record(x, y),), (), *names)


def ridge(x):
    return np.sin(3 * x[:, 0] + x[:, 1])


def task_of(data=None, **network):
    settings = NetworkSettings(**{"nodes": 4, "density": 0.7} | network)
    return NetworkTask(data or dataset(ridge), settings, ObjectiveSettings(precision="float64"))


def search_on(objective, parents=40, **operators):
    """A search from these parents, or from that many random ones. Each keyword names a slot."""
    rng = np.random.default_rng(0)
    if isinstance(parents, int):
        parents = objective.sample(parents, rng)
    slots = [Slot(name, operator) for name, operator in operators.items()]
    return Search(objective, slots, parents, rng, Meter(Budget(), objective.counter))
