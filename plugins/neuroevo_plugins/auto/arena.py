"""One choice of regressors, with the rows on which its networks are trained and validated."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from neuroevo import (
    Design,
    Floats,
    Ints,
    Regressor,
    Steps,
    TrainingData,
    assign_folds,
    free_run_steps,
    related_rows,
)

FOLDS = 8
# Each horizon on the way to a long free run is this many times the one before.
HORIZON_GROWTH = 8
# Whitening stops at directions this much smaller than the signal. An input may well be rougher
# in use than in training; fed-back outputs stay as smooth as the model makes them.
INPUT_RIDGE, OUTPUT_RIDGE = 0.05, 1e-6


@dataclass(frozen=True, eq=False)
class Rows:
    """Training rows that all arenas share, so that their errors compare."""

    rows: Ints
    folds: Ints  # of each row
    horizon: int  # of the free run; 1 is the one-step error

    @classmethod
    def choose(
        cls, data: TrainingData, rows: Ints, most: int, horizon: int, rng: np.random.Generator
    ) -> Rows:
        """At most `most` of the rows. A series keeps whole blocks, which are also its folds."""
        if data.dynamics is None:
            rows = np.sort(rng.permutation(rows)[:most])
            groups = None if data.groups is None else data.groups[rows]
            labels = related_rows(data.signals[rows, : data.n_inputs], groups)
            return cls(rows, assign_folds(labels, FOLDS, rng), 1)
        if len(rows) > most:
            starts = np.linspace(0, len(rows) - most // FOLDS, FOLDS).astype(np.int64)
            rows = rows[(starts[:, None] + np.arange(most // FOLDS)).ravel()]
        return cls(rows, np.arange(len(rows)) * FOLDS // len(rows), horizon)


@dataclass(frozen=True, eq=False)
class Arena:
    """Networks here see whitened lags: those of a finely sampled signal are nearly equal, and
    what matters, such as a velocity, is in their small differences.
    """

    data: TrainingData
    regressors: tuple[Regressor, ...]
    rows: Rows
    basis: Floats | None
    _fold_designs: dict[int, list[tuple[Design, Ints]]] = field(init=False, default_factory=dict)

    @classmethod
    def whitened(cls, data: TrainingData, regressors: tuple[Regressor, ...], rows: Rows) -> Arena:
        """An arena whose features of inputs, and those of outputs, are uncorrelated."""
        plain = cls(data, regressors, rows, None)
        if data.dynamics is None:
            return plain
        n_measured = sum(regressor.signal < data.n_inputs for regressor in regressors)
        measured, fed_back = np.split(plain.features, [n_measured], axis=1)
        basis = block_diag(_whitener(measured, INPUT_RIDGE), _whitener(fed_back, OUTPUT_RIDGE))
        return replace(plain, basis=basis)

    @cached_property
    def features(self) -> Floats:
        """What a network sees one step ahead, rows x regressors."""
        return self.data.features(Design(self.regressors, self.rows.rows, self.basis), self.rows.rows)

    @cached_property
    def linear_fit(self) -> tuple[Floats, Floats]:
        """One-step least squares: the coefficients, intercept last, and each output's RMSE."""
        x = np.column_stack([self.features, np.ones(len(self.features))])
        targets = self.data.targets[self.rows.rows]
        coefficients = np.linalg.lstsq(x, targets, rcond=1e-10)[0]
        return coefficients, np.sqrt(np.mean((x @ coefficients - targets) ** 2, axis=0))

    @cached_property
    def ladder(self) -> list[Design]:
        """Ever longer horizons, from one step ahead to the error that counts."""
        horizons = [1]
        while horizons[-1] < self.rows.horizon:
            longer = horizons[-1] * HORIZON_GROWTH
            horizons.append(longer if 2 * longer < self.rows.horizon else self.rows.horizon)
        one_step = Design(self.regressors, self.rows.rows, self.basis)
        return [one_step, *(one_step.on(free_run_steps(self.rows.rows, h)) for h in horizons[1:])]

    @property
    def design(self) -> Design:
        """The error that counts."""
        return self.ladder[-1]

    def fold_designs(self, rung: int) -> list[tuple[Design, Ints]]:
        """A rung's error on each fold alone, with the fold's positions among the rows."""
        if designs := self._fold_designs.setdefault(rung, []):
            return designs
        for fold in np.unique(self.rows.folds):
            inside = self.rows.folds == fold
            positions, steps = np.flatnonzero(inside), self.ladder[rung].rows
            if isinstance(steps, Steps):
                # The run reaches the fold as it does in training, from the restart before it.
                start = np.flatnonzero(steps.restarts[: positions[0] + 1])[-1]
                span = slice(start, positions[-1] + 1)
                rows: Ints | Steps = Steps(steps.rows[span], steps.restarts[span], inside[span])
            else:
                rows = steps[positions]
            designs.append((self.design.on(rows), positions))
        return designs


def _whitener(columns: Floats, ridge: float) -> Floats:
    """A lower triangle, so that each feature holds only what its lag adds to the earlier ones."""
    identity = np.eye(columns.shape[1])
    centred = (columns - columns.mean(axis=0)) / np.sqrt(len(columns))
    upper = np.linalg.qr(np.vstack([centred, ridge * identity]), mode="r")
    whitener: Floats = solve_triangular(upper.T, identity, lower=True) if upper.size else identity
    return whitener
