"""Gains, time constants and delays, against plants whose own are known."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from neuroevo.analysis.responses import about_responses, responses
from tests.models import from_equation, random_model, with_category


def at_middle(model):
    (response,) = responses(model)
    return response.characteristics(response.points[1])


@pytest.mark.parametrize(("gain", "samples", "delay"), [(0.8, 120, 300), (-30, 5, 0), (1, 2000, 7)])
def test_a_first_order_lag_with_a_dead_time(gain, samples, delay):
    pole = math.exp(-1 / samples)
    found = at_middle(from_equation({("y", 1): pole, ("u", delay + 1): gain * (1 - pole)}))
    assert found.kind == "settles"
    assert_allclose([found.gain, found.time_constant], [gain, samples], rtol=0.01)
    assert found.delay == pytest.approx(delay, abs=0.05)


def test_the_summary_gives_times_in_the_units_of_the_clock():
    pole = math.exp(-1 / 60)
    model = from_equation({("y", 1): pole, ("u", 16): 0.5 * (1 - pole)}, sample_time=2.0)
    assert about_responses(model) == [
        "From u to y, at u = 0: gain 0.5, time constant 120, delay 30"
    ]
    assert about_responses(replace(model, sample_time=None))[0].endswith("delay 15 samples")


def test_an_oscillation_gives_its_decay_and_period():
    radius, angle = math.exp(-1 / 20), 2 * math.pi / 12
    lags = {("y", 1): 2 * radius * math.cos(angle), ("y", 2): -(radius**2), ("u", 4): 0.1}
    assert_allclose(at_middle(from_equation(lags))[2:], [20, 3, 12])


def test_an_integrator_and_an_unstable_model_are_called_so():
    level = from_equation({("y", 1): 1.0, ("u", 6): 0.02}, constant=-0.01)
    assert at_middle(level)[:2] == ("integrates", pytest.approx(0.02))
    assert at_middle(level).delay == pytest.approx(5, abs=1e-3)
    (line,) = about_responses(from_equation({("y", 1): math.exp(1 / 8), ("u", 1): 0.1}))
    assert line.endswith("unstable, growing with a time constant of 8")


def test_a_gain_that_changes_sign_is_warned_of_and_a_saturation_is_not():
    wiggle = from_equation({("y", 1): 0.5, ("u", 1): 0.5}, tanh=[(-0.5, {("u", 1): 2.0})])
    turn = math.acosh(math.sqrt(2)) / 2
    assert_allclose(responses(wiggle)[0].turns(), [-turn, turn], atol=0.06)
    assert "the gain from u to y changes sign near u = -0.4, 0.4" in about_responses(wiggle)[1]
    (line,) = about_responses(from_equation({("y", 1): 0.5}, tanh=[(0.9, {("u", 1): 4.0})]))
    assert "elsewhere" in line


def test_the_bode_plot_is_that_of_the_linear_model():
    model = with_category(lags=[[0, 2]] * 5 + [[1]], states=2, innovation_lags=[1])
    found, radians = responses(model), np.array([0.01, 0.5, 3])
    assert [response.names for response in found] == [("u", "y"), ("v", "y")]
    rest = found[1].points[0]
    linear = model.linearize(rest)
    shifts = np.exp(1j * radians)[:, None, None] * np.eye(len(linear.A))
    expected = (linear.C @ np.linalg.solve(shifts - linear.A, linear.B) + linear.D)[:, 0, 4]
    assert_allclose(found[1].frequencies(rest, radians), expected)


def test_the_summary_of_many_signals_stays_short_and_a_table_has_none():
    model = random_model(inputs=tuple("abcde"), outputs=("y", "w"), lags=[[1]] * 7)
    assert len(responses(model)) == 6
    assert about_responses(random_model()) == []
    assert about_responses(random_model(lags=[[1], [1], [1, 2000]])) == []
