"""Small problems and searches for the tests of the loop and the operators."""

import numpy as np

from neuroevo import Dataset, FunctionTask, Population, Record, Run, Search, Slot
from neuroevo.search.budget import Budget, Meter
from neuroevo.tasks.plan import plan_from_arguments

FUNCTION_RECIPES = ["de", "jde", "pso", "ga", "lshade", "cmaes", "portfolio"]


def sphere(points):
    return (points**2).sum(axis=-1)


def rosenbrock(x):
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(axis=-1)


class Recorded:
    """A batched function that keeps the points it was given."""

    def __init__(self, function=sphere):
        self.function, self.batches = function, []

    def __call__(self, points):
        self.batches.append(points.copy())
        return self.function(points)

    @property
    def points(self):
        return np.concatenate(self.batches)


def table(rows=60):
    x = np.random.default_rng(0).uniform(-1, 1, (rows, 2))
    return Dataset((Record(x, np.sin(2 * x[:, :1]) + x[:, 1:] ** 2),), (), ("a", "b"), ("y",))


def rows_of(weights, fitness=None):
    weights = np.array(weights, dtype=np.float64)
    population = Population.unscored(weights, np.ones((len(weights), 0), dtype=bool))
    if fitness is not None:
        population.fitness = np.array(fitness, dtype=np.float64)
    return population


def search_with(parents, *slots, function=sphere, bound=100.0, budget=None, seed=0, **operators):
    """A search from these parents. Each keyword names a slot."""
    task = FunctionTask(function, [(-bound, bound)] * parents.weights.shape[1], batched=True)
    slots = [*slots, *(Slot(name, operator) for name, operator in operators.items())]
    meter = Meter(budget or Budget(), task.counter)
    return Search(task, slots, parents, np.random.default_rng(seed), meter)


def random_rows(size, count, seed=1):
    return rows_of(np.random.default_rng(seed).uniform(-1, 1, (size, count)))


def function_run(algorithm, function=sphere, count=4, **arguments):
    task = FunctionTask(function, [(-5, 5)] * count, batched=True)
    return Run(task, plan_from_arguments(algorithm, **arguments).recipe, 0)
