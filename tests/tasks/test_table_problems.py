import numpy as np
import pandas as pd
import pytest

from neuroevo import NeuroevoError
from neuroevo.data.folds import assign_folds, hold_out_rows, related_rows
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_from_arguments
from neuroevo.tasks.table_problems import Narx, Regression
from neuroevo.tasks.training_data import TrainingData


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def signals(rows=100, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, 2)).round(4)
    return pd.DataFrame(values, columns=["u", "y"])


def saved(frame, name="a.csv"):
    frame.to_csv(name, index=False)
    return name


def narx(frame, **settings):
    return Narx(**{"train": saved(frame), "inputs": ["u"], "outputs": ["y"]} | settings).load()


def regression(frame, **settings):
    return Regression(**{"train": saved(frame), "outputs": ["y"]} | settings).load()


def rows_of(record):
    return np.hstack([record.inputs, record.outputs])


def linear_fit(dataset):
    network = {"nodes": 1, "activations": ["linear"]}
    return fit(dataset, plan_from_arguments("lm", generations=20, network=network), 0)


def test_the_end_of_a_series_is_held_out_and_started_from_training_rows():
    frame = signals()
    dataset = narx(frame, warmup=5)
    np.testing.assert_allclose(rows_of(dataset.train[0]), frame[:80])
    np.testing.assert_allclose(rows_of(dataset.test[0]), frame[75:])
    assert "held out the last 20 of 100 rows" in dataset.notes[0]
    assert narx(frame, holdout=0).test == ()


def test_several_files_stay_separate_records():
    other, tests = saved(signals(50, 1)[["y", "u"]], "b.csv"), ["c.csv", "d.csv"]
    dataset = narx(signals(), train=["a.csv", other])
    np.testing.assert_allclose(rows_of(dataset.train[1]), signals(50, 1)[:40])
    assert [record.name for record in dataset.test] == ["end of a.csv", "end of b.csv"]
    for seed, name in enumerate(tests, 2):
        saved(signals(30, seed), name)
    dataset = narx(signals(), train=["a.csv", other], test=tests)
    assert [len(record) for record in dataset.train + dataset.test] == [100, 50, 30, 30]


def test_groups_are_experiments_and_whole_ones_are_held_out():
    dataset = narx(signals().assign(run=np.repeat(list("edcba"), 20)), group="run")
    assert [len(record) for record in dataset.train] == [20] * 4
    np.testing.assert_allclose(rows_of(dataset.test[0]), signals()[80:])


def test_the_test_may_be_other_columns_of_another_length():
    frame = signals().join(signals(60, 1).add_suffix("Val")).assign(Ts=pd.Series([4]))
    dataset = narx(frame, test_inputs="uVal", test_outputs="yVal")
    np.testing.assert_allclose(rows_of(dataset.test[0]), signals(60, 1))
    assert (len(dataset.train[0]), dataset.notes) == (100, ())
    assert "uses the training inputs" in narx(frame, test_outputs="yVal").notes[0]
    with pytest.raises(NeuroevoError, match=r"problem\.sample_time=4"):
        narx(frame, time="Ts")


@pytest.mark.parametrize(
    ("settings", "train", "test"),
    [
        ({"train_rows": "10:60", "test_rows": "60:"}, [(10, 60)], (60, 100)),
        ({"test_rows": [40, 70]}, [(0, 40), (70, 100)], (40, 70)),
        ({"train_rows": ":60", "test_rows": "55:", "warmup": 5}, [(0, 60)], (55, 100)),
    ],
)
def test_the_test_may_be_other_rows(settings, train, test):
    dataset = narx(signals(), **settings)
    for record, rows in zip(dataset.train + dataset.test, [*train, test], strict=True):
        np.testing.assert_allclose(rows_of(record), signals()[slice(*rows)])


@pytest.mark.parametrize("load", [narx, regression])
@pytest.mark.parametrize("copy", ["same", "reordered", "part", "last digits", "rows"])
def test_test_data_that_repeats_the_training_data_is_refused(load, copy):
    frame = signals(200)
    copies = {
        "reordered": frame[["y", "u"]],
        "part": pd.concat([signals(60, 1), frame[100:160]]),
        "last digits": frame * (1 + 1e-15),
    }
    settings = {"test": saved(copies[copy], "b.csv") if copy in copies else "a.csv"}
    if copy == "rows":
        settings = {"train_rows": ":150", "test_rows": "120:"}
    with pytest.raises(NeuroevoError, match="repeats the training data"):
        load(frame, **settings)


def test_honest_recurrences_are_not_refused():
    train, test = signals(200), signals(200, 1)
    train[:80] = test[:80] = 0.0  # both start at rest
    assert narx(train, test=saved(test, "b.csv")).notes == ()
    test = pd.concat([signals(50, 1), signals()[:2]])
    assert "2 of the 52 rows" in regression(signals(), test=saved(test, "b.csv")).notes[-1]


def test_an_empty_cell_stays_empty_and_an_empty_target_drops_its_row():
    frame = signals()
    frame.loc[10, "u"] = frame.loc[30, "y"] = np.nan
    series, table = narx(frame, holdout=0), regression(frame, holdout=0)
    np.testing.assert_allclose(rows_of(series.train[0]), frame)
    np.testing.assert_allclose(rows_of(table.train[0]), frame.dropna(subset="y"))
    assert "2 row(s)" in series.notes[-1] and "Dropped 1 row(s)" in table.notes[-2]


STAMPS = pd.date_range("2024-01-30", periods=100, freq="h")


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (5 + 0.1 * np.arange(100), 0.1),
        (STAMPS, 3600),
        (STAMPS.strftime("%d/%m/%Y %H:%M"), 3600),
        ((STAMPS + pd.Timedelta(days=2)).strftime("%d.%m.%Y %H:%M"), 3600),
        (STAMPS.strftime("%m/%d/%Y %H:%M"), 3600),
        (pd.date_range("2024-01-01", periods=100, freq="2s").strftime("%H:%M:%S"), 2),
    ],
)
def test_a_time_column_gives_the_sample_time(times, step):
    dataset = narx(signals().assign(t=times), time="t", holdout=0)
    assert (dataset.dynamics.sample_time, len(dataset.train[0]), dataset.notes) == (step, 100, ())


def test_missing_samples_become_a_gap():
    frame = signals().assign(t=np.arange(100))
    dataset = narx(frame.drop([40, 41]), time="t", holdout=0)
    assert np.flatnonzero(~dataset.train[0].complete).tolist() == [40, 41]
    assert "2 missing sample(s)" in dataset.notes[0]


def test_no_lag_that_a_long_warm_up_allows_bridges_missing_samples():
    frame = signals(1000).assign(t=np.arange(1000)).drop(range(400, 500))
    dataset = narx(frame, time="t", holdout=0, warmup=50)
    assert (~dataset.train[0].complete).sum() >= TrainingData(dataset).max_lag == 50


SHUFFLED = np.random.default_rng(0).permutation(100)
NOT_INPUTS = {
    "": np.arange(100),
    "n": SHUFFLED + 1,
    "Sample ID": SHUFFLED * 7 + 1000,
    "Zeit": 0.02 * np.arange(100),
    "time (s)": np.cumsum(np.random.default_rng(0).exponential(size=100)),
    "t": 0.5 * SHUFFLED,
    "logged": 1.7e9 + np.cumsum(SHUFFLED + 1),
    "when": STAMPS,
    "remark": [f"batch {k}" for k in range(100)],
    "Ts": pd.Series([4]),
}
INPUTS = {"curing time": np.repeat([1, 3, 7, 28], 25), "dose": np.tile(np.arange(10), 10)}


def test_a_table_takes_quantities_as_inputs_and_says_what_it_left():
    dataset = regression(signals().assign(**NOT_INPUTS, **INPUTS))
    assert dataset.input_names == ("u", *INPUTS)
    assert dataset.notes[0] == "Inputs: u, curing time, dose."
    assert all(f"{name} (" in dataset.notes[1] for name in NOT_INPUTS)
    assert regression(signals().assign(**NOT_INPUTS), inputs=["Zeit"]).input_names == ("Zeit",)


def test_one_odd_cell_does_not_silently_remove_an_input():
    frame = signals().astype(object).assign(v=SHUFFLED % 7)
    frame.loc[50, "u"] = "broken"
    with pytest.raises(NeuroevoError, match="row 52, column 'u' holds 'broken'"):
        regression(frame)


def test_duplicates_and_groups_stay_on_one_side_of_the_hold_out():
    dataset = regression(pd.concat([signals(50)] * 2))
    assert len(dataset.test[0]) == 20
    assert not set(dataset.train[0].inputs[:, 0]) & set(dataset.test[0].inputs[:, 0])
    batch = np.arange(100) % 10
    dataset = regression(signals().assign(y=batch, batch=batch), group="batch")
    assert dataset.input_names == ("u",)
    assert len(set(dataset.test[0].outputs[:, 0]) - set(dataset.train[0].outputs[:, 0])) == 2
    assert len(set(zip(dataset.groups, dataset.train[0].outputs[:, 0], strict=True))) == 8


def test_a_group_in_both_files_is_refused():
    test = saved(signals(10, 1).assign(batch=3.0), "b.csv")
    with pytest.raises(NeuroevoError, match="in both the training data and b"):
        regression(signals().assign(batch=SHUFFLED % 5), group="batch", test=test)


def test_rows_linked_by_a_group_or_by_equal_inputs_share_every_split():
    inputs, groups = np.array([[0.0], [1], [1], [2], [-0.0], [3]]), np.array([0, 1, 2, 2, 3, 4])
    assert related_rows(inputs, groups).tolist() == [0, 1, 1, 1, 0, 2]
    labels = SHUFFLED // 4
    folds, held = assign_folds(labels, 5, np.random.default_rng(0)), hold_out_rows(labels, 0.2)
    assert (np.bincount(folds).tolist(), held.sum()) == ([20] * 5, 20)
    assert len(set(zip(labels, folds, held, strict=True))) == 25


def test_one_fold_a_row_gives_the_leave_one_out_error_of_least_squares():
    frame = signals(8)
    x = np.column_stack([frame["u"], np.ones(8)])
    hat = x @ np.linalg.pinv(x)
    errors = (frame["y"] - hat @ frame["y"]) / (1 - np.diag(hat))
    result = linear_fit(regression(frame, folds=8, holdout=0)).result
    assert result["cv_rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)


def test_each_input_has_its_own_lags_and_one_acts_in_the_same_sample():
    frame = signals().assign(v=signals(seed=1)["u"])
    frame["y"] = (frame["u"] - 2 * frame["v"].shift(5)).fillna(0)
    lags = {"input_lags": [[0], [2, 5]], "output_lags": []}
    finished = linear_fit(narx(frame, inputs=["u", "v"], **lags))
    assert finished.outcome.solution.regressors == ((0, 0), (1, 2), (1, 5))
    assert finished.result["test_free_run_rmse"] < 1e-4


def test_a_series_with_no_input_is_scored_some_steps_ahead():
    y = signals(300)["y"].to_numpy().copy()
    for k in range(1, 300):
        y[k] += 0.8 * y[k - 1]
    finished = linear_fit(narx(pd.DataFrame({"y": y}), inputs=[], output_lags=1, steps_ahead=3))
    slope, constant = np.polyfit(y[:239], y[1:240], 1)
    ahead = slope**3 * y[239:-3] + constant * (1 + slope + slope**2)
    expected = np.sqrt(np.mean((ahead - y[242:]) ** 2))
    assert finished.result["test_steps_ahead_rmse"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inputs": None}, "must name its inputs"),
        ({"inputs": ["y"]}, "named twice"),
        ({"train": "missing.csv"}, "does not exist"),
        ({"test_rows": "90:200"}, "within 0:100"),
        ({"test_rows": "last"}, "START:STOP"),
        ({"test_outputs": ["u", "y"]}, "2 columns for 1 outputs"),
        ({"input_lags": [[1], [2]]}, "2 lists of lags for 1 signals"),
        ({"output_lags": [0]}, "output_lags"),
        ({"input_lags": 10**12}, "input_lags"),
        ({"max_lag": 10**12}, "max_lag"),
        ({"input_lags": 90}, "Too few rows"),
        ({"input_lags": 9, "warmup": 5}, "Raise warmup"),
    ],
)
def test_a_wrong_setting_is_explained(settings, message):
    with pytest.raises(NeuroevoError, match=message):
        narx(signals(), **settings)
