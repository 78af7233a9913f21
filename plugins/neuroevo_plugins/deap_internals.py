"""All that we assume of DEAP beyond its manual: how it draws, and what it reads of an individual.

`tests/plugins/test_deap_internals.py` fails when a release of DEAP breaks an assumption.
"""

import random
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

from neuroevo import Floats


def drawing_from(generator: Any, function: Any) -> Any:
    """A function of DEAP whose name `random`, in its helpers too, means `generator`.

    Seeding the global generator instead would disturb the program around us, and any thread
    that drew from it would disturb the search.
    """
    names = {**function.__globals__, "random": generator}

    def rebound(f: Any) -> FunctionType:
        return FunctionType(f.__code__, names, f.__name__, f.__defaults__, f.__closure__)

    for name, value in function.__globals__.items():
        if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
            names[name] = rebound(value)
    return rebound(function)


class Draws(random.Random):
    """Python's generator with a quicker `choice`, in which tournaments spend most of their time."""

    def choice(self, seq: Any) -> Any:
        return seq[int(self.random() * len(seq))]


class ArrayDraws:
    """Stands in for `random` when a function of DEAP is given a whole array as one gene.

    A function that treats each gene alike then changes a population in one call.
    """

    def __init__(self, seed: int) -> None:
        self.rng = np.random.Generator(np.random.SFC64(seed))
        self.shape: tuple[int, ...] = ()  # of the next `random()`

    def random(self) -> Floats:
        return self.rng.random(self.shape)

    def gauss(self, mu: float, sigma: Floats) -> Floats:
        return mu + sigma * self.rng.standard_normal(sigma.shape)


class Rank(float):
    """How many individuals are no better than this one, as a fitness of DEAP's.

    Roulette needs a positive, finite fitness that is higher for the better, which a loss is not.
    """

    @property
    def values(self) -> tuple[float]:
        return (self,)


@dataclass(slots=True)
class Entrant:
    """An individual as DEAP's selections see it."""

    place: int
    fitness: Any
    size: int  # its switches that are on

    def __len__(self) -> int:
        return self.size


class Point(np.ndarray):
    """An array with the attribute that DEAP sorts by. Higher is better."""

    fitness: float


def cma_draws(cma: Any, normal: Floats) -> Floats:
    """What `generate` makes of these normal draws. It would take them from NumPy's global state."""
    points: Floats = cma.centroid + cma.sigma * normal @ cma.BD.T
    return points


def cma_lengths(cma: Any, steps: Floats) -> Floats:
    """The Mahalanobis length of each step, under the distribution of a `deap.cma.Strategy`."""
    lengths: Floats = np.linalg.norm(steps @ cma.B / cma.diagD, axis=1) / cma.sigma
    return lengths


def cma_axes(cma: Any) -> tuple[float, float]:
    """The longest axis of the distribution, and the condition number of its covariance."""
    return cma.sigma * cma.diagD[-1], cma.cond


def cma_update(cma: Any, coordinates: Floats, losses: Floats) -> None:
    """Learn from any number of points."""
    if cma.lambda_ != len(losses):
        cma.lambda_ = len(losses)
        cma.computeParams(cma.params)
    points = [each.view(Point) for each in coordinates]
    for point, loss in zip(points, losses.tolist(), strict=True):
        point.fitness = -loss
    cma.update(points)


def nsga2_places(objectives: Floats, count: int) -> list[int]:
    """Which individuals NSGA-II keeps, given their objectives, all to be minimised."""
    from deap import base, tools  # slow to import, and most runs do without it

    class Fitness(base.Fitness):  # type: ignore[misc]
        weights = (-1.0,) * objectives.shape[1]

    entrants = [Entrant(place, Fitness(own), 0) for place, own in enumerate(objectives.tolist())]
    return [entrant.place for entrant in tools.selNSGA2(entrants, count)]
