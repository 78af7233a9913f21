import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from neuroevo import NarxRegressor, NeuroevoError, load
from neuroevo.cli import main
from neuroevo.tasks.table_problems import Narx

N = 400
K = np.arange(N)
RNG = np.random.default_rng(0)
U = np.repeat(RNG.uniform(-1, 1, N // 10), 10).round(3)
CLEAN = pd.DataFrame({"u": U, "y": lfilter([0, 0.2], [1, -0.8], U).round(6)})
LINEAR = {"nodes": 1, "activations": ["linear"], "input_lags": 1, "output_lags": 1}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(*frames, **settings):
    files = [f"{number}.csv" for number in range(len(frames))]
    for frame, file in zip(frames, files, strict=True):
        frame.to_csv(file, index=False)
    return Narx(train=files, inputs=["u"], outputs=["y"], holdout=0, **settings).load()


def rows_of(dataset, number=0):
    return np.hstack([dataset.train[number].inputs, dataset.train[number].outputs])


def timed(times, name="time", frame=CLEAN):
    return pd.concat([pd.DataFrame({name: times}), frame], axis=1)


def stamps(start, step, zone=None):
    return pd.date_range(start, periods=N, freq=step, tz=zone)


def first_order(times, u, lag=15.0):
    """The exact response to an input that is held from each time to the next."""
    y = np.zeros(len(u))
    for k, step in enumerate(np.diff(times), 1):
        y[k] = u[k - 1] + (y[k - 1] - u[k - 1]) * np.exp(-step / lag)
    return pd.DataFrame({"time": times, "u": u, "y": y})


def local(step):
    return stamps("2021-10-30 22:00", step, "Europe/Berlin").tz_localize(None)


EVEN = timed(K / 10)
SWAPPED = np.r_[:50, 51, 50, 52:N]
SAME_AS_CLEAN = {
    "numbers": (EVEN, 0.1),
    "any name": (timed(K / 10, "Zeit"), 0.1),
    "last column": (CLEAN.assign(Zeit=K / 10), 0.1),
    "epoch seconds": (CLEAN.assign(logged=1.7e9 + K / 10), 0.1),
    "rounded": (timed((K * 10 / 3).round()), 10 / 3),
    "stamped late": (timed(K + RNG.uniform(0, 0.3, N)), 1),
    "whole seconds": (timed(stamps("2024", "250ms").floor("s")), 0.25),
    "months": (timed(stamps("1990", "MS")), 2629800),
    "day first": (timed(stamps("2024-01-30", "h").strftime("%d/%m/%Y %H:%M")), 3600),
    "months, day first": (timed(stamps("1990", "MS").strftime("%d/%m/%Y")), 2629800),
    "bare midnights": (
        timed(stamps("2024", "h").strftime("%d.%m.%Y %H:%M").str.removesuffix(" 00:00")),
        3600,
    ),
    "twelve hours": (timed(stamps("2024", "h").strftime("%m/%d/%Y %I:%M:%S %p")), 3600),
    "two-digit years": (timed(stamps("2024-01-30", "h").strftime("%d/%m/%y %H:%M")), 3600),
    "elapsed": (timed(pd.to_timedelta(K, "min")), 60),
    "past midnight": (timed(stamps("2024-01-30 23:00", "min").strftime("%H:%M:%S")), 60),
    "date beside time": (
        timed(stamps("2024", "h").date, "day", timed(stamps("2024", "h").time, "hour")),
        3600,
    ),
    "offsets": (timed(stamps("2021-03-27", "h", "Europe/Berlin")), 3600),
    "newest first": (timed(stamps("2024", "min"))[::-1], 60),
    "shuffled": (EVEN.sample(frac=1, random_state=0), 0.1),
    "swapped": (EVEN.iloc[SWAPPED], 0.1),
    "overlapping exports": (pd.concat([EVEN[:250], EVEN[200:]]), 0.1),
    "every row twice": (EVEN.iloc[np.repeat(K, 2)], 0.1),
    "a corrected row": (pd.concat([EVEN[:100], EVEN[100:101].assign(y=9), EVEN[100:]]), 0.1),
    "autumn, hourly": (timed(local("h")), 3600),
    "autumn, each quarter": (timed(local("15min")), 900),
    "autumn, newest first": (timed(local("15min"))[::-1], 900),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_a_clock_is_found_and_gives_the_clean_rows(form):
    frame, step = SAME_AS_CLEAN[form]
    dataset = loaded(frame)
    np.testing.assert_array_equal(rows_of(dataset), CLEAN)
    assert dataset.dynamics.sample_time == pytest.approx(step, rel=1e-3)
    (note,) = dataset.notes
    assert note.startswith("Time is the column")


@pytest.mark.parametrize(
    "other",
    [
        {"meter": np.cumsum(3 + U)},
        {"cooling": 80 * np.exp(-K / 300)},
        {"sample": K},
        {"remaining": N - K},
        {"batch": K // 40},
        {"cycle time": RNG.uniform(1, 2, N)},
        {"cycle time": RNG.integers(1, 9, N)},
        {"address": [f"10.0.0.{k % 200}" for k in K]},
    ],
    ids=lambda other: next(iter(other)),
)
def test_other_columns_are_not_taken_for_the_time(other):
    dataset = loaded(pd.DataFrame(other).join(CLEAN))
    np.testing.assert_array_equal(rows_of(dataset), CLEAN)
    assert (dataset.dynamics.sample_time, dataset.notes) == (None, ())


def test_a_remark_among_the_times_is_left_out_and_a_faulty_time_is_reported():
    remark = pd.DataFrame({"time": ["pump on"]})
    np.testing.assert_array_equal(rows_of(loaded(pd.concat([EVEN[:99], remark, EVEN[99:]]))), CLEAN)
    with pytest.raises(NeuroevoError, match="row 101, column 'time' holds 'pump on'"):
        loaded(pd.concat([EVEN[:99], remark.assign(u=1, y=2), EVEN[99:]]))


def test_a_clock_can_be_declined():
    np.testing.assert_array_equal(rows_of(loaded(EVEN[::-1], time=False)), CLEAN[::-1])


@pytest.mark.parametrize("name", ["time", "sample"])
def test_missing_samples_are_empty_rows_and_one_line_covers_all_records(name):
    kept = (K % 65 < 50) & (K != 20)
    frame = timed(K, name)[kept]
    dataset = loaded(frame, frame)
    for number in range(2):
        np.testing.assert_array_equal(
            rows_of(dataset, number), CLEAN.where(pd.Series(kept), axis=0)
        )
    (note,) = dataset.notes
    assert f"{2 * (~kept).sum()} missing sample(s)" in note


def test_a_clock_that_starts_again_splits_the_rows():
    rows = rows_of(loaded(timed(K % 200 / 10)))
    np.testing.assert_array_equal(np.vstack([rows[:200], rows[-200:]]), CLEAN)
    assert len(rows) >= N + 20 and np.isnan(rows[200:-200]).all()


@pytest.mark.parametrize(
    "steps",
    [
        RNG.uniform(0.7, 1.3, N),
        RNG.exponential(1, N),
        np.where(K < 201, 1, 2),
        np.where(K < 250, 1, 2),
        np.where(K < 150, 3, 1),
        np.where(K < 370, 1, 60),
        np.where(K % 100 == 99, 30, RNG.uniform(0.7, 1.3, N)),
    ],
    ids=["jitter", "random", "halved", "halved late", "tripled", "idle", "jitter and gaps"],
)
def test_uneven_rows_obey_the_plant_on_the_grid(steps):
    dataset = loaded(first_order(np.cumsum(steps), U))
    (u, y), pole = rows_of(dataset).T, np.exp(-dataset.dynamics.sample_time / 15)
    errors = y[1:] - pole * y[:-1] - (1 - pole) * u[:-1]
    assert np.isfinite(errors).sum() > N / 2
    assert np.sqrt(np.nanmean(errors**2)) < 0.005


def test_records_at_two_rates_share_one_grid_and_another_unit_is_refused():
    fast, slow = (first_order(K * step, U) for step in (1, 2))
    dataset = loaded(fast, slow)
    assert dataset.dynamics.sample_time == 2
    np.testing.assert_allclose(rows_of(dataset)[:200], fast[["u", "y"]][::2])
    with pytest.raises(NeuroevoError, match="one rate and one unit"):
        loaded(fast, fast.assign(time=K * 1000))


@pytest.fixture(scope="module")
def plant():
    frame = CLEAN.set_index(stamps("2024", "2s"))[K % 65 < 50][::-1]
    return NarxRegressor("lm", generations=10, random_state=0, **LINEAR).fit(frame[["u"]], frame.y)


def test_an_index_is_the_clock_in_python(plant):
    assert plant.model_.sample_time == 2
    assert any("reversed the rows" in note for note in plant.notes_)
    frame = CLEAN.set_index(pd.to_timedelta(2 * K, "s"))[::-1]
    run = plant.simulate(frame[["u"]], frame.y[-3:])
    np.testing.assert_allclose(run, frame.y, atol=1e-4)
    holed = frame[K % 100 != 50]
    assert plant.score(holed[["u"]], holed.y) > 1 - 1e-6
    plant.save("model.json")
    for model in (plant, load("model.json")):
        errors = model.predict(holed[["u"]], holed.y) - holed.y
        assert errors.isna().sum() == 5 and errors.abs().max() < 1e-4


def test_a_model_never_runs_silently_at_another_rate(plant, capsys):
    fast = first_order(K, U, lag=-2 / np.log(0.8))
    frame = fast.set_index(pd.to_timedelta(fast.time, "s"))
    with pytest.warns(UserWarning, match="another rate"):
        np.testing.assert_allclose(
            plant.simulate(frame.u, frame.y[:1])[::2], fast.y[::2], atol=1e-4
        )
    with pytest.raises(NeuroevoError, match="time step of 60, and the model one of 2"):
        plant.predict(CLEAN.set_index(stamps("2024", "min")).u)
    plant.save("model.json")
    fast.assign(time=stamps("2024", "s"))[::-1].to_csv("fast.csv", index=False)
    assert main(["predict", "model.json", "fast.csv", "--simulate", "-o", "out.csv"]) == 0
    assert "another rate" in capsys.readouterr().err
    np.testing.assert_allclose(pd.read_csv("out.csv").y[::-1][::2], fast.y[::2], atol=1e-4)
    timed(2000 * K, "time_ms").to_csv("ms.csv", index=False)
    assert main(["predict", "model.json", "ms.csv", "--simulate", "-o", "out.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("out.csv").y, CLEAN.y, atol=1e-4)


def test_frames_are_matched_by_the_names_of_the_fit(plant):
    assert plant.feature_names_in_.tolist() == ["u"]
    for X, y in [(CLEAN[["y"]], CLEAN.y), (CLEAN[["u"]], CLEAN[["u"]])]:
        for method in (plant.predict, plant.simulate, plant.score):
            with pytest.raises(NeuroevoError, match="lack the columns"):
                method(X, y)
    assert plant.score(CLEAN[["y", "u"]], CLEAN.y.rename("other")) > 0.999


def test_weights_follow_their_rows():
    dataset = loaded(EVEN.assign(w=K % 3)[::-1], weights="w")
    np.testing.assert_array_equal(dataset.train[0].weights, K % 3)
    assert dataset.fingerprint() != loaded(EVEN).fingerprint()
    for weights, message in [(K - 1, "negative"), (0 * K, "zero"), (K * np.nan, "empty|finite")]:
        with pytest.raises(NeuroevoError, match=message):
            loaded(EVEN.assign(w=weights), weights="w")
        with pytest.raises(NeuroevoError, match=message):
            NarxRegressor().fit([U, U], [U, U], sample_weight=[weights, weights])
