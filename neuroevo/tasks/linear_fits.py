"""Linear models by least squares: on lags, and with states. Searches start from them."""

from __future__ import annotations

import numpy as np

from neuroevo.common.arrays import Floats, Ints
from neuroevo.network.layout import Layout
from neuroevo.network.model import Model
from neuroevo.network.terms import Regressor, lagged
from neuroevo.tasks.design import Design
from neuroevo.tasks.regressors import default_regressors
from neuroevo.tasks.training_data import TrainingData

# A subspace fit looks this far back and ahead at most, on no more rows than this.
_LONGEST_WINDOW, _MOST_ROWS = 20, 8_000
_LARGEST_POLE = 0.9995
# An observer's first gain trusts a measurement as one with this variance, and a state's next
# value as one with that.
_MEASUREMENT_NOISE, _STATE_NOISE = 0.1, 0.01


def least_squares(x: Floats, y: Floats, roots: Floats | None = None) -> tuple[Floats, Floats]:
    """The coefficients (columns of x and then the intercept, by columns of y), and the errors.

    Incomplete rows are left out. `roots` are those of the rows' weights.
    """
    both = np.column_stack([x, np.ones(len(x)), y])
    both = both if roots is None else both * roots[:, None]
    x, y = np.hsplit(both[~np.isnan(both).any(axis=1)], [x.shape[1] + 1])
    coefficients = np.linalg.lstsq(x, y)[0]
    return coefficients, x @ coefficients - y


def one_step_fit(design: Design, rows: Ints) -> tuple[Floats, Floats]:
    """`least_squares` of the targets on a design's features, with each output's MSE."""
    data = design.data
    coefficients, errors = least_squares(
        design.features(rows), data.targets[rows], data.roots[rows]
    )
    return coefficients, np.sum(errors**2, axis=0) / max(1, len(errors))


def linear_baseline(data: TrainingData, model: Model) -> Model:
    """The least-squares linear model on the default regressors and the model's own lags."""
    own = (each for each in model.regressors if each in model.reads)
    design = Design(data, tuple(sorted({*default_regressors(data), *own})))
    coefficients = one_step_fit(design, np.flatnonzero(data.measured))[0]
    layout = Layout(len(design.regressors), data.n_outputs, ("linear",) * data.n_outputs)
    weights = np.zeros(layout.n_weights)
    parts = layout.split(weights)
    parts.inputs[...], parts.bias[...] = coefficients[:-1].T, coefficients[-1]
    parts.gains[...] = np.eye(data.n_outputs)
    return design.model(layout, weights, np.ones(layout.n_switches, dtype=np.bool_))


class StateSpaceStarts:
    """Linear models with states that some regressors drive.

    Each is a matrix from [regressors, innovations, states, 1] to [outputs, next states].
    """

    def __init__(self, data: TrainingData, driving: tuple[Regressor, ...]) -> None:
        self.data, self.driving = data, driving
        self._subspace: tuple[Floats, ...] | None = None

    def fitted(self, n_states: int) -> Floats:
        """Its states are the summary of the past that best predicts the future."""
        self._subspace = self._subspace or self._find_subspace()
        states, following, driven, targets = self._subspace
        n_found = min(n_states, states.shape[1])
        x = np.hstack([driven, states[:, :n_found]])
        found = least_squares(x, np.hstack([targets, following[:, :n_found]]))[0].T
        # States that the data has no room for stay at zero.
        idle = n_states - n_found
        matrix = np.pad(np.insert(found, [-1] * idle, 0.0, axis=1), ((0, idle), (0, 0)))
        transition = matrix[self.data.n_outputs :, len(self.driving) : -1]
        transition *= min(1.0, _LARGEST_POLE / (np.abs(np.linalg.eigvals(transition)).max() + 1e-9))
        return self._with_observer(matrix)

    def random(self, n_states: int, rng: np.random.Generator) -> Floats:
        """Stable filters that no output reads yet, for a plant that a linear fit cannot see."""
        n_outputs, n_driving = self.data.n_outputs, len(self.driving)
        matrix = np.zeros((n_outputs + n_states, n_driving + n_states + 1))
        transition, state = matrix[n_outputs:, n_driving:-1], 0
        while state < n_states:
            size = 2 if state + 1 < n_states and rng.random() < 0.6 else 1
            angle = np.exp(rng.uniform(-3, 0.3)) * (size - 1)
            turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
            own = slice(state, state + size)
            transition[own, own] = turn[:size, :size] * (1 - np.exp(rng.uniform(-3.5, -0.5)))
            state += size
        matrix[n_outputs:, :n_driving] = rng.standard_normal((n_states, n_driving))
        return self._with_observer(matrix)

    def _with_observer(self, matrix: Floats) -> Floats:
        """Add the columns of the innovations, from a few steps of a Kalman filter."""
        n_outputs, n_driving = self.data.n_outputs, len(self.driving)
        on_states = matrix[:, n_driving:-1]
        readout, transition = np.vsplit(on_states, [n_outputs])
        covariance = identity = np.eye(len(transition))
        for _ in range(6):
            spread = readout @ covariance @ readout.T + _MEASUREMENT_NOISE * np.eye(n_outputs)
            gain = np.linalg.solve(spread, readout @ covariance).T
            covariance = transition @ (covariance - gain @ spread @ gain.T) @ transition.T
            covariance += _STATE_NOISE * identity
        # A state gets its correction one step late, wherever it is read.
        return np.hstack([matrix[:, :n_driving], on_states @ gain, matrix[:, n_driving:]])

    def _find_subspace(self) -> tuple[Floats, ...]:
        data = self.data
        driven = lagged(data.signals, self.driving)
        both = np.hstack([driven, data.targets])
        known = np.append(0, np.cumsum(~np.isnan(both).any(axis=1)))
        window = int(np.clip(known[-1] // (10 * both.shape[1]), 1, _LONGEST_WINDOW))
        while True:  # gaps and short records leave room only for a shorter one
            rows = window + np.flatnonzero(known[2 * window :] - known[: -2 * window] == 2 * window)
            if window == 1 or 2 * len(rows) >= known[-1]:
                break
            window = window * 2 // 3
        rows = rows[:: len(rows) // _MOST_ROWS + 1]

        def stacked(signals: Floats, first: int) -> Floats:
            return np.hstack([signals[rows + first + step] for step in range(window)])

        past = stacked(both, -window)
        x = np.hstack([past, stacked(driven, 0)])
        curvature = x.T @ x + 1e-7 * (1 + len(x)) * np.eye(x.shape[1])
        predictor = np.linalg.solve(curvature, x.T @ stacked(data.targets, 0))[: past.shape[1]]
        summary = predictor @ np.linalg.svd(past @ predictor, full_matrices=False)[2].T
        summary /= np.sqrt(np.sum((past @ summary) ** 2, axis=0) / max(1, len(x))) + 1e-12
        following = stacked(both, 1 - window) @ summary
        return past @ summary, following, driven[rows], data.targets[rows]
