"""Models with hidden states and innovations, against a plain loop."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neuroevo import load
from tests.models import plain_run, random_model, random_record

MODELS = {
    "states alone": {"lags": [[0], [0], []], "states": 3, "innovation_lags": [1], "warmup": 6},
    "beside lags": {
        "lags": [[0, 2], [1], [1, 3], [2]],
        "outputs": ("y", "w"),
        "fixed": [(1, 1, 0, 0.5)],
        "states": 2,
        "innovation_lags": [1, 2],
        "warmup": 7,
        "density": 0.8,
    },
    "innovations alone": {"lags": [[1], [], [1]], "innovation_lags": [1, 4]},
}


@pytest.fixture(params=MODELS)
def model(request):
    return random_model(**MODELS[request.param])


@pytest.mark.parametrize("warmup", [3, 7, 12, 40])
def test_the_warm_up_sets_the_states(model, warmup):
    inputs, outputs = random_record(model)
    expected = plain_run(model, inputs, outputs[:warmup])
    assert_allclose(model.simulate(inputs, outputs[:warmup]), expected)
    assert_allclose(model.pruned().simulate(inputs, outputs[:warmup]), expected)


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_a_prediction_is_a_free_run_from_all_that_was_measured_until_then(model, steps):
    inputs, outputs = random_record(model, 30)
    outputs[15] = np.nan
    expected = np.full(outputs.shape, np.nan)
    for k in range(model.max_lag + steps - 1, len(inputs)):
        expected[k] = plain_run(model, inputs[: k + 1], outputs[: k + 1 - steps])[k]
    assert_allclose(model.predict(inputs, outputs, steps).reshape(outputs.shape), expected)


def test_each_side_of_a_gap_runs_on_its_own(model):
    inputs, outputs = random_record(model, 50)
    inputs[22] = np.nan
    run, running = model.simulate_across_gaps(inputs, outputs, 8)
    assert running.sum() == 50 - 1 - 2 * 8
    predicted = model.predict(inputs, outputs)
    for side in (slice(22), slice(23, None)):
        assert_allclose(run[side], plain_run(model, inputs[side], outputs[side][:8]))
        assert_allclose(predicted[side], model.predict(inputs[side], outputs[side]))


def test_outputs_after_the_warm_up_never_affect_a_free_run(model):
    inputs, outputs = random_record(model)
    run = model.simulate_across_gaps(inputs, outputs, 8)[0]
    outputs[8:] += 5
    assert_array_equal(model.simulate_across_gaps(inputs, outputs, 8)[0], run)


def test_a_saved_model_is_the_same_model(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded, record = load(tmp_path / "model.json"), random_record(model)
    assert (loaded.n_states, loaded.max_lag) == (model.n_states, model.max_lag)
    assert loaded.fingerprint() == model.fingerprint()
    assert_array_equal(loaded.predict(*record), model.predict(*record))


def test_a_state_that_nothing_reads_is_pruned():
    model = random_model(**MODELS["states alone"])
    model.layout.switches(model.mask).connections[:, -2] = False
    record = random_record(model)
    assert model.pruned().n_states == 2
    assert_allclose(model.pruned().predict(*record), model.predict(*record))
