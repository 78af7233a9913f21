"""A network's error on training rows, as something to minimise."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.limits import MAX_JACOBIAN_WEIGHTS, MAX_WEIGHTS, check_limit
from neuroevo.network.evaluator import Evaluator
from neuroevo.network.free_run_evaluator import Steps
from neuroevo.network.layout import Layout
from neuroevo.network.model import Model
from neuroevo.network.row_evaluator import untiled
from neuroevo.search.objective import (
    GRADIENT_EVALUATIONS,
    Box,
    NormalEquations,
    jacobian_evaluations,
)
from neuroevo.search.population import Population
from neuroevo.tasks.adoption import adopted
from neuroevo.tasks.design import Design
from neuroevo.tasks.linear_fits import StateSpaceStarts, one_step_fit
from neuroevo.tasks.regressors import default_regressors, hidden_regressors
from neuroevo.tasks.stretches import Stretches, free_run_steps
from neuroevo.tasks.structure import NetworkObjective, Visit
from neuroevo.tasks.training_data import check_enough

if TYPE_CHECKING:
    from neuroevo.tasks.network_task import NetworkTask


DEFAULT_HORIZON = 200
# From one start alone, states could learn a periodic series by heart and ignore the measurements.
OBSERVER_STARTS = 40
# The share of first individuals with states that start from a linear fit, and not at random.
FITTED_SHARE = 0.6


class TrainingError(NetworkObjective):
    """The mean squared error of the standardised outputs, for networks of one size."""

    def __init__(self, task: NetworkTask, nodes: int | None = None) -> None:
        self.task, self.data, self.network = task, task.data, task.network
        data, network, settings = task.data, task.network, task.settings
        self.counter, self._precision = task.counter, settings.precision
        n_states, horizon = network.states or 0, settings.horizon or DEFAULT_HORIZON
        self.regressors = default_regressors(data, n_states > 0)
        self.rows: Ints | Steps
        if n_states:
            self._starts = StateSpaceStarts(data, self.regressors)
            stretches = Stretches.of(data, task.warmup(with_states=True))
            self.regressors += hidden_regressors(data, n_states)
            self.design = Design(data, self.regressors, warmup=stretches.warmup)
            check_enough(2 * (self.design.lead >= 0), stretches.warmup - self.design.lead)
            runs = (horizon, 0) if task.runs_free else (1, OBSERVER_STARTS)
            self.rows = stretches.steps(runs[0], self.design.lead, runs[1])
            self.n_linear = data.n_outputs + n_states
        else:
            self.design, self.rows = (
                Design(data, self.regressors),
                data.complete_rows(self.regressors),
            )
            if settings.error == "free_run":
                self.rows = free_run_steps(data, self.rows, horizon)
        node, nodes = network.activations, network.nodes if nodes is None else nodes
        check_limit("nodes", nodes, MAX_WEIGHTS, "Lower network.nodes.")
        self.layout = Layout(
            len(self.regressors),
            data.n_outputs + n_states,
            ("linear",) * self.n_linear + node * nodes,
            len(node),
            n_states,
            gain_switches=n_states > 0,
        )
        bound = network.bound
        reach = np.full(self.layout.n_weights, bound if bound < np.inf else network.spread)
        self.box = Box(-reach, reach, binding=bound < np.inf)
        self._evaluators: dict[str, Evaluator[Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_evaluators": {}}  # a checkpoint leaves out the kernels' copies

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        evaluator = self._evaluator(self._precision)
        self.counter.evaluations += len(weights)
        totals = evaluator.squared_errors(self.layout, *self._checked(weights, mask))
        return totals / (evaluator.n_scored * self.data.n_outputs)

    def loss_below(self, weights: Floats, mask: Bools, ceilings: Floats) -> Floats:
        if type(self) is not TrainingError:  # a subclass may have another loss
            return self.loss(weights, mask)
        evaluator = self._evaluator(self._precision)
        self.counter.evaluations += len(weights)
        count = evaluator.n_scored * self.data.n_outputs
        # The margin keeps rounding from turning a tie into a defeat.
        limits = ceilings.reshape(len(weights)), count * (1 + 1e-12)
        totals = evaluator.squared_errors_below(self.layout, *self._checked(weights, mask), *limits)
        return totals / count

    def gradient(self, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        evaluator = self._evaluator(self._precision)
        self.counter.evaluations += GRADIENT_EVALUATIONS * len(weights)
        totals, gradients = evaluator.gradients(self.layout, *self._checked(weights, mask))
        count = evaluator.n_scored * self.data.n_outputs
        return totals / count, gradients / count

    def normal_equations(
        self, weights: Floats, mask: Bools, among: Bools | None = None
    ) -> list[NormalEquations]:
        """`among` narrows the weights that the equations cover."""
        evaluator = self._evaluator("float64")
        live = self.live(mask) if among is None else self.live(mask) & among
        sizes = [int(np.count_nonzero(own)) for own in live]
        remedy = "Use fewer nodes, inputs or lags, or local_search=backprop."
        check_limit("weights for a Jacobian", max(sizes), MAX_JACOBIAN_WEIGHTS, remedy)
        self.counter.evaluations += sum(map(jacobian_evaluations, sizes))
        scale = 1 / (evaluator.n_scored * self.data.n_outputs)
        grams = evaluator.grams(self.layout, *self._checked(weights, mask), live, scale)
        return [
            NormalEquations(gram.item(-1), own.nonzero()[0], gram[:-1, :-1], gram[-1, :-1])
            for gram, own in zip(grams, live, strict=True)
        ]

    def equations(self, individual: Population, among: Bools | None = None) -> NormalEquations:
        return self.normal_equations(individual.weights, individual.mask, among)[0]

    def visit(self, individual: Population) -> Visit:
        evaluator, layout = self._evaluator("float64"), self.layout
        tiles = evaluator.tiles(layout, *self._checked(individual.weights, individual.mask))
        values = untiled(tiles[:, : layout.n_inputs], evaluator.n_rows)
        return Visit(np.arange(layout.n_inputs), values, np.arange(layout.n_outputs))

    def live(self, mask: Bools) -> Bools:
        return self.layout.live(mask)

    def error(self, fitness: float, mask: Bools) -> float:
        return self.data.rmse(fitness)

    def sample(self, size: int, rng: np.random.Generator) -> Population:
        network, shape = self.task.network, (size, self.layout.n_switches)
        reach = min(network.spread, network.bound)
        weights = rng.uniform(-reach, reach, (size, self.layout.n_weights))
        sparse = network.density < 1
        mask = rng.random(shape) < network.density if sparse else np.ones(shape, dtype=np.bool_)
        if self.layout.n_states:
            self._start_from_linear_models(weights, mask, rng)
        return Population.unscored(weights, mask)

    def adopt(self, solution: Model) -> Population:
        drawn, layout = self.sample(1, np.random.default_rng(0)), self.layout
        # Units that the model lacks keep random weights, so that they can learn, but have no gain.
        layout.split(drawn.weights).gains[...] = 0.0
        individual = adopted(solution, self, drawn.with_mask(np.zeros_like(drawn.mask)))
        is_dense = self.network.density == 1
        return individual.with_mask(individual.mask | drawn.mask) if is_dense else individual

    def _start_from_linear_models(
        self, weights: Floats, mask: Bools, rng: np.random.Generator
    ) -> None:
        """Random weights would make most runs diverge. The other units start with small gains."""
        layout, path = self.layout, self.n_linear
        own, (on, connections, feeds) = layout.split(weights), layout.switches(mask)
        own.gains[...] *= 0.1 / layout.n_units
        on[:, :path] = connections[:, :path] = True
        own.gains[:, :path] = feeds[:, :path] = np.eye(path)
        own.biases[:, :path] = 0.0
        fitted = self._starts.fitted(layout.n_states)
        for place in range(len(weights)):
            matrix = fitted.copy()
            if place and rng.random() > FITTED_SHARE:
                matrix = self._starts.random(layout.n_states, rng)
                matrix[:, : -1 - layout.n_states] *= 0.1
            own.inputs[place, :path], own.bias[place] = matrix[:, :-1], matrix[:, -1]

    def solution(self, weights: Floats, mask: Bools) -> Model:
        model, on = self.design.model(self.layout, weights, mask), self.layout.switches(mask).units
        nodes = np.flatnonzero(on[self.n_linear :]) // self.layout.node_size  # not the linear path
        return replace(model, n_nodes=len(set(nodes.tolist()))) if self.n_linear else model

    def _evaluator(self, precision: str) -> Evaluator[Any]:
        if precision not in self._evaluators:
            self._evaluators[precision] = self.design.evaluator(self.layout, self.rows, precision)
        return self._evaluators[precision]

    def _checked(self, weights: Floats, mask: Bools) -> tuple[Floats, Bools]:
        """Kernels check no index, so a wrong shape must not reach them."""
        expected = (len(weights), self.layout.n_weights), (len(weights), self.layout.n_switches)
        if (weights.shape, mask.shape) != expected:
            raise ValueError(
                f"weights and mask must have shapes {expected}, not {weights.shape, mask.shape}"
            )
        return np.ascontiguousarray(weights, np.float64), np.ascontiguousarray(mask, np.bool_)

    def linear_error(self) -> tuple[float, int]:
        """The one-step MSE that the best linear model leaves, and the values that it fits."""
        design = Design(self.data, default_regressors(self.data))
        rows = self.data.complete_rows(design.regressors)
        return float(one_step_fit(design, rows)[1].mean()), len(rows) * self.data.n_outputs
