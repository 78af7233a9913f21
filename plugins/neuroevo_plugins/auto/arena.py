"""One choice of regressors, with the rows on which its networks are trained."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from neuroevo import Design, Floats, Ints, NetworkTask, Regressor, TrainingData, free_run_steps

# Each horizon on the way to a long free run is this many times the one before.
HORIZON_GROWTH = 8
# Whitening stops at directions this much smaller than the signal. An input may well be rougher
# in use than in training; fed-back outputs stay as smooth as the model makes them.
INPUT_RIDGE, OUTPUT_RIDGE = 0.05, 1e-6


@dataclass(frozen=True, eq=False)
class Arena:
    """Networks here see whitened lags: those of a finely sampled signal are nearly equal, and
    what matters, such as a velocity, is in their small differences.
    """

    data: TrainingData
    view: Design  # the regressors and their whitening, whose data all arenas of this view share
    rows: Ints
    horizon: int  # of the free run that is trained on; 1 is the one-step error
    brief: bool = False  # the horizon is short on purpose, and not to save work

    @classmethod
    def whitened(
        cls, task: NetworkTask, regressors: tuple[Regressor, ...], rows: Ints, horizon: int
    ) -> Arena:
        """An arena whose features of inputs, and those of outputs, are uncorrelated."""
        data, network = task.data, task.network
        plain = cls(data, Design(regressors, rows), rows, horizon)
        # Product units and a bound on the weights both refer to the lags themselves.
        if data.dynamics is None or "product" in network.activations or network.bound < np.inf:
            return plain
        n_measured = sum(regressor.signal < data.n_inputs for regressor in regressors)
        measured, fed_back = np.split(plain.features(rows), [n_measured], axis=1)
        blocks = _whitener(measured, INPUT_RIDGE), _whitener(fed_back, OUTPUT_RIDGE)
        return replace(plain, view=Design(regressors, rows, scipy.linalg.block_diag(*blocks)))

    @property
    def regressors(self) -> tuple[Regressor, ...]:
        return self.view.regressors

    def features(self, rows: Ints) -> Floats:
        """What a network sees one step ahead, rows x regressors."""
        return self.data.features(self.view, rows)

    def design(self, rows: Ints, horizon: int) -> Design:
        """The error on any rows."""
        return self.view.on(rows if horizon == 1 else free_run_steps(rows, horizon))

    @cached_property
    def linear_fit(self) -> tuple[Floats, Floats]:
        """`TrainingData.linear_fit` on the arena's rows."""
        return self.data.linear_fit(self.view, self.rows, rcond=1e-10)

    @cached_property
    def output_step(self) -> float:
        """About how much the nonlinear units have to add to an output in one step."""
        return max(1e-9, float(np.sqrt(self.linear_fit[1].mean())))

    @cached_property
    def ladder(self) -> list[Design]:
        """Ever longer horizons, from one step ahead to the arena's own."""
        horizons = [1]
        feeds_back = any(each.signal >= self.data.n_inputs for each in self.regressors)
        while feeds_back and horizons[-1] < self.horizon:
            longer = horizons[-1] * HORIZON_GROWTH
            horizons.append(longer if 2 * longer < self.horizon else self.horizon)
        return [self.design(self.rows, horizon) for horizon in horizons]


def _whitener(columns: Floats, ridge: float) -> Floats:
    """A lower triangle, so that each feature holds only what its lag adds to the earlier ones."""
    identity = np.eye(columns.shape[1])
    centred = (columns - columns.mean(axis=0)) / np.sqrt(len(columns))
    upper = np.linalg.qr(np.vstack([centred, ridge * identity]), mode="r")
    return np.tril(np.linalg.inv(upper).T)
