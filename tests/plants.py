"""Simulated plants whose true law is known, and quick settings for fitting them."""

from functools import cache

import numpy as np
from scipy import signal

from neuroevo import Dataset, Dynamics, Record


def quick(effort=0.1, seed=0, **own):
    """An estimator's arguments for a short run of `auto`."""
    return {"settings": {"auto": {"effort": effort, **own}}, "random_state": seed}


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def resonant(u):
    return signal.lfilter([0, 0.5, 0.2], [1, -1.2, 0.5], u)


def saturating(u):
    return signal.lfilter([0, 0.6], [1, -0.7], np.tanh(2 * u))


def series(u, y, **dynamics):
    """A dataset of one record, with open lags."""
    u, y = u.reshape(len(y), -1), y.reshape(len(y), -1)
    names = [tuple(f"{c}{i}" for i in range(side.shape[1])) for c, side in (("u", u), ("y", y))]
    lags = {"input_lags": (None,) * u.shape[1], "output_lags": (None,) * y.shape[1]}
    return Dataset((Record(u, y),), (), *names, Dynamics(**lags | dynamics))


@cache
def noisy_series(rows=300):
    u = noise(rows)
    return series(u, saturating(u) + 0.02 * noise(rows, 1), max_lag=5)
