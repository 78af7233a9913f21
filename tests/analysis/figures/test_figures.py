import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from neuroevo.analysis import scoring
from neuroevo.analysis.figures import draw_figures, style
from neuroevo.analysis.figures.convergence import draw_curve, finish_axes
from neuroevo.analysis.figures.correlations import correlation, cross_band
from neuroevo.analysis.figures.diagram import graph_of
from neuroevo.analysis.figures.evidence import gather
from neuroevo.analysis.figures.panels import Sheet
from neuroevo.analysis.figures.predictions import envelope
from neuroevo.common.errors import NeuroevoError
from neuroevo.data.dataset import Dataset, FixedTerm, Record
from tests.analysis.figures.made_up import linear_model, model_of, record, run_folder, series
from tests.models import random_model

pytestmark = pytest.mark.filterwarnings("error")
WITHOUT_DATA = {"convergence", "network", "error_against_size"}
STATIC = WITHOUT_DATA | {"measured_against_predicted", "errors"}
UNDRIVEN = STATIC | {"free_run", "residual_correlations"}
DYNAMIC = UNDRIVEN | {"static_curve", "step_responses", "bode"}
NO_BREAKS = np.empty(0, dtype=int)


@pytest.fixture
def draw(tmp_path, monkeypatch, caplog):
    """Draws a run, checks what holds for every figure, and gives each one's axes by name."""
    saved, save = {}, Figure.savefig

    def keep(figure, path, **options):
        saved[path.stem] = figure.axes
        save(figure, path, **options)

    def draw(model, dataset, **options):
        paths = draw_figures(run_folder(tmp_path, model, **options), dataset)
        assert sorted(paths) == sorted((tmp_path / "figures").iterdir())
        assert all(imread(path).std() > 0 for path in paths)
        for axes in (axes for each in saved.values() for axes in each):
            if axes.axison and axes.get_label() != "<colorbar>":
                assert axes.get_xlabel() and axes.get_ylabel()
        assert not [each for each in caplog.records if each.name.startswith("matplotlib")]
        return saved

    monkeypatch.setattr(Figure, "savefig", keep)
    return draw


def test_awkward_names_gaps_records_and_a_diverged_run(draw):
    broken = record(1200, 2, 2)
    broken.outputs[100:130] = np.nan
    names = (r"cost $\frac$", "温度\t°C"), ("Ток", r"_y^$\$")
    dataset = series([record(50, 2, 2)], [broken, record(40, 2, 2)], *names)
    model = linear_model(dataset, feedback=3.0, sample_time=0.1)
    with matplotlib.rc_context({"text.usetex": True}):  # a user's settings do not reach us
        figures = draw(model, dataset)
    assert set(figures) == DYNAMIC
    whole = figures["free_run"][0]
    assert "diverged" in whole.get_title("left")
    assert np.abs(whole.get_ylim()).max() < 50
    assert np.isnan(whole.lines[0].get_ydata()).sum() == 2  # at the gap, and between the records
    assert len(figures["residual_correlations"]) == 2 * (1 + 2)
    assert r"cost $\frac$(k-1)" in [text.get_text() for text in figures["network"][0].texts]


def test_a_long_series_with_no_inputs_and_no_test_data(draw):
    dataset = series([record(20_000, inputs=0)], [], input_names=())
    figures = draw(linear_model(dataset), dataset)
    assert set(figures) == UNDRIVEN
    assert "One step ahead, training data" in figures["measured_against_predicted"][0].get_title()
    assert len(figures["free_run"][0].lines[0].get_xdata()) <= 2000


def test_every_error_is_of_the_free_run_that_judges_a_model_with_states(draw, tmp_path):
    dataset = series([record(60)], [record(60, seed=1)])
    model = random_model(("linear", "tanh"), ("u",), lags=[[0], []], states=2, innovation_lags=[1])
    scores = scoring.score(model, dataset, lambda: linear_model(dataset))
    figures = draw(model, dataset, scores=scores | {"judged_by": "test_free_run_rmse"})
    title = figures["measured_against_predicted"][0].get_title()
    assert title == f"Free run, test data: RMSE {scores['test_free_run_rmse']:.4g}"
    drawn = [line.get_ydata()[0] for line in figures["error_against_size"][0].lines]
    assert drawn == [scores["train_free_run_rmse"], scores["test_free_run_rmse"]]
    texts = {text.get_text() for text in figures["network"][0].texts}
    assert {"error of y(k-1)", "state 2 (k)", "state 2 (k+1)"} <= texts


def test_a_model_with_nothing_on_and_one_constant_row(draw):
    table = Record(np.ones((1, 1)), np.full((1, 1), 1e6))
    dataset = Dataset((table,), (table,), ("x",), ("y",))

    def fill(weights, switches):
        weights.bias[...], switches.units[...] = 1e6, False

    model = model_of(dataset, ("tanh",), [(0, 0)], fill)
    assert set(draw(model, dataset, errors=(0.0,))) == STATIC


def test_a_large_network_names_every_input_and_sizes_are_drawn(draw, tmp_path):
    dataset = Dataset((), (), tuple(f"x{i}" for i in range(60)), ("y",))
    regressors = [(signal, 0) for signal in range(60)]
    model = model_of(dataset, ("tanh", "wavelet") * 50, regressors, lambda *_: None)
    (tmp_path / "sizes.csv").write_text(
        "n_parameters,n_nodes,rmse,judged_on,file\n3,1,0.9,validation,a\n5,2,0.2,validation,b\n"
    )
    figures = draw(model, None)
    assert set(figures) == WITHOUT_DATA
    grid = figures["network"][0]
    assert {label.get_text() for label in grid.get_yticklabels()} == {*dataset.input_names, "to y"}
    assert [label.get_text() for label in grid.get_xticklabels()] == ["50 tanh", "50 wavelet"]
    assert figures["error_against_size"][0].lines[0].get_xydata().tolist() == [[3, 0.9], [5, 0.2]]


@pytest.mark.parametrize(
    "errors", [(np.inf, 1e4, 1e-9, 0.0), (5e3, 1.0, -4.0), (-1.0, -500.0), (1e300, 1.0, 5e-324)]
)
def test_a_function_gets_convergence_with_every_value_in_view(draw, errors):
    figures = draw(None, None, errors=errors)
    assert set(figures) == {"convergence"}
    low, high = figures["convergence"][0].get_ylim()
    assert all(low <= error <= high for error in errors if error < 1e100)


def test_the_figures_show_the_errors_that_the_result_reports():
    broken = record(80, seed=1)
    broken.inputs[30] = np.nan
    dataset = series([record(50)], [broken, record(20, seed=2)])
    model = linear_model(dataset, feedback=0.3)
    evidence, scores = gather(model, dataset), scoring.score(model, dataset, lambda: model)
    (output,) = evidence.outputs
    assert output.rmse(output.predicted) == pytest.approx(scores["test_rmse"])
    assert output.rmse(output.free_run) == pytest.approx(scores["test_free_run_rmse"])
    assert evidence.rows.tolist() == [*range(5, 30), *range(36, 80), *range(85, 100)]


def test_a_poor_model_far_from_its_training_range_is_not_called_diverged():
    dataset = series([record(50)], [record(50)])
    model = linear_model(dataset)
    model.weights[0] = 1e8
    (output,) = gather(model, dataset).outputs
    assert output.rmse(output.predicted) == pytest.approx(1e8)


def test_other_data_than_the_models_is_refused():
    dataset = series([record(50)], [])
    with pytest.raises(NeuroevoError, match="other columns"):
        gather(linear_model(dataset), replace(dataset, input_names=("v",)))


def test_the_diagram_holds_only_what_is_live():
    def fill(weights, switches):
        weights.inputs[...] = np.arange(9).reshape(3, 3)
        switches.units[1] = False
        switches.connections[...] = [[1, 0, 1], [1, 1, 1], [0, 0, 1]]

    units, regressors = ("wavelet", "sigmoid", "tanh"), [(0, 0), (0, 1), (1, 2)]
    fixed = (FixedTerm(0, 1, 0, 2.5),)
    graph = graph_of(model_of(series([], []), units, regressors, fill, fixed_terms=fixed))
    assert (graph.inputs, graph.units) == (["u(k)", "y(k-2)"], ["tanh", "wavelet"])
    np.testing.assert_array_equal(graph.weights, [[np.nan, 8], [0, 2]])
    assert "2.5 u(k-1)" in graph.heading


def test_correlation_equals_a_plain_loop_that_never_crosses_a_break():
    first, second = np.random.default_rng(0).normal(3, size=(2, 30))
    a, b = first - first.mean(), second - second.mean()
    expected = [
        sum(
            a[k] * b[k - lag] for k in range(30) if 0 <= k - lag < 30 and (k < 12) == (k - lag < 12)
        )
        for lag in range(-4, 5)
    ]
    found = correlation(first, second, np.array([12]), 4)
    assert found == pytest.approx(expected / np.sqrt((a @ a) * (b @ b)))


def test_the_cross_band_holds_99_percent_even_for_slow_signals():
    from scipy.signal import lfilter

    pairs = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(200, 2, 2000)))
    inside = [
        np.abs(correlation(a, b, NO_BREAKS, 25)) <= cross_band(a, b, NO_BREAKS, 25)
        for a, b in pairs
    ]
    assert 0.975 < np.mean(inside) < 0.999


def test_the_envelope_keeps_a_spike_and_a_gap():
    x = np.concatenate([np.arange(5000), np.arange(7000, 10_000)])
    y = np.where(x == 1234, 9.0, 0.0)
    places, extremes = envelope(x, y, 100)
    assert (np.nanmax(extremes), places[np.nanargmax(extremes)]) == (9, 1200)
    assert np.isnan(extremes[(places > 4900)][0])


def test_panels_that_overflow_a_file_continue_in_the_next(tmp_path):
    drawn = []
    paths = Sheet("many", [drawn.append] * 7, columns=1, panel_size=(2, 1.5)).save(tmp_path)
    assert ([path.name for path in paths], len(drawn)) == (["many.png", "many_2.png"], 7)


def test_long_names_keep_both_ends_and_take_one_line():
    assert style.drawable("a" * 50 + "1") != style.drawable("a" * 50 + "2")
    assert style.drawable("Ток\n\x1b A") == "Ток A"


def test_pyplot_is_never_loaded(tmp_path):
    code = (
        "import sys, pathlib; from neuroevo.analysis.figures import draw_figures;"
        "draw_figures(pathlib.Path(sys.argv[1]), None);"
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, run_folder(tmp_path, None)], check=True)


@pytest.mark.parametrize("lowest", [1e-12, 0.0])
def test_a_band_that_spans_more_decades_than_its_median_keeps_a_labelled_axis(lowest):
    axes, median = Figure().add_subplot(), np.array([100.0, 1.0])
    draw_curve(axes, np.array([1.0, 2.0]), median, spread=(np.array([50.0, lowest]), 2 * median))
    finish_axes(axes, "evaluations", of_function=True)
    low, high = axes.get_ylim()
    assert low <= lowest
    assert sum(low <= tick <= high for tick in axes.get_yticks()) >= 3
