import numpy as np
import pytest
from scipy import stats

from neuroevo import Box
from neuroevo.search.bounds import BOUND_HANDLING, clip, reflect, resample

BOX = Box(np.array([0.0, -3.0, 2.0]), np.array([1.0, 7.0, 2.0]), binding=True)


@pytest.mark.parametrize("name", BOUND_HANDLING)
def test_strays_come_back_and_the_rest_stays(name):
    rng = np.random.default_rng(0)
    weights = np.vstack([rng.normal(0, 5, (200, 3)), np.outer([np.nan, np.inf, -np.inf], [1] * 3)])
    repaired = BOUND_HANDLING[name](weights, BOX, rng)
    assert ((repaired >= BOX.lower) & (repaired <= BOX.upper)).all()
    inside = (weights >= BOX.lower) & (weights <= BOX.upper)
    np.testing.assert_array_equal(repaired[inside], weights[inside])


def test_clip_and_reflect():
    weights = np.array([[1.25, -4.0, 9.0], [-2.25, 28.0, 2.0]])
    assert clip(weights, BOX, None).tolist() == [[1, -3, 2], [0, 7, 2]]
    assert reflect(weights, BOX, None).tolist() == [[0.75, -2, 2], [0.25, 6, 2]]


def test_resample_is_uniform():
    drawn = resample(np.full((2000, 3), 99.0), BOX, np.random.default_rng(0))
    assert stats.kstest(drawn[:, 1], stats.uniform(-3, 10).cdf).pvalue > 0.01
