"""Simulated plants that each pose one difficulty. Training and test have inputs of their own."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import signal

from neuroevo import Dataset, Dynamics, Floats, Record

WARMUP = 20
TEST_ROWS = 1000

Plant = Callable[[int, np.random.Generator], tuple[Floats, Floats]]


def _held_levels(n_rows: int, hold: int, rng: np.random.Generator) -> Floats:
    """Random levels in [-1, 1], each held for up to `hold` rows."""
    return np.repeat(rng.uniform(-1, 1, n_rows), rng.integers(1, hold + 1, n_rows))[:n_rows]


def polynomial(n_rows: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Products of lags, one of which has no linear effect."""
    u, y = rng.uniform(-1, 1, n_rows), np.zeros(n_rows)
    for k in range(3, n_rows):
        y[k] = 0.5 * y[k - 1] - 0.2 * y[k - 2] * u[k - 1] + 0.8 * u[k - 1] + 0.6 * u[k - 3] ** 2
    return u, y


def saturating(n_rows: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """An actuator that clips, ahead of a lightly damped plant."""
    u = 2 * _held_levels(n_rows, 8, rng)
    return u, signal.lfilter([0, 0.1, 0.08], [1, -1.7, 0.9], np.clip(u, -1, 0.6))


def stiff(n_rows: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A fast and a slow mode, with time constants of 1 and 100 rows."""
    u = _held_levels(n_rows, 60, rng)
    slow = signal.lfilter([0, 0.02], [1, -0.99], u + 0.5 * u**2)
    return u, slow + signal.lfilter([0, 0.3], [1, -0.37], u)


def delayed(n_rows: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Linear, with a dead time of nine rows."""
    u = _held_levels(n_rows, 4, rng)
    return u, signal.lfilter([0] * 9 + [0.3, 0.1], [1, -0.8], u)


def tanks(n_rows: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Two tanks in series that drain by Torricelli's law. The lower one overflows."""
    u = 0.6 + 0.5 * signal.lfilter([0.2], [1, -0.8], _held_levels(n_rows, 70, rng))
    upper, y = 0.4, np.full(n_rows, 0.4)
    for k in range(1, n_rows):
        y[k] = np.clip(y[k - 1] + 0.06 * (np.sqrt(upper) - np.sqrt(y[k - 1])), 0, 0.7)
        upper = max(0.0, upper + 0.06 * (u[k - 1] - np.sqrt(upper)))
    return u, y


def smooth(n_rows: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A finely sampled reactor under a slow input: a long record that says little."""
    slow = signal.lfilter(*signal.butter(4, 0.025), rng.standard_normal(n_rows + 200))[200:]
    u, first, y = np.clip(1 + 0.35 * slow / slow.std(), 0.1, 2), 0.7, np.full(n_rows, 0.5)
    for k in range(1, n_rows):
        y[k] = y[k - 1] + 0.05 * (first * first - 0.6 * u[k - 1] * y[k - 1] - 0.3 * y[k - 1])
        first += 0.03 * (u[k - 1] - first - 0.6 * first * first)
    return u, y


def _dataset(plant: Plant, n_rows: int, noise: float, seed: int = 0) -> Dataset:
    """`noise` is on the measured output, as a share of its spread."""
    rng, records = np.random.default_rng([seed, n_rows]), []
    for length in (n_rows, TEST_ROWS):
        u, y = plant(length, rng)
        y = y + noise * y.std() * rng.standard_normal(length)
        records.append(Record(u[:, None], y[:, None]))
    dynamics = Dynamics((None,), (None,), warmup=WARMUP)
    return Dataset((records[0],), (records[1],), ("u",), ("y",), dynamics)


PLANTS: dict[str, Callable[..., Dataset]] = {
    "polynomial": partial(_dataset, polynomial, 1000, 0.02),
    "saturating": partial(_dataset, saturating, 1000, 0.02),
    "stiff": partial(_dataset, stiff, 2000, 0.01),
    "noisy": partial(_dataset, saturating, 1000, 0.3),
    "short": partial(_dataset, polynomial, 120, 0.05),
    "delayed": partial(_dataset, delayed, 500, 0.05),
    "tanks": partial(_dataset, tanks, 1000, 0.01),
    "smooth": partial(_dataset, smooth, 1000, 0.02),
}
