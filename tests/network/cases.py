"""Random networks on random data, each with its evaluator and its errors by the reference."""

import numpy as np

from neuroevo.network.free_run_evaluator import FreeRunEvaluator, Steps, kernel_signals, wire
from neuroevo.network.layout import ACTIVATIONS, Layout
from neuroevo.network.row_evaluator import RowEvaluator
from neuroevo.network.terms import Regressor
from tests import reference


class Case:
    def __init__(self, rng, n_inputs, n_outputs, activations, size, density, states=0, gated=False):
        self.layout = Layout(n_inputs, n_outputs + states, tuple(activations), 1, states, gated)
        # Small enough for a free run to be stable, so that rounding errors do not grow.
        self.weights = rng.uniform(-1, 1, (size, self.layout.n_weights)) / np.sqrt(2 + n_inputs)
        self.layout.split(self.weights).gains[...] *= 2 / (2 + len(activations))
        self.mask = rng.random((size, self.layout.n_switches)) < density
        self.slopes = rng.uniform(0.1, 0.3, n_inputs if "product" in activations else 0)

    @property
    def population(self):
        return self.layout, self.weights, self.mask


class Table(Case):
    def __init__(
        self,
        activations=ACTIVATIONS,
        rows=77,
        inputs=3,
        outputs=1,
        size=2,
        density=1.0,
        seed=0,
        weighted=False,
        gated=False,
    ):
        rng = np.random.default_rng(seed)
        super().__init__(rng, inputs, outputs, activations, size, density, gated=gated)
        self.x, self.y = rng.uniform(-2, 2, (rows, inputs)), rng.normal(size=(rows, outputs))
        self.roots = rng.uniform(0, 2, rows) if weighted else np.ones(rows)

    def evaluator(self, dtype=np.float64):
        return RowEvaluator(self.x, self.y, self.slopes, dtype, self.roots)

    def outputs(self, weights, mask):
        return reference.predict(self.layout, weights, mask, self.x, self.slopes)

    def errors(self, weights, mask):
        return ((self.outputs(weights, mask) - self.y) * self.roots[:, None]).ravel()


class Series(Case):
    """`input_lags` and `output_lags` hold a list of lags for each signal."""

    def __init__(
        self,
        activations=ACTIVATIONS,
        rows=40,
        input_lags=((0, 2),),
        output_lags=((1, 3),),
        size=1,
        density=1.0,
        seed=0,
        restart_share=0.0,
        scored_share=1.0,
        mixed=False,
        fixed_terms=False,
        states=0,
        innovation_lags=(),
        observed_share=0.0,
        weighted=False,
        gated=False,
    ):
        rng = np.random.default_rng(seed)
        lags = (*input_lags, *output_lags)
        every = (*lags, *[innovation_lags] * len(output_lags), *[(1,)] * states)
        self.regressors = tuple(Regressor(i, lag) for i, each in enumerate(every) for lag in each)
        n_inputs, n_outputs = len(self.regressors), len(output_lags)
        super().__init__(rng, n_inputs, n_outputs, activations, size, density, states, gated)
        first = max((lag for _, lag in self.regressors), default=0)
        self.signals = rng.uniform(-1, 1, (first + rows, len(lags)))
        self.fixed = rng.uniform(-0.5, 0.5, (first + rows, n_outputs)) * fixed_terms
        restarts = rng.random(rows) < restart_share
        restarts[0] = True
        scored = (rng.random(rows) < scored_share) * (rng.uniform(0, 2, rows) if weighted else 1.0)
        observed = rng.random(rows if observed_share else 0) < observed_share
        self.steps = Steps(first + np.arange(rows), restarts, scored, observed)
        self.basis = None
        if mixed:
            fed_back = np.array([signal >= len(input_lags) for signal, _ in self.regressors])
            both = fed_back[:, None] & fed_back
            self.basis = np.where(both, rng.uniform(-0.6, 0.6, both.shape), np.eye(len(both)))

    def evaluator(self, dtype=np.float64):
        wiring = wire(
            kernel_signals(self.signals, self.fixed, dtype),
            self.regressors,
            self.slopes,
            self.basis,
            self.layout.n_states,
        )
        return FreeRunEvaluator(wiring, self.steps)

    def outputs(self, weights, mask):
        def network(x):
            return reference.predict(self.layout, weights, mask, x, self.slopes)

        rows, restarts, _, observed = self.steps
        return reference.free_run(
            network, self.signals, self.regressors, rows, restarts, self.fixed, self.basis, observed
        )

    def errors(self, weights, mask):
        measured = self.signals[self.steps.rows, -self.layout.n_measured :]
        errors = self.outputs(weights, mask)[:, : self.layout.n_measured] - measured
        return (errors * self.steps.scored[:, None])[self.steps.scored > 0].ravel()
