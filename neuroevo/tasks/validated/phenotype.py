"""One network with only what it has switched on, which is all that it costs."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.network.evaluator import Evaluator, Lone
from neuroevo.network.free_run_evaluator import Steps
from neuroevo.network.kernels.gram import join_parts, product_shape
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

# On more rows than this, the threads share one network's work.
_ROWS_FOR_THREADS = 20_000


class _Errand(NamedTuple):
    """What the steps of training on one horizon have in common. Work is about in nanoseconds."""

    evaluator: Evaluator[Any]
    lone: Lone | None
    scale: float  # from a sum of squares to its mean
    pass_work: float
    jacobian_work: float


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
        self._errands: dict[int, _Errand] = {}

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

    def mse(self, horizon: int, weights: Floats | None = None) -> float:
        """On the fitted rows, of its own weights or of others, as a population of one."""
        weights, errand = self.weights if weights is None else weights, self._errand(horizon)
        self.counter.add(1, errand.pass_work)
        if errand.lone:
            return errand.lone.squared_error(weights) * errand.scale
        return (
            errand.evaluator.squared_errors(self.layout, weights, self.mask).item() * errand.scale
        )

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

    def follows(self, horizon: int) -> Bools:
        """For each of `errors`, whether it comes one step after the one before, in the same run."""
        course = self.folds.course(self.design, horizon, True)
        scored = self.evaluator(horizon, True).scored
        goes_on = ~course.restarts[1:] if isinstance(course, Steps) else np.diff(course) == 1
        return np.append(False, goes_on & scored[:-1])[scored]

    def equations(self, horizon: int, weights: Floats | None = None) -> NormalEquations:
        """Over the free weights."""
        weights, errand = self.weights if weights is None else weights, self._errand(horizon)
        size = len(self.free)
        self.counter.add(jacobian_evaluations(size), errand.jacobian_work)
        if errand.lone:
            sums = np.empty((1, *product_shape(size)))
            gram: Floats = np.empty((size + 1, size + 1))
            errand.lone.fill_gram(weights, sums[0])
            join_parts(sums, errand.scale, gram)
        else:
            (gram,) = errand.evaluator.grams(
                self.layout, weights, self.mask, self.moving, errand.scale
            )
        return NormalEquations(gram.item(-1), self.free, gram[:-1, :-1], gram[-1, :-1])

    def counted(
        self, horizon: int, passes: int, whole: bool = False, evaluations: int = 1
    ) -> Evaluator[Any]:
        """The evaluator, after so many passes through it, of so many evaluations, are counted."""
        evaluator = self.evaluator(horizon, whole)
        self.counter.add(passes * evaluations, passes * self.pass_work(evaluator))
        return evaluator

    def _scale(self, evaluator: Evaluator[Any]) -> float:
        return 1 / (evaluator.n_scored * self.layout.n_measured) if evaluator.n_scored else math.inf

    def pass_work(self, evaluator: Evaluator[Any]) -> float:
        """Of one pass through an evaluator's rows."""
        layout = self.layout
        per_row = 0.05 * layout.n_weights + 0.6 * layout.n_units
        if evaluator.step_seconds:
            per_row += 20 + 0.08 * layout.n_weights
        return 30_000 + evaluator.n_rows * per_row

    def _errand(self, horizon: int) -> _Errand:
        if horizon not in self._errands:
            evaluator, layout, size = self.evaluator(horizon), self.layout, len(self.free)
            per_row = layout.n_measured * size * size * 0.01 + layout.n_outputs * size * 0.15
            if evaluator.step_seconds:
                per_row += 15 + layout.n_outputs * (size + 16) * (0.15 + 0.015 * layout.n_inputs)
            work = 90_000 + evaluator.n_rows * per_row + size * size * (6 + 0.015 * size)
            is_small = evaluator.n_rows < _ROWS_FOR_THREADS
            lone = evaluator.lone(layout, self.mask, self.moving[0]) if is_small else None
            self._errands[horizon] = _Errand(
                evaluator, lone, self._scale(evaluator), self.pass_work(evaluator), work
            )
        return self._errands[horizon]
