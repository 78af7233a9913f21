import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from neuroevo import ACTIVATIONS, NeuroevoError
from neuroevo.network.export import export
from neuroevo.network.terms import Scaling
from tests.models import HOSTILE, random_model, random_record, with_category
from tests.network.export import runners
from tests.network.export.runners import needs

LAGS = [[0, 2], [1], [1, 3]]


RUNNERS = [
    runners.equation,
    runners.latex,
    runners.python,
    runners.onnx,
    pytest.param(runners.c, marks=needs("gcc")),
    pytest.param(runners.matlab, marks=[needs("octave"), pytest.mark.slow]),
]


def cancelling():
    """Two nearly equal units with gains of +-1e7."""
    model = random_model(("tanh", "tanh"), lags=LAGS)
    parts = model.layout.split(model.weights)
    parts.inputs[1], parts.biases[1] = parts.inputs[0] + 2e-8, parts.biases[0]
    parts.gains[:, 0] = 1e7, -1e7
    return model


def saturated():
    """Every clip is reached, and the sigmoid's exponential overflows."""
    model = random_model(("product", "sigmoid", "wavelet"))
    parts = model.layout.split(model.weights)
    parts.inputs[...] = [[-9, 20], [900, 0], [50, 50]]
    parts.gains[0] = 1e-13
    return model


MODELS = {
    **{name: random_model((name, name), lags=LAGS) for name in ACTIVATIONS},
    "static": random_model(outputs=("y", "w")),
    "sparse, with fixed terms": random_model(
        ACTIVATIONS * 2,
        outputs=("y", "w"),
        lags=[[1], [], [1], [2]],
        fixed=[(1, 0, 0, 1.0), (0, 4, 1, -0.5)],
        density=0.7,
    ),
    "no input": random_model(inputs=(), lags=[[1, 2]]),
    "no feedback or lag": random_model(lags=[[0], [], []]),
    "no regressor": random_model(lags=[[], [], []]),
    "no unit": random_model(()),
    "all off": random_model(lags=LAGS, density=0),
    "large offset": random_model(lags=LAGS, centre=1e6, fixed=[(0, 1, 0, 1e-6)]),
    "small units": random_model(lags=LAGS, centre=0, scale=1e-9),
    "cancelling": cancelling(),
    "saturated": saturated(),
    "names of mathematics": random_model(inputs=("N", "gamma", "flow (m3/s)", "k")),
    "hostile names": random_model(inputs=HOSTILE[1:], outputs=HOSTILE[:1], lags=[[1]] * 7),
    "states alone": random_model(lags=[[0], [0], []], states=3, innovation_lags=[1], warmup=6),
    "states beside lags": random_model(
        inputs=("s1", "e1"),
        outputs=("y", "w"),
        lags=[[0, 2], [1], [1, 3], [2]],
        fixed=[(1, 1, 0, 0.5)],
        states=2,
        innovation_lags=[1, 2],
        warmup=7,
        density=0.8,
    ),
    "innovations alone": random_model(lags=[[1], [], [1]], innovation_lags=[1, 4]),
    "states, with no input": random_model(inputs=(), lags=[[]], states=2, innovation_lags=[1]),
    "a category": with_category(("a b", "a_b", "it's", *HOSTILE[1:2], HOSTILE[4])),
    "a category and states": with_category(lags=[[0, 1]] * 5 + [[1]], states=1),
}


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("case", MODELS)
def test_an_export_predicts_and_simulates_as_the_model_does(runner, case, tmp_path):
    model = MODELS[case]
    inputs, outputs = random_record(model, reach=3 if case == "saturated" else 1.9)
    predicted, run = runner(model, inputs, outputs, tmp_path)
    rounding = {"cancelling": 1e-7, "large offset": 1e-8}.get(case, 1e-11)
    close = {"rtol": 0, "atol": rounding * model.scaling.scale[-1], "equal_nan": False}
    expected = model.predict(inputs, outputs).reshape(outputs.shape)
    np.testing.assert_allclose(predicted, expected[model.max_lag :], **close)
    if model.dynamic:
        expected = model.simulate(inputs, outputs[: model.max_lag])
        np.testing.assert_allclose(run, expected[model.max_lag :], **close)


@pytest.mark.parametrize("runner", [runners.python, RUNNERS[-1]])
@pytest.mark.parametrize("case", ["states alone", "states beside lags", "innovations alone"])
def test_an_exported_script_crosses_gaps_as_the_model_does(runner, case, tmp_path):
    model = MODELS[case]
    inputs, outputs = random_record(model, 60)
    inputs[[25, 45], 0] = outputs[[15, 27], 0] = np.nan
    expected = model.predict(inputs, outputs).reshape(outputs.shape)[model.max_lag :]
    assert np.isfinite(expected[-1]).all()
    np.testing.assert_allclose(runner(model, inputs, outputs, tmp_path)[0], expected)


def test_exported_python_refuses_an_unknown_label_and_passes_an_empty_cell_on():
    module = {}
    exec(export(with_category(), "python"), module)
    frame = pd.DataFrame({"v": 2.0, "grade": ["B", None, ""], "u": 1.0})
    expected = with_category().predict([[1, 0, 1, 0, 2]])[0]
    np.testing.assert_allclose(module["predict"](frame), [expected, np.nan, np.nan])
    with pytest.raises(ValueError, match="'grade' must be one of"):
        module["predict"](frame.assign(grade="D"))


def test_a_linear_model_reads_as_its_difference_equation():
    model = random_model(("linear", "linear"), ("flow (m3/s)",), ("level",), [[2], [1]])
    parts = model.layout.split(model.weights)
    parts.inputs[...], parts.gains[...] = [[1, 0.25], [-0.5, 0.25]], 1
    parts.biases[...], parts.bias[...] = 0, 0
    scaling = Scaling(np.array([0.0, 8.0]), np.array([2.0, 1.0]), np.zeros(2), np.ones(2))
    assert export(replace(model, scaling=scaling), "equation").decode().splitlines() == [
        "# k counts samples. The sample time is 0.25.",
        'level[k] = 0.25 * "flow (m3/s)"[k-2] + 0.5 * level[k-1] + 4.0',
    ]


def test_rounding_is_for_reading_and_spares_the_offsets():
    model = random_model(("tanh",), centre=1234567.0)
    text = export(model, "equation", digits=2).decode()
    assert f"(u - {round(model.scaling.centre[0], 1)})" in text
    assert len(text) < 0.7 * len(export(model, "equation"))
    with pytest.raises(NeuroevoError, match="keeps every digit"):
        export(model, "c", digits=2)


def test_exported_python_compiles_with_thousands_of_terms(tmp_path):
    model = random_model(("tanh",), ("u", "v"), lags=[range(2000), range(2000), []])
    inputs, outputs = random_record(model, rows=2003)
    predicted, _ = runners.python(model, inputs, outputs, tmp_path)
    np.testing.assert_allclose(predicted[:, 0], model.predict(inputs, outputs)[1999:], rtol=1e-9)


def test_exported_python_matches_a_frame_by_name():
    model, module = MODELS["static"], {}
    exec(export(model, "python"), module)
    inputs, _ = random_record(model)
    frame = pd.DataFrame(inputs[:, ::-1], columns=["v", "u"])
    np.testing.assert_allclose(module["predict"](frame), model.predict(inputs))


@pytest.mark.slow
@needs("pdflatex")
def test_latex_compiles(tmp_path):
    cases = ["hostile names", "small units", "no unit", "large offset", "a category"]
    cases.append("states beside lags")
    body = "".join(export(MODELS[case], "latex").decode() for case in cases)
    preamble = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "page.tex").write_text(f"{preamble}\n{body}\\end{{document}}\n", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "page.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout[-1500:]
