"""One network with only what it has switched on, which is all that it costs."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.network.evaluator import Evaluator
from neuroevo.network.free_run_evaluator import Steps
from neuroevo.network.layout import Layout
from neuroevo.network.model import Model
from neuroevo.search.objective import (
    GRADIENT_EVALUATIONS,
    Counter,
    NormalEquations,
    jacobian_evaluations,
)
from neuroevo.tasks.design import Design
from neuroevo.tasks.validated.folds import Folds


class Phenotype:
    """A network on the folds' rows. Errors are means of squares, and all work is counted."""

    def __init__(
        self,
        design: Design,
        layout: Layout,
        weights: Floats,
        mask: Bools,
        trainable: Bools,
        folds: Folds,
        counter: Counter,
    ) -> None:
        self.design, self.layout, self.folds, self.counter = design, layout, folds, counter
        self.weights, self.mask = weights[None], mask[None]  # as a population of one
        self.live = layout.live(self.mask)
        self.moving = self.live & trainable
        self.free = self.moving[0].nonzero()[0]
        self._evaluators: dict[tuple[int, bool], Evaluator[Any]] = {}

    @cached_property
    def size(self) -> int:
        """The parameters of its model, in which each lag is a connection."""
        size = int(np.count_nonzero(self.live))
        if self.design.basis is None:
            return size
        connections = self.layout.switches(self.mask[0]).connections
        return size + int((connections @ (self.design.basis != 0)).sum() - connections.sum())

    def model(self) -> Model:
        return self.design.model(self.layout, self.weights[0], self.mask[0])

    def evaluator(self, horizon: int, whole: bool = False) -> Evaluator[Any]:
        """For runs of at most so many rows. A horizon of 1 is the error one step ahead."""
        if (horizon, whole) not in self._evaluators:
            course = self.folds.course(self.design, horizon, whole)
            self._evaluators[horizon, whole] = self.design.evaluator(self.layout, course)
        return self._evaluators[horizon, whole]

    def mse(self, horizon: int, weights: Floats | None = None) -> Floats:
        """Of its own weights, or of each of several others."""
        weights = self.weights if weights is None else weights
        evaluator = self.counted(horizon, len(weights))
        masks = self.mask if len(weights) == 1 else self.mask.repeat(len(weights), axis=0)
        return evaluator.squared_errors(self.layout, weights, masks) * self._scale(evaluator)

    def gradients(self, horizon: int, weights: Floats) -> tuple[Floats, Floats]:
        """Those errors, and their gradients over the free weights."""
        evaluator = self.counted(horizon, GRADIENT_EVALUATIONS * len(weights))
        totals, gradients = evaluator.gradients(
            self.layout, weights, self.mask.repeat(len(weights), axis=0)
        )
        return totals * self._scale(evaluator), gradients[:, self.free] * self._scale(evaluator)

    def errors(self, horizon: int) -> tuple[Floats, Bools]:
        """The weighted errors of all rows that are scored, and which of those are held out."""
        evaluator = self.counted(horizon, 1, whole=True)
        course = self.folds.course(self.design, horizon, True)
        rows = course.rows if isinstance(course, Steps) else course
        errors = evaluator.errors(self.layout, self.weights, self.mask)
        return errors[evaluator.scored], self.folds.is_held[rows[evaluator.scored]]

    def equations(self, horizon: int, weights: Floats | None = None) -> NormalEquations:
        """Over the free weights."""
        weights = self.weights if weights is None else weights
        evaluator = self._for_jacobian(horizon)
        (gram,) = evaluator.grams(
            self.layout, weights, self.mask, self.moving, self._scale(evaluator)
        )
        return NormalEquations(gram.item(-1), self.free, gram[:-1, :-1], gram[-1, :-1])

    def counted(
        self, horizon: int, passes: int, whole: bool = False, evaluations: int = 1
    ) -> Evaluator[Any]:
        """The evaluator, after so many passes through it, of so many evaluations, are counted."""
        evaluator = self.evaluator(horizon, whole)
        self.counter.add(passes * evaluations, passes * self._pass_work(evaluator))
        return evaluator

    def _scale(self, evaluator: Evaluator[Any]) -> float:
        return 1 / (evaluator.n_scored * self.layout.n_measured) if evaluator.n_scored else math.inf

    def _pass_work(self, evaluator: Evaluator[Any]) -> float:
        per_row = 0.1 * self.layout.n_weights + 1.5 * self.layout.n_units
        return 40_000 + evaluator.n_rows * (per_row + 2e9 * evaluator.step_seconds)

    def _for_jacobian(self, horizon: int) -> Evaluator[Any]:
        evaluator, layout, size = self.evaluator(horizon), self.layout, len(self.free)
        per_row = layout.n_measured * size * size * 0.01 + layout.n_outputs * size * 0.2
        if evaluator.step_seconds:
            per_row += layout.n_outputs * (size + 16) * (0.3 + 0.03 * layout.n_inputs)
        work = self._pass_work(evaluator) + evaluator.n_rows * per_row + solving_work(size)
        self.counter.add(jacobian_evaluations(size), work)
        return evaluator


def solving_work(size: int) -> float:
    """About the nanoseconds of solving normal equations, with the calls around that."""
    return 50_000 + size * size * (3 + 0.01 * size)
