"""What a search minimises."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.search.population import Population
from neuroevo.search.strategy import Outcome

if TYPE_CHECKING:
    from neuroevo.search.budget import Meter

# A local search: an objective and where to start on it, to where it ended, scored.
Improver = Callable[["Objective", Population], Population]

# A gradient is a pass forwards and a pass back.
GRADIENT_EVALUATIONS = 2


def jacobian_evaluations(n_live: int) -> int:
    """What one Jacobian counts for: a gradient, and a pass for every eight live weights."""
    return GRADIENT_EVALUATIONS + n_live // 8


@dataclass
class Counter:
    """The evaluations of a run, shared by all its objectives."""

    evaluations: int = 0
    # About the nanoseconds that they take one core. No clock is read, so a seed fixes it.
    work: int = 0

    def add(self, evaluations: int, work: float) -> None:
        """Whole numbers, so that the order in which threads add does not matter."""
        nanoseconds = int(work)
        self.evaluations += evaluations
        self.work += nanoseconds


@dataclass(frozen=True)
class Box:
    """Where first individuals are drawn, and, if `binding`, where all must stay."""

    lower: Floats  # weights
    upper: Floats  # weights
    binding: bool


class NormalEquations(NamedTuple):
    """The loss near one individual: `loss + 2 slope @ step + step @ curvature @ step`."""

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
    # Whether a selection sees `judge`, and a local search works through `train`. Otherwise both
    # see the loss.
    validates = False
    judging_evaluations = 1  # the most that judging one individual takes

    @abstractmethod
    def loss(self, weights: Floats, mask: Bools) -> Floats:
        """The loss of each individual, at one evaluation each."""

    @abstractmethod
    def solution(self, weights: Floats, mask: Bools) -> Any:
        """What one individual means to the user: a model, or a point."""

    def loss_below(self, weights: Floats, mask: Bools, ceilings: Floats) -> Floats:
        """Like `loss`, but one that is above its ceiling may be given up, and get infinity."""
        return self.loss(weights, mask)

    def gradient(self, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        """The loss of each individual and its gradient (individuals x weights)."""
        raise NotImplementedError

    def normal_equations(self, weights: Floats, mask: Bools) -> list[NormalEquations]:
        """The Gauss-Newton model of the loss around each individual."""
        raise NotImplementedError

    def judge(self, individuals: Population, meter: Meter) -> Population:
        """These individuals with a fitness from held-out rows, as far as the budget goes."""
        raise NotImplementedError

    def train(self, individual: Population, improve: Improver, meter: Meter) -> Population:
        """One individual after `improve` has worked on the losses that it poses."""
        raise NotImplementedError

    def cost(self, mask: Bools) -> float:
        """About the seconds of an operator's work on an individual that threads could share."""
        return 0.0

    def widened(self) -> Objective | None:
        """The same objective on all the rows, if this one holds some out."""
        return None

    def adopt(self, solution: Any) -> Population | None:
        """The answer of an earlier run as a population of one, if this objective can take it."""
        return None

    def outcome(self, best: Population) -> Outcome:
        """What a search that ends with this individual hands back."""
        return Outcome(self.solution(best.weights[0], best.mask[0]))

    def live(self, mask: Bools) -> Bools:
        """Which weights affect the loss, for one mask or for several."""
        return np.ones((*mask.shape[:-1], len(self.box.lower)), dtype=np.bool_)

    def error(self, fitness: float, mask: Bools) -> float:
        """An individual's fitness in the user's terms, for curves and `budget.target`."""
        return fitness

    def sample(self, size: int, rng: np.random.Generator) -> Population:
        """Random individuals."""
        lower, upper = self.box.lower, self.box.upper
        weights = lower + (upper - lower) * rng.random((size, len(lower)))
        return Population.unscored(weights, np.ones((size, 0), dtype=np.bool_))
