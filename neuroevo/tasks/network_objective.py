"""A network's error on training rows, as something to minimise."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.limits import MAX_JACOBIAN_WEIGHTS, check_limit
from neuroevo.network.evaluator import Evaluator
from neuroevo.network.free_run_evaluator import FreeRunEvaluator, Steps, trajectory
from neuroevo.network.layout import Layout
from neuroevo.network.model import Model
from neuroevo.network.row_evaluator import row_outputs
from neuroevo.search.objective import (
    GRADIENT_EVALUATIONS,
    Box,
    NormalEquations,
    Objective,
    jacobian_evaluations,
)
from neuroevo.search.population import Population
from neuroevo.tasks.training_data import Design

if TYPE_CHECKING:
    from neuroevo.tasks.network_task import NetworkTask


class NetworkObjective(Objective):
    """The mean squared error of the standardised outputs, for one layout on one design."""

    offers = frozenset({"gradient", "jacobian", "mask"})

    def __init__(self, task: NetworkTask, layout: Layout, design: Design) -> None:
        self.task, self.layout, self.design = task, layout, design
        self.counter = task.counter
        bound = task.network.bound
        reach = np.full(layout.n_weights, bound if bound < np.inf else task.network.spread)
        self.box = Box(-reach, reach, binding=bound < np.inf)
        self._precision = task.settings.precision

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        evaluator = self._evaluator(self._precision)
        self.counter.evaluations += len(weights)
        totals = evaluator.squared_errors(self.layout, *self._checked(weights, mask))
        return totals / (evaluator.n_scored * self.layout.n_outputs)

    def loss_below(self, weights: Floats, mask: Bools, ceilings: Floats) -> Floats:
        if type(self) is not NetworkObjective:  # a subclass may have another loss
            return self.loss(weights, mask)
        evaluator = self._evaluator(self._precision)
        self.counter.evaluations += len(weights)
        count = evaluator.n_scored * self.layout.n_outputs
        # The margin keeps rounding from turning a tie into a defeat.
        limits = ceilings.reshape(len(weights)), count * (1 + 1e-12)
        totals = evaluator.squared_errors_below(self.layout, *self._checked(weights, mask), *limits)
        return totals / count

    def gradient(self, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        evaluator = self._evaluator(self._precision)
        self.counter.evaluations += GRADIENT_EVALUATIONS * len(weights)
        totals, gradients = evaluator.gradients(self.layout, *self._checked(weights, mask))
        count = evaluator.n_scored * self.layout.n_outputs
        return totals / count, gradients / count

    def normal_equations(
        self, weights: Floats, mask: Bools, among: Bools | None = None
    ) -> list[NormalEquations]:
        """`among` narrows the weights that the equations cover."""
        evaluator = self._evaluator("float64")
        live = self.live(mask) if among is None else self.live(mask) & among
        sizes = [int(np.count_nonzero(row)) for row in live]
        remedy = "Use fewer nodes, inputs or lags, or local_search=backprop."
        check_limit("weights for a Jacobian", max(sizes), MAX_JACOBIAN_WEIGHTS, remedy)
        self.counter.evaluations += sum(map(jacobian_evaluations, sizes))
        scale = 1 / (evaluator.n_scored * self.layout.n_outputs)
        grams = evaluator.grams(self.layout, *self._checked(weights, mask), live, scale)
        return [
            NormalEquations(gram.item(-1), row.nonzero()[0], gram[:-1, :-1], gram[-1, :-1])
            for gram, row in zip(grams, live, strict=True)
        ]

    def errors(self, weights: Floats, mask: Bools) -> Floats:
        """One candidate's standardised errors, scored rows x outputs, at one evaluation."""
        data, design, layout = self.task.data, self.design, self.layout
        self._checked(weights[None], mask[None])
        self.counter.evaluations += 1
        if isinstance(design.rows, Steps):
            evaluator = self._evaluator("float64")
            assert isinstance(evaluator, FreeRunEvaluator)
            steps = evaluator.steps
            outputs = trajectory(layout, weights, mask, evaluator.wiring, steps)
            errors: Floats = (outputs - evaluator.wiring.measured[steps.rows])[steps.scored > 0]
            return errors
        slopes = data.scaling.slopes_for(layout, design.regressors)
        outputs = row_outputs(layout, weights, mask, data.features(design, design.rows), slopes)
        return outputs - data.targets[design.rows]

    def live(self, mask: Bools) -> Bools:
        return self.layout.live(mask)

    def error(self, fitness: float, mask: Bools) -> float:
        return self.task.data.rmse(fitness)

    def sample(self, size: int, rng: np.random.Generator) -> Population:
        network, shape = self.task.network, (size, self.layout.n_switches)
        reach = min(network.spread, network.bound)
        weights = rng.uniform(-reach, reach, (size, self.layout.n_weights))
        sparse = network.density < 1
        mask = rng.random(shape) < network.density if sparse else np.ones(shape, dtype=np.bool_)
        return Population.unscored(weights, mask)

    def solution(self, weights: Floats, mask: Bools) -> Model:
        return self.task.data.model(self.design, self.layout, weights, mask)

    def _evaluator(self, precision: str) -> Evaluator[Any]:
        return self.task.data.evaluator(self.design, self.layout, precision)

    def _checked(self, weights: Floats, mask: Bools) -> tuple[Floats, Bools]:
        """Kernels check no index, so a wrong shape must not reach them."""
        expected = (len(weights), self.layout.n_weights), (len(weights), self.layout.n_switches)
        if (weights.shape, mask.shape) != expected:
            raise ValueError(
                f"weights and mask must have shapes {expected}, not {weights.shape, mask.shape}"
            )
        return np.ascontiguousarray(weights, np.float64), np.ascontiguousarray(mask, np.bool_)
