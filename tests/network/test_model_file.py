import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neuroevo import ACTIVATIONS, NeuroevoError, load
from neuroevo.network.model_file import VERSION
from tests.models import random_model, random_record

FOLDER = Path(__file__).parent
STORED = FOLDER / "model_version_1.json"


def test_the_present_version_has_a_stored_file_that_predicts_its_worked_value():
    def output(z):
        return 0.25 + 3 * (z + math.sqrt(z * z + 1 / 16)) / 2

    model = load(FOLDER / f"model_version_{VERSION}.json")
    innovation, state = (12 - 10) / 4 - output(-1), 0.5 * (3 - 1) / 2
    expected = 10 + 4 * output(0.4 * innovation + 2 * state - 1)
    assert model.predict([3, 0], [12, 0])[1] == pytest.approx(expected)


def test_a_file_of_version_1_keeps_its_worked_value_and_its_fingerprint():
    model = load(STORED)
    assert model.fingerprint().startswith("a79d817a405e8bff")
    u, y = (3 - 1) / 2, (12 - 10) / 4
    s = 0.2 * u - 0.4 * y
    network = 0.25 + 2 * math.tanh(0.5 * u + 0.1) - (s + 0.7) * math.exp(-((s + 0.3) ** 2) / 2)
    assert model.predict([3, 0, -1], [0, 12, 0])[2] == pytest.approx(10 + 4 * network - 3)
    assert (model.sample_time, model.n_parameters) == (0.5, 9)


@st.composite
def models(draw):
    names = draw(st.lists(st.text(max_size=4), min_size=1, max_size=5, unique=True))
    n_inputs = draw(st.integers(0, len(names) - 1))
    lags = [sorted(draw(st.sets(st.integers(at >= n_inputs, 4)))) for at in range(len(names))]
    return random_model(
        draw(st.lists(st.sampled_from(ACTIVATIONS), max_size=5)),
        tuple(names[:n_inputs]),
        tuple(names[n_inputs:]),
        lags if draw(st.booleans()) else None,
        fixed=[(0, 0, 0, 1 / 3)] * (n_inputs > 0 and draw(st.booleans())),
        centre=draw(st.sampled_from([0, 1e6])),
        scale=draw(st.sampled_from([1e-6, 1, 1e100])),
        density=draw(st.sampled_from([0, 0.6, 1])),
        seed=draw(st.integers(0, 999)),
    )


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(models())
def test_a_saved_and_loaded_model_predicts_the_same(tmp_path_factory, model):
    path = tmp_path_factory.getbasetemp() / "round_trip.json"
    model.save(path)
    loaded, (inputs, outputs) = load(path), random_record(model, rows=12)
    assert (loaded.input_names, loaded.output_names) == (model.input_names, model.output_names)
    assert loaded.fingerprint() == model.fingerprint()
    np.testing.assert_array_equal(loaded.predict(inputs, outputs), model.predict(inputs, outputs))
    if model.dynamic:
        run = model.simulate(inputs, outputs[:4])
        np.testing.assert_array_equal(loaded.simulate(inputs, outputs[:4]), run)


def places(node):
    """Every container in a document, with each of its keys."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


@pytest.mark.parametrize("wrong", [None, [[]], {"a": 1}, math.nan, 10**400])
@pytest.mark.parametrize("stored", [STORED, FOLDER / "model_version_2.json"])
def test_a_wrong_value_anywhere_gets_one_line(wrong, stored, tmp_path):
    document, path = json.loads(stored.read_text()), tmp_path / "model.json"
    for node, key in places(document):
        if (key, wrong) == ("sample_time", None):
            continue
        right, node[key] = node[key], wrong
        path.write_text(json.dumps(document))
        with pytest.raises(NeuroevoError, match=r"\A.*model\.json.*\Z"):
            load(path)
        node[key] = right


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "format 3.*Upgrade"),
        ("neuroevo-model", "other", "not a neuroevo model"),
        ('"bias"', '"bios"', "lacks 'bias'"),
        ('"signal": 1, "lag": 1', '"signal": 1, "lag": 0', "not a valid lag"),
        ('"signal": 1', '"signal": 3', "not a valid signal"),
        ('"dynamic": true', '"dynamic": false', "not a valid lag"),
        ("[2.0, 4.0]", "[0.0, 4.0]", "scales must be positive"),
        ('"tanh"', '"relu"', "Unknown activation"),
        (" ]\n}", "", "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_explained(old, new, message, tmp_path):
    path = tmp_path / "model.json"
    path.write_text(STORED.read_text().replace(old, new))
    with pytest.raises(NeuroevoError, match=message):
        load(path)
