"""The vectorised elementary functions against NumPy's, over their whole range."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neuroevo.network.kernels import functions
from neuroevo.network.kernels.vectors import WIDE, lanes, load, store, zeros

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@numba.njit
def apply_all(x, results, n_lanes):
    for i in range(0, len(x), n_lanes):
        vector = load(zeros(x, WIDE), x, (i,))
        sine, cosine = functions.sin_cos(vector)
        store(results, (0, i), functions.exp(vector))
        store(results, (1, i), functions.prescaled_tanh(vector * functions.TANH_PRESCALE))
        store(results, (2, i), sine)
        store(results, (3, i), cosine)
        store(results, (4, i), functions.log(vector))


def ours(name, x):
    padded = np.concatenate([x, np.ones(-len(x) % lanes(x.dtype), x.dtype)])
    results = np.empty((5, len(padded)), x.dtype)
    apply_all(padded, results, lanes(x.dtype))
    return results[["exp", "tanh", "sin", "cos", "log"].index(name), : len(x)]


def every_size(dtype):
    """From the smallest normal number to the largest, and densely where networks work."""
    limits = np.finfo(dtype)
    sizes = np.exp(
        np.linspace(np.log(float(limits.tiny)) + 0.01, np.log(limits.max) - 0.01, 40_000)
    )
    middle = [np.linspace(1e-3, end, 20_000) for end in (2, 25, 750, 2e6)]
    positive = np.concatenate([sizes, *middle, [limits.max]]).astype(dtype)
    return np.concatenate([positive, -positive])


def check(name, x, relative=0, absolute=0):
    """The tolerances are in units of the type's resolution."""
    eps = np.finfo(x.dtype).eps
    expected = getattr(np, name)(x.astype(np.float64))
    assert_allclose(ours(name, x), expected, rtol=relative * eps, atol=absolute * eps)


def test_exp(dtype):
    x, limits = every_size(dtype), np.finfo(dtype)
    lowest, highest = np.log(limits.tiny) + 1, np.log(limits.max)
    check("exp", x[(x > lowest) & (x < highest)], relative=3)
    assert np.isposinf(ours("exp", x[x > highest])).all()
    assert_allclose(ours("exp", x[x <= lowest]), 0, atol=3 * limits.tiny)


def test_tanh(dtype):
    check("tanh", every_size(dtype), relative=4)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_sin_and_cos(dtype, name):
    check(name, every_size(dtype), absolute=3)


def test_log(dtype):
    x = every_size(dtype)
    check("log", x[x > 0], relative=3)


def test_special_values(dtype):
    x = np.array([0, np.inf, -np.inf, np.nan], dtype)
    assert_array_equal(ours("exp", x), [1, np.inf, 0, np.nan])
    assert_allclose(ours("tanh", x), [0, 1, -1, np.nan], rtol=np.finfo(dtype).eps)
    assert_array_equal(ours("sin", x), [0, np.nan, np.nan, np.nan])
    assert_array_equal(ours("cos", x), [1, np.nan, np.nan, np.nan])
    assert np.isnan(ours("log", x[[1, 3]])).all()
