"""What a search minimises."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.search.population import Population

# A gradient is a pass forwards and a pass back.
GRADIENT_EVALUATIONS = 2


def jacobian_evaluations(n_live: int) -> int:
    """What one Jacobian counts for: a gradient, and a pass for every eight live weights."""
    return GRADIENT_EVALUATIONS + n_live // 8


@dataclass
class Counter:
    """The evaluations of a run, shared by all its objectives."""

    evaluations: int = 0


@dataclass(frozen=True)
class Box:
    """Where first candidates are drawn, and, if `binding`, where all must stay."""

    lower: Floats  # weights
    upper: Floats  # weights
    binding: bool


class NormalEquations(NamedTuple):
    """The loss near one candidate: `loss + 2 slope @ step + step @ curvature @ step`."""

    loss: float
    live: Ints  # the weights that a step may change
    curvature: Floats  # live x live, J'J
    slope: Floats  # live, J'r


class Objective(ABC):
    """A loss over weights and switches. Each method adds its cost to `counter`."""

    counter: Counter
    box: Box
    # Any of "gradient", "jacobian" and "mask".
    offers: frozenset[str] = frozenset()

    @abstractmethod
    def loss(self, weights: Floats, mask: Bools) -> Floats:
        """The loss of each row, at one evaluation a row."""

    @abstractmethod
    def solution(self, weights: Floats, mask: Bools) -> Any:
        """What one candidate means to the user: a model, or a point."""

    def loss_below(self, weights: Floats, mask: Bools, ceilings: Floats) -> Floats:
        """Like `loss`, but a row that is above its ceiling may be given up, and get infinity."""
        return self.loss(weights, mask)

    def gradient(self, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        """The loss of each row and its gradient (individuals x weights)."""
        raise NotImplementedError

    def normal_equations(self, weights: Floats, mask: Bools) -> list[NormalEquations]:
        """The Gauss-Newton model of the loss around each row."""
        raise NotImplementedError

    def live(self, mask: Bools) -> Bools:
        """Which weights affect the loss, for one mask or for rows of them."""
        return np.ones((*mask.shape[:-1], len(self.box.lower)), dtype=np.bool_)

    def error(self, fitness: float, mask: Bools) -> float:
        """A candidate's fitness in the user's terms, for curves and `budget.target`."""
        return fitness

    def sample(self, size: int, rng: np.random.Generator) -> Population:
        """Random candidates."""
        lower, upper = self.box.lower, self.box.upper
        weights = lower + (upper - lower) * rng.random((size, len(lower)))
        return Population.unscored(weights, np.ones((size, 0), dtype=np.bool_))
