"""The papers' problems against values worked out from their equations, and their Table III."""

import numpy as np
import pytest

from neuroevo.fit import fit
from neuroevo.tasks.benchmarks import LinLee, NarendraLi, SlopeStability, Wavelet, slope_table
from neuroevo.tasks.plan import plan_from_arguments


def test_lin_lee_from_rest():
    data = LinLee().load()
    np.testing.assert_allclose(data.test[0].outputs[:3, 0], [0, 2, 3.43605], atol=1e-5)
    assert len(data.train[0]) == 500 and 1.9 < np.abs(data.train[0].inputs).max() <= 2


def test_lin_lee_adds_its_input_outside_the_network():
    data = LinLee().load()
    model = fit(data, plan_from_arguments("lm", generations=1), 0).outcome.solution
    u, y = data.test[0].inputs, data.test[0].outputs
    np.testing.assert_allclose((model.predict(u + 1, y) - model.predict(u, y))[2:], 1)


def test_narendra_li_has_noise_in_training_only():
    data = NarendraLi().load()
    (train,), (test,) = data.train, data.test
    assert (len(train), len(test)) == (800, 400)
    np.testing.assert_allclose(test.outputs[:3, 0], [0, 0, 0.26607], atol=1e-5)
    noise = train.outputs[:400] - test.outputs
    assert np.abs(noise).max() <= 1 and noise.std() == pytest.approx(3**-0.5, rel=0.1)


def test_wavelet_is_equation_5():
    data = Wavelet().load()
    assert (len(data.train[0]), len(data.test[0])) == (150, 75)
    for record in (*data.train, *data.test):
        s = record.inputs @ [2, 2, -1]
        np.testing.assert_allclose(record.outputs[:, 0], 10 * np.sin(s) / (np.pi * s))


@pytest.mark.parametrize(
    ("column", "lowest", "highest", "mean", "deviation"),
    [
        ("phi", 0, 60, 28.29, 24.14),
        ("c", 0, 200, 53.01, 63.82),
        ("height", 5, 40, 12.35, 8.31),
        ("cot_beta", 1, 2.4, 1.161, 0.302),
        ("water", 0, 25, 2.281, 4.56),
    ],
)
def test_the_slopes_have_the_ranges_and_moments_of_table_iii(
    column, lowest, highest, mean, deviation
):
    values = slope_table()[column]
    assert lowest <= values.min() and values.max() <= highest
    assert values.mean() == pytest.approx(mean, abs=0.15 * deviation)
    assert values.std() == pytest.approx(deviation, rel=0.15)


def test_the_slopes_split_into_parts_that_are_alike():
    data = SlopeStability().load()
    train, test = data.train[0].outputs, data.test[0].outputs
    assert (len(train), len(test), len(data.input_names)) == (303, 152, 5)
    np.testing.assert_allclose([test.mean(), test.std()], [train.mean(), train.std()], rtol=0.05)
    assert "regenerated" in data.notes[0]
