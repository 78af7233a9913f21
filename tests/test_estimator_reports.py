"""What the estimators tell and hand over after a fit: summary, plot, intervals and exports."""

import pickle
import sys
import warnings

import numpy as np
import pytest
from matplotlib import pyplot
from scipy.signal import lfilter

from neuroevo import NarxRegressor, NetworkRegressor, NeuroevoError

LINEAR = {"algorithm": "lm", "nodes": 1, "activations": ["linear"], "random_state": 0}


def record(seed, rows=600):
    rng = np.random.default_rng(seed)
    u = rng.uniform(-1, 1, rows)
    return u, lfilter([0, 0.4], [1, -0.8], u) + rng.normal(0, 0.003, rows)


@pytest.fixture
def plant():
    return NarxRegressor(**LINEAR, input_lags=1, output_lags=1).fit(*record(0))


def test_verbose_prints_the_progress_and_then_the_summary(plant, capsys):
    assert capsys.readouterr().out == ""
    plant.set_params(verbose=True).fit(*record(0))
    printed = capsys.readouterr().out
    assert printed.startswith("Searching: ") and printed.endswith(f"{plant.summary()}\n")
    gain = float(plant.summary().split("gain ")[1].split(",")[0])
    assert gain == pytest.approx(2, rel=0.01)
    assert repr(plant.summary()) == plant.summary()


def test_the_plot_shows_the_free_run_and_the_estimator_keeps_no_data(plant):
    u, y = record(1)
    figure = plant.plot(u, y)
    first = plant.warmup_
    expected = plant.simulate(u, y[:first])[first:]
    np.testing.assert_allclose(figure.axes[0].lines[1].get_ydata(), expected)
    pyplot.close(figure)
    assert record(0)[1][:4].tobytes() not in pickle.dumps(plant)


def test_intervals_hold_their_level_on_new_rows(plant):
    u, y = record(2, 5000)
    with pytest.raises(NeuroevoError, match=r"Call calibrate\(X, y\)"):
        plant.predict_interval(u, y)
    with pytest.raises(NeuroevoError, match="training data"):
        plant.calibrate(*record(0))
    plant.calibrate(*record(1, 2000))
    for lower, upper in (
        plant.predict_interval(u, y, 3, 0.8),
        plant.simulate_interval(u, y[:5], 0.8),
    ):
        assert ((lower < y) & (y < upper)).mean() == pytest.approx(0.8, abs=0.03)
    with pytest.raises(NeuroevoError, match="Call calibrate"):
        plant.fit(*record(0)).predict_interval(u, y)


def test_a_table_has_intervals_a_plot_and_exports(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(3000, 2))
    y = X @ [1, 2] + rng.normal(0, 0.1, 3000)
    fitted = NetworkRegressor(**LINEAR).fit(X[:200], y[:200]).calibrate(X[200:], y[200:])
    lower, upper = fitted.predict_interval(X[:5], level=0.95)
    np.testing.assert_allclose(upper - lower, 2 * 0.196, rtol=0.05)
    figure = fitted.plot(X, y)
    assert "RMSE 0.1" in figure.axes[0].get_title()
    pyplot.close(figure)
    assert fitted.export(tmp_path / "f.txt", digits=1).path.read_text().startswith("y = 1.0 * x")
    with pytest.warns(UserWarning, match="reaches 3, far outside its training range"):
        fitted.predict([[0.5, 3]])


def test_only_inputs_far_outside_the_training_range_are_warned_of(plant):
    u, y = record(1)
    with warnings.catch_warnings(action="error"):
        plant.simulate(1.05 * u, y[:1])
    for call in (plant.predict, lambda u: plant.predict(u, y), lambda u: plant.simulate(u, y[:1])):
        with pytest.warns(UserWarning, match="far outside its training range") as caught:
            call(3 * u)
        assert caught[0].filename == __file__


@pytest.mark.slow
def test_a_notebook_shows_each_result_once(tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    cells = [
        f"import sys; sys.path = {sys.path!r}\n"
        "from tests.test_estimator_reports import LINEAR, record",
        "from neuroevo import NarxRegressor\nu, y = record(0)\n"
        "plant = NarxRegressor(**LINEAR, verbose=True).fit(u, y)",
        "plant.summary()",
        "figure = plant.plot(u, y)",
        "plant.plot(u, y)",
        "figure",
        "plant.model_",
        "plant",
        "plant.export('plant.c', precision='float32')",
    ]
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(book, resources={"metadata": {"path": tmp_path}}).execute()
    _, fit, text, *plots, model, _, exported = (cell.outputs for cell in book.cells)
    assert fit[0].text.startswith("Searching: ")
    assert "\nModel: " in text[0].data["text/plain"]
    assert [["image/png" in each.data for each in outputs] for outputs in plots] == [[True]] * 3
    assert len(model[0].data["text/plain"]) < 100
    assert "largest_difference" in exported[0].data["text/plain"]
