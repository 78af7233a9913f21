from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from neuroevo import NeuroevoError
from neuroevo.network import model as model_module
from tests.models import plain_row, plain_run, random_model, random_record

LAGS = [[0, 2], [1], [1, 3]]


@pytest.fixture
def model():
    return random_model(lags=LAGS, fixed=[(1, 0, 0, 0.5)], density=0.9)


def plain_ahead(model, inputs, outputs, steps):
    expected = np.full(len(inputs), np.nan)
    for k in range(model.max_lag + steps - 1, len(inputs)):
        expected[k] = plain_run(model, inputs[: k + 1], outputs[: k + 1 - steps])[k, 0]
    return expected


def test_a_static_model_matches_a_plain_loop():
    model = random_model(outputs=("y", "w"), density=0.8)
    inputs, _ = random_record(model)
    expected = [plain_row(model, inputs, k) for k in range(len(inputs))]
    np.testing.assert_allclose(model.predict(inputs), expected)
    np.testing.assert_allclose(model.pruned().predict(inputs), expected)


def test_integers_on_eleven_rows_four_steps_ahead_match_a_plain_loop(model):
    rng = np.random.default_rng(0)
    inputs, outputs = rng.integers(1, 4, (11, 2)), rng.integers(1, 4, (11, 1))
    predicted = model.predict(inputs, outputs, steps=4)
    np.testing.assert_allclose(predicted, plain_ahead(model, inputs, outputs, 4))
    assert np.isfinite(predicted).sum() == 5
    np.testing.assert_allclose(
        model.simulate(inputs, outputs[:3]), plain_run(model, inputs, outputs[:3])
    )


@pytest.mark.parametrize("steps", [1, 2, 9, 50])
def test_working_in_pieces_changes_nothing(model, steps, monkeypatch):
    monkeypatch.setattr(model_module, "_VALUES_AT_ONCE", 20)
    inputs, outputs = random_record(model, rows=25)
    expected = plain_ahead(model, inputs, outputs, steps)
    np.testing.assert_allclose(model.predict(inputs, outputs, steps), expected)


@pytest.mark.parametrize("steps", [1, 4, 11])
def test_a_free_run_in_pieces_has_the_same_bits(model, steps, monkeypatch):
    inputs, outputs = random_record(model, rows=25)
    whole = model.simulate(inputs, outputs[:5])
    monkeypatch.setattr(model_module, "_STEPS_AT_ONCE", steps)
    np.testing.assert_array_equal(model.simulate(inputs, outputs[:5]), whole)


def test_a_missing_value_blanks_only_the_rows_that_read_it(model):
    inputs, outputs = random_record(model)
    inputs[10, 0] = outputs[20] = np.nan
    blank = np.flatnonzero(np.isnan(model.predict(inputs, outputs)))
    assert blank.tolist() == [0, 1, 2, 10, 12, 21, 23]
    with pytest.raises(NeuroevoError, match="'u' has no value in row 10 "):
        model.simulate(inputs, outputs[:3])
    with pytest.raises(NeuroevoError, match="'u' has no value in row 10 "):
        model.predict(inputs)


def test_outputs_after_the_warm_up_do_not_change_a_free_run(model):
    inputs, outputs = random_record(model)
    run, _ = model.simulate_across_gaps(inputs, outputs, 5)
    outputs[5:20], outputs[20:] = 1e6, np.nan
    np.testing.assert_array_equal(model.simulate_across_gaps(inputs, outputs, 5)[0], run)
    np.testing.assert_allclose(run, plain_run(model, inputs, outputs[:5]))


def test_a_free_run_starts_again_at_the_first_full_warm_up_after_a_gap(model):
    inputs, outputs = random_record(model)
    inputs[15, 1] = outputs[17] = inputs[37, 0] = np.nan
    run, simulated = model.simulate_across_gaps(inputs, outputs)
    expected = np.full(outputs.shape, np.nan)
    expected[:15] = plain_run(model, inputs[:15], outputs[:3])
    expected[18:37] = plain_run(model, inputs[18:37], outputs[18:21])
    np.testing.assert_allclose(run, expected)
    assert np.flatnonzero(simulated).tolist() == [*range(3, 15), *range(21, 37)]


def test_without_outputs_a_prediction_starts_from_the_training_means(model):
    inputs, _ = random_record(model)
    means = np.tile(model.scaling.centre, (3, 1))
    expected = plain_run(model, np.vstack([means[:, :2], inputs]), means[:, 2:])[3:, 0]
    np.testing.assert_allclose(model.predict(inputs), expected)


def test_frames_are_matched_by_name():
    model = random_model()
    inputs, _ = random_record(model)
    frame = pd.DataFrame({"v": inputs[:, 1], "note": "text", "u": inputs[:, 0]})
    np.testing.assert_array_equal(model.predict(frame), model.predict(inputs))
    with pytest.raises(NeuroevoError, match="lack the columns 'u'"):
        model.predict(frame.rename(columns={"u": "w"}))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, u, y: model.predict(u[:, 0], y), "rows x 2"),
        (lambda model, u, y: model.predict(u, y[1:]), "as many of each"),
        (lambda model, u, y: model.predict(u, y, 1.5), "whole number"),
        (lambda model, u, y: model.predict(u, steps=2), "needs the measured outputs"),
        (lambda model, u, y: model.predict([["a", "b"]], y), "table of numbers"),
        (lambda model, u, y: model.predict(u * np.inf, y), "infinite"),
        (lambda model, u, y: model.simulate(u, y[:2]), "at least 3"),
        (lambda model, u, y: model.simulate_across_gaps(u, y, 2), "3 or more"),
        (lambda model, u, y: replace(model, dynamic=False).simulate(u, y), "static"),
    ],
)
def test_wrong_arguments_are_explained(model, call, message):
    with pytest.raises(NeuroevoError, match=message):
        call(model, *random_record(model))
