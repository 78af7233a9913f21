"""What a network is fed, and how that reaches the kernels and a finished model."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.network.evaluator import Evaluator
from neuroevo.network.free_run_evaluator import (
    FreeRunEvaluator,
    Steps,
    Wiring,
    kernel_signals,
    wire,
)
from neuroevo.network.layout import Layout
from neuroevo.network.model import Model
from neuroevo.network.row_evaluator import RowEvaluator
from neuroevo.network.terms import Regressor, lagged
from neuroevo.tasks.training_data import TrainingData

# The kernels' copies of each series, by precision. They stay out of checkpoints.
_COPIES: weakref.WeakKeyDictionary[TrainingData, dict[str, tuple[Floats, Floats, Floats]]]
_COPIES = weakref.WeakKeyDictionary()


@dataclass(eq=False)
class Design:
    """Regressors of the training data."""

    data: TrainingData
    regressors: tuple[Regressor, ...]
    # If given, the network sees `basis @ regressors`, in which only lags of outputs are mixed.
    basis: Floats | None = None
    warmup: int = 0  # the rows in which states and innovations settle
    _wirings: dict[tuple[str, int], Wiring] = field(init=False, default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_wirings": {}}

    @cached_property
    def is_observer(self) -> bool:
        """Whether it holds innovations or states."""
        n_signals = self.data.n_inputs + self.data.n_outputs
        return bool(self.regressors) and self.regressors[-1].signal >= n_signals

    @cached_property
    def feeds_back(self) -> bool:
        """Whether a free run differs from a prediction one step ahead."""
        return bool(self.regressors) and self.regressors[-1].signal >= self.data.n_inputs

    @cached_property
    def lead(self) -> int:
        """The steps of the warm-up through which a run follows the measured outputs."""
        n_signals = self.data.n_inputs + self.data.n_outputs
        lags = [lag for signal, lag in self.regressors if signal < n_signals]
        lags += [term.lag for term in self.data.fixed_terms]
        return self.is_observer * (self.warmup - max(lags, default=0))

    def features(self, rows: Ints) -> Floats:
        """What a network that is no observer sees at those rows, one step ahead."""
        x: Floats = lagged(self.data.signals, self.regressors, rows)
        return x if self.basis is None else x @ self.basis.T

    def evaluator(
        self, layout: Layout, rows: Ints | Steps, precision: str = "float64"
    ) -> Evaluator[Any]:
        """The error one step ahead on rows, or along the steps of a run.

        A row that is incomplete gets no weight.
        """
        data = self.data
        slopes = data.scaling.slopes_for(layout, self.regressors)
        if isinstance(rows, Steps):
            if (key := (precision, len(slopes))) not in self._wirings:
                signals = self.signals(precision)
                self._wirings[key] = wire(
                    signals, self.regressors, slopes, self.basis, layout.n_states
                )
            return FreeRunEvaluator(self._wirings[key], rows)
        x, y = self.features(rows), data.targets[rows]
        unusable = np.isnan(x.sum(axis=1) + y.sum(axis=1))
        x[unusable] = y[unusable] = 0.0
        return RowEvaluator(x, y, slopes, precision, np.where(unusable, 0.0, data.roots[rows]))

    def signals(self, precision: str = "float64") -> tuple[Floats, Floats, Floats]:
        """As a run reads them. An output that is missing is bridged, for a restart's sake."""
        copies = _COPIES.setdefault(self.data, {})
        if precision not in copies:
            signals = self.data.signals.copy()
            for column in signals.T[self.data.n_inputs :]:
                missing = np.isnan(column)
                known = np.flatnonzero(~missing)
                column[missing] = np.interp(np.flatnonzero(missing), known, column[known])
            copies[precision] = kernel_signals(signals, self.data.fixed, precision)
        return copies[precision]

    def model(self, layout: Layout, weights: Floats, mask: Bools) -> Model:
        """A network of this design as a model that stands alone."""
        data, n_nodes = self.data, layout.count_nodes(mask)
        if self.basis is not None:
            layout, weights, mask = _on_plain_lags(layout, weights, mask, self.basis)
        return Model(
            data.input_names,
            data.output_names,
            data.dynamics is not None,
            self.regressors,
            layout,
            weights,
            mask,
            data.scaling,
            n_nodes,
            data.fixed_terms,
            data.dynamics.sample_time if data.dynamics else None,
            self.warmup,
            data.categories,
        ).pruned()


def _on_plain_lags(
    layout: Layout, weights: Floats, mask: Bools, basis: Floats
) -> tuple[Layout, Floats, Bools]:
    old, switches = layout.split(weights), layout.switches(mask)
    plain = Layout(basis.shape[1], layout.n_outputs, layout.activations, 1, layout.n_states, True)
    units = [np.where(switches.connections, old.inputs, 0.0) @ basis, old.biases, old.gains]
    on = [switches.units, switches.connections @ (basis != 0), switches.gains]
    return plain, np.append(old.bias, np.hstack(units)), np.column_stack(on).ravel()
