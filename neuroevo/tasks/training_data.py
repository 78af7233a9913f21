"""The training records as one standardised series, from which objectives take their rows."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.limits import MAX_CELLS, check_limit
from neuroevo.data.dataset import Dataset
from neuroevo.network.terms import Regressor, Scaling, fixed_part, side_by_side


class TrainingData:
    """Records follow one another with a gap between them, so that no lag spans two."""

    def __init__(self, dataset: Dataset) -> None:
        self.input_names, self.output_names = dataset.input_names, dataset.output_names
        self.dynamics, self.groups = dataset.dynamics, dataset.groups
        self.categories = dataset.categories
        self.n_inputs, self.n_outputs = len(self.input_names), len(self.output_names)
        require(self.n_outputs, "There is no output to model. Name at least one.")
        self.max_lag, self.warmup = dataset.max_lag, dataset.warmup
        self.dead_times = dataset.dead_times or (0,) * self.n_inputs
        self.feedback = dataset.feedback is not None
        gap = max(self.max_lag, self.warmup, 1) if self.dynamics else 0
        values = side_by_side([(r.inputs, r.outputs) for r in dataset.train], gap)
        self.roots = _weight_roots(dataset, gap)
        values[self.roots == 0, self.n_inputs :] = np.nan  # such a row is as good as unmeasured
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
        # The rows between records, which stop a run even of a model with no inputs.
        lengths = [length for record in dataset.train for length in (len(record), gap)]
        self.between: Bools = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)[: len(values)]

    @cached_property
    def measured(self) -> Bools:
        """For each row, whether all its targets are known."""
        return np.asarray(~np.isnan(self.targets).any(axis=1))

    def completeness(self, regressors: tuple[Regressor, ...]) -> Bools:
        """Whether the targets and all these regressors are known, for each row."""
        cells = len(self.signals) * len(regressors)
        check_limit("rows x regressors", cells, MAX_CELLS, "Use fewer lags or rows.")
        known, complete = ~np.isnan(self.signals.T), self.measured.copy()
        for signal, lag in regressors:
            complete[:lag] = False
            complete[lag:] &= known[signal, : max(0, len(complete) - lag)]
        return complete

    def complete_rows(self, regressors: tuple[Regressor, ...]) -> Ints:
        """The rows that are complete, of which there must be some."""
        rows = np.flatnonzero(self.completeness(regressors))
        check_enough(len(rows), max((regressor.lag for regressor in regressors), default=0))
        return rows

    def rmse(self, standardised_mse: float) -> float:
        """An error in the data's units: exact for one output, else for equal relative errors."""
        return math.sqrt(standardised_mse / self.n_outputs) * self._pooled_scale


def check_enough(n_rows: int, longest_lag: int) -> None:
    """Refuse to train on fewer than two rows."""
    cause = f"remain with lags up to {longest_lag}. Shorten the lags or give"
    require(
        n_rows >= 2,
        f"Too few training rows: {n_rows} {cause if longest_lag else 'sample. Give'} more data.",
    )


def _weight_roots(dataset: Dataset, gap: int) -> Floats:
    """What each row's error is multiplied by. The weights above zero have a mean of 1."""
    own = [np.ones(len(r)) if r.weights is None else r.weights for r in dataset.train]
    weights = np.concatenate([part for each in own for part in (np.zeros(gap), each)][1:])
    weights /= weights.max(initial=1e-300)
    roots: Floats = np.sqrt(weights * (np.count_nonzero(weights) / max(weights.sum(), 1e-300)))
    return roots
