"""The training records as one standardised series, from which objectives take their rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.limits import MAX_CELLS, check_limit
from neuroevo.data.dataset import DEFAULT_LAGS, Dataset
from neuroevo.network.evaluator import Evaluator
from neuroevo.network.free_run_evaluator import FreeRunEvaluator, Steps, Wiring, wire
from neuroevo.network.layout import Layout
from neuroevo.network.model import Model
from neuroevo.network.row_evaluator import RowEvaluator
from neuroevo.network.terms import Regressor, Scaling, fixed_part, lagged, side_by_side


@dataclass(frozen=True, eq=False)
class Design:
    """What a network is fed, and where its errors are taken."""

    regressors: tuple[Regressor, ...]
    # The rows, whose errors are one step ahead, or the steps of a free run.
    rows: Ints | Steps
    # If given, the network sees `basis @ regressors`. It may not mix inputs with outputs, and
    # rules out product units.
    basis: Floats | None = None
    # The kernels' copies of the data, by precision and by whether product units read them.
    evaluators: dict[tuple[str, bool], Evaluator[Any]] = field(default_factory=dict, init=False)
    wirings: dict[tuple[str, bool, bytes], Wiring] = field(default_factory=dict, init=False)

    def on(self, rows: Ints | Steps) -> Design:
        """The same regressors on other rows. Free runs through the same rows share their data."""
        design = Design(self.regressors, rows, self.basis)
        object.__setattr__(design, "wirings", self.wirings)
        return design

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (self.regressors, self.rows, self.basis)  # checkpoints leave out the copies


class TrainingData:
    """Records follow one another with a gap between them, so that no lag spans two."""

    def __init__(self, dataset: Dataset) -> None:
        self.input_names, self.output_names = dataset.input_names, dataset.output_names
        self.dynamics, self.groups = dataset.dynamics, dataset.groups
        self.categories = dataset.categories
        self.n_inputs, self.n_outputs = len(self.input_names), len(self.output_names)
        require(self.n_outputs, "There is no output to model. Name at least one.")
        self.max_lag, self.warmup = dataset.max_lag, dataset.warmup
        longest = max(self.max_lag, self.dynamics.longest_fixed_lag) if self.dynamics else 0
        values = side_by_side([(r.inputs, r.outputs) for r in dataset.train], gap=longest)
        require(not np.isinf(values).any(), "The training data holds an infinite value. Remove it.")
        names = self.input_names + self.output_names
        for name, column in zip(names, values.T, strict=True):
            if np.isnan(column).all():
                raise NeuroevoError(
                    f"The training data has no value of {name!r}. Give some, or leave it out."
                )
        self.scaling = Scaling.learn(values)
        self.output_scales = self.scaling.scale[self.n_inputs :]
        self._pooled_scale = math.hypot(*self.output_scales)
        self.fixed_terms = self.dynamics.fixed_terms if self.dynamics else ()
        self.fixed = fixed_part(values, self.fixed_terms, self.n_outputs) / self.output_scales
        self.signals = self.scaling.standardise(values)  # rows x signals; NaN is a gap
        # What the network has to supply, rows x outputs.
        self.targets = self.signals[:, self.n_inputs :] - self.fixed

    def default_regressors(self) -> tuple[Regressor, ...]:
        """The inputs of a table, or the user's lags with the first few where they gave none."""
        if self.dynamics is None:
            return tuple(Regressor(signal, 0) for signal in range(self.n_inputs))
        first_few = range(1, min(DEFAULT_LAGS, self.max_lag) + 1)
        return tuple(
            Regressor(signal, lag)
            for signal, lags in enumerate(self.dynamics.input_lags + self.dynamics.output_lags)
            for lag in (first_few if lags is None else lags)
        )

    def completeness(self, regressors: tuple[Regressor, ...]) -> Bools:
        """Whether the targets and all these regressors are known, for each row."""
        cells = len(self.signals) * len(regressors)
        check_limit("rows x regressors", cells, MAX_CELLS, "Use fewer lags or rows.")
        known = ~np.isnan(self.signals.T)
        complete: Bools = np.asarray(~np.isnan(self.targets).any(axis=1))
        for signal, lag in regressors:
            complete[:lag] = False
            complete[lag:] &= known[signal, : max(0, len(complete) - lag)]
        return complete

    def complete_rows(self, regressors: tuple[Regressor, ...]) -> Ints:
        """The rows that are complete, of which there must be some."""
        rows = np.flatnonzero(self.completeness(regressors))
        longest = max((regressor.lag for regressor in regressors), default=0)
        require(
            len(rows) >= 2,
            f"Too few training rows: {len(rows)} "
            + (
                f"remain with lags up to {longest}. Shorten the lags or give"
                if longest
                else "sample. Give"
            )
            + " more data.",
        )
        return rows

    def features(self, design: Design, rows: Ints) -> Floats:
        """What the network sees at those rows, one step ahead."""
        x: Floats = lagged(self.signals, design.regressors, rows)
        return x if design.basis is None else x @ design.basis.T

    def linear_fit(
        self, design: Design, rows: Ints, rcond: float | None = None
    ) -> tuple[Floats, Floats]:
        """One-step least squares: the coefficients, intercept last, and each output's MSE."""
        x = np.column_stack([self.features(design, rows), np.ones(len(rows))])
        coefficients = np.linalg.lstsq(x, self.targets[rows], rcond)[0]
        return coefficients, np.mean((x @ coefficients - self.targets[rows]) ** 2, axis=0)

    def evaluator(self, design: Design, layout: Layout, precision: str) -> Evaluator[Any]:
        """The design's data, ready for the kernels. It is made once and kept with the design."""
        key = precision, layout.has_products
        if key not in design.evaluators:
            slopes = self.scaling.slopes_for(layout, design.regressors)
            if isinstance(design.rows, Steps):
                steps = design.rows
                read = self._rows_read(steps.rows, design.regressors)
                if (shared := (*key, np.packbits(read).tobytes())) not in design.wirings:
                    data = self.signals[read], self.fixed[read]
                    design.wirings[shared] = wire(
                        *data, design.regressors, slopes, precision, design.basis
                    )
                steps = steps._replace(rows=np.cumsum(read)[steps.rows] - 1)
                design.evaluators[key] = FreeRunEvaluator(design.wirings[shared], steps)
            else:
                x, y = self.features(design, design.rows), self.targets[design.rows]
                design.evaluators[key] = RowEvaluator(x, y, slopes, precision)
        return design.evaluators[key]

    def _rows_read(self, rows: Ints, regressors: tuple[Regressor, ...]) -> Bools:
        """These rows and those that their lags reach, so that no more of a record is copied."""
        longest = max((regressor.lag for regressor in regressors), default=0)
        size = len(self.signals) + 1
        opened = np.bincount(np.maximum(rows - longest, 0), minlength=size)
        read: Bools = np.cumsum(opened - np.bincount(rows + 1, minlength=size))[:-1] > 0
        return read

    def rmse(self, standardised_mse: float) -> float:
        """An error in the data's units: exact for one output, else for equal relative errors."""
        return math.sqrt(standardised_mse / self.n_outputs) * self._pooled_scale

    def model(self, design: Design, layout: Layout, weights: Floats, mask: Bools) -> Model:
        """A network of this design as a model that stands alone."""
        if design.basis is not None:
            weights, mask = weights.copy(), mask.copy()
            inputs, connections = layout.split(weights).inputs, layout.switches(mask).connections
            inputs[...] = np.where(connections, inputs, 0.0) @ design.basis
            connections[...] = connections @ (design.basis != 0)
        return Model(
            self.input_names,
            self.output_names,
            self.dynamics is not None,
            design.regressors,
            layout,
            weights,
            mask,
            self.scaling,
            layout.count_nodes(mask),
            self.fixed_terms,
            self.dynamics.sample_time if self.dynamics else None,
            categories=self.categories,
        ).pruned()


def free_run_steps(rows: Ints, horizon: int) -> Steps:
    """Run through the rows in pieces of at most `horizon`, restarting also after each gap."""
    position = np.arange(len(rows))
    after_gap = np.append(True, np.diff(rows) != 1)
    into_stretch = position - np.maximum.accumulate(np.where(after_gap, position, 0))
    return Steps(rows, into_stretch % horizon == 0, np.ones(len(rows)))


def linear_baseline(data: TrainingData, model: Model) -> Model:
    """The least-squares linear model on the default regressors and the model's own."""
    regressors = tuple(sorted({*data.default_regressors(), *model.regressors}))
    design = Design(regressors, rows := data.complete_rows(regressors))
    coefficients = data.linear_fit(design, rows)[0]
    layout = Layout(len(regressors), data.n_outputs, ("linear",) * data.n_outputs)
    weights = np.zeros(layout.n_weights)
    parts = layout.split(weights)
    parts.inputs[...], parts.bias[...] = coefficients[:-1].T, coefficients[-1]
    parts.gains[...] = np.eye(data.n_outputs)
    return data.model(design, layout, weights, np.ones(layout.n_switches, dtype=np.bool_))
