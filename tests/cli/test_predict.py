import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from neuroevo import Dataset, Record
from neuroevo.analysis.intervals import FILE_NAME, encode_held_out_errors
from neuroevo.cli import main
from neuroevo.network.terms import Scaling
from neuroevo.tracking.store import experiment_id, open_client
from tests.models import plain_run, random_model, random_record

STATIC = random_model(outputs=("y", "w"))
DYNAMIC = random_model(lags=[[0], [2], [1, 2]])


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def prepared(model, rows=40):
    """Save the model, and give data for it."""
    model.save("model.json")
    names = model.input_names + model.output_names
    return pd.DataFrame(np.hstack(random_record(model, rows)), columns=names)


def predicted(frame, *options, model="model.json"):
    frame.to_csv("data.csv", index=False)
    assert main(["predict", model, "data.csv", "-o", "out.csv", *options]) == 0
    return pd.read_csv("out.csv")


def test_columns_are_matched_by_name_or_by_a_mapping(capsys):
    frame = prepared(STATIC)
    shuffled = pd.DataFrame({"V ": frame["v"], "note": "a", "speed=x": frame["u"]})
    out = predicted(shuffled, "--map", "u=speed=x")
    assert list(out) == ["y", "w"]
    np.testing.assert_allclose(out, STATIC.predict(frame), rtol=1e-13)
    assert capsys.readouterr().err == ""


def test_an_empty_cell_keeps_its_row(capsys):
    model = random_model()
    frame = prepared(model)
    frame.loc[7, "u"] = np.nan
    np.testing.assert_allclose(predicted(frame)["y"], model.predict(frame))
    assert "1 of 40 rows are nan" in capsys.readouterr().err


def test_inputs_outside_the_training_range_are_named(capsys):
    frame = prepared(STATIC)
    frame.loc[[3, 4], "v"] = 99
    predicted(frame)
    (remark,) = capsys.readouterr().err.splitlines()
    assert remark.startswith("'v' is outside its training range")
    assert "2 of 40 rows" in remark


def test_a_missing_value_code_is_named_and_not_predicted_from(capsys):
    frame = prepared(STATIC)
    frame.loc[[3, 4], "v"] = -9999
    assert np.flatnonzero(predicted(frame)["y"].isna()).tolist() == [3, 4]
    assert "Took -9999 for a missing value in 2 cell(s)." in capsys.readouterr().err


def test_each_way_to_run_a_dynamic_model():
    frame = prepared(DYNAMIC)
    inputs, outputs = np.hsplit(frame.to_numpy(), [2])
    for data, options, expected in [
        (frame, [], DYNAMIC.predict(inputs, outputs)),
        (frame, ["--steps", "4"], DYNAMIC.predict(inputs, outputs, 4)),
        (frame, ["--simulate"], plain_run(DYNAMIC, inputs, outputs[:2])),
        (frame, ["--warmup", "9"], plain_run(DYNAMIC, inputs, outputs[:9])),
        (frame[["u", "v"]], ["--start", "-1.5"], plain_run(DYNAMIC, inputs, [[-1.5]] * 2)),
    ]:
        np.testing.assert_allclose(predicted(data, *options)["y"], np.ravel(expected))


def test_the_error_of_a_free_run_is_printed(capsys):
    frame = prepared(DYNAMIC)
    errors = (predicted(frame, "--warmup", "5")["y"] - frame["y"])[5:]
    assert f"35 measured rows: y {np.sqrt(np.mean(errors**2)):.4g}" in capsys.readouterr().out


def test_a_time_column_keeps_lags_from_crossing_missing_samples(capsys):
    frame = prepared(DYNAMIC).assign(t=0.25 * np.arange(40))
    lost = frame.index.isin(range(10, 15))
    expected = predicted(frame.mask(pd.Series(lost), axis=0).assign(t=0))["y"][~lost]
    np.testing.assert_allclose(predicted(frame[~lost], "--time", "t")["y"], expected)
    assert expected.isna().sum() == 4
    assert "5 missing sample(s)" in capsys.readouterr().err
    frame.assign(t=frame.index).to_csv("data.csv", index=False)
    assert main(["predict", "model.json", "data.csv", "--time", "t"]) == 1
    assert "a time step of 1, and the model one of 0.25" in capsys.readouterr().err


@pytest.mark.parametrize("options", [["--simulate"], ["--steps", "8"]])
def test_a_model_with_no_inputs_keeps_its_time_across_missing_samples(options):
    frame = prepared(random_model(inputs=(), lags=[[1, 2]])).assign(t=0.25 * np.arange(40))
    lost = frame.index.isin(range(10, 15))
    expected = predicted(frame.assign(y=frame["y"].mask(lost)), *options)["y"][~lost]
    np.testing.assert_allclose(predicted(frame[~lost], "--time", "t", *options)["y"], expected)


def test_a_name_cannot_control_the_terminal(capsys):
    predicted(prepared(random_model(outputs=("y\x1b[2J",), lags=[[0], [2], [1]])))
    assert "measured rows: y [2J" in capsys.readouterr().out


def test_a_model_with_no_inputs_forecasts_past_the_file():
    model = random_model(inputs=(), lags=[[1, 3]])
    frame = prepared(model)
    expected = plain_run(model, np.empty((45, 0)), frame.to_numpy())[40:]
    np.testing.assert_allclose(predicted(frame, "--forecast", "5"), expected)


@pytest.mark.parametrize("source", ["run", "file"])
def test_an_interval_covers_new_rows_as_often_as_it_claims(source):
    frame = prepared(STATIC, rows=4000)
    noise = np.random.default_rng(0).standard_t(3, (4000, 2)) * [0.1, 5]
    frame[["y", "w"]] = STATIC.predict(frame) + noise
    held, new = frame[:2000], frame[2000:].reset_index(drop=True)
    if source == "run":
        record = Record(*np.hsplit(held.to_numpy(), [2]))
        dataset = Dataset((), (record,), ("u", "v"), ("y", "w"))
        Path(FILE_NAME).write_bytes(encode_held_out_errors(STATIC, dataset))
    held.to_csv("held.csv", index=False)
    out = predicted(new, "--interval", "0.8", *["--calibrate", "held.csv"] * (source == "file"))
    for name in ("y", "w"):
        inside = new[name].between(out[f"{name}_lower"], out[f"{name}_upper"])
        assert inside.mean() == pytest.approx(0.8, abs=0.03)


def test_training_data_cannot_calibrate(capsys):
    frame = prepared(STATIC)
    frame.to_csv("data.csv", index=False)
    replace(STATIC, scaling=Scaling.learn(pd.read_csv("data.csv").to_numpy())).save("model.json")
    assert main(["predict", "model.json", "data.csv", "--calibrate", "data.csv"]) == 1
    assert "too narrow" in capsys.readouterr().err


def test_names_stay_text_in_the_header():
    model = random_model(outputs=("=1+2", 'a,"b"\nc', "3"))
    frame = prepared(model)
    assert list(predicted(frame[["u", "v"]])) == ["'=1+2", 'a,"b"\nc', "column 3"]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (STATIC, ["-o", "./data.csv"], "would destroy the input data.csv"),
        (STATIC, ["-o", "model.json"], "would destroy the input model.json"),
        (STATIC, ["--map", "u=speed"], "no column 'speed'"),
        (STATIC, ["--map", "speed=u"], "Choose NAME from"),
        (STATIC, ["-o", "out.ods"], "not written"),
        (STATIC, ["--simulate"], "static"),
        (STATIC, ["--interval"], "--calibrate"),
        (STATIC, ["--interval", "95", "--calibrate", "data.csv"], "between 0 and 1"),
        (DYNAMIC, ["--map", "y=level"], "--start"),
        (DYNAMIC, ["--steps", "0"], "--steps must be"),
        (DYNAMIC, ["--steps", "2", "--simulate"], "Choose one"),
        (DYNAMIC, ["--steps", "99"], "needs 100 complete rows"),
        (DYNAMIC, ["--warmup", "1"], "2 or more"),
        (DYNAMIC, ["--start", "1", "2"], "Give 1"),
        (DYNAMIC, ["--forecast", "3"], "no inputs"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(model, options, message, capsys):
    prepared(model).to_csv("data.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(["predict", "model.json", "data.csv", "-o", "out.csv", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_model_may_be_a_folder_or_a_run(workspace):
    frame, client = prepared(STATIC), open_client()
    run = client.create_run(experiment_id(client)).info.run_id
    client.log_artifact(run, "model.json")
    for model in (".", run, f"runs:/{run}", f"runs:/{run}/model.json"):
        np.testing.assert_allclose(predicted(frame, model=model), STATIC.predict(frame))


def test_latest_is_the_model_that_was_written_last(capsys):
    frame = prepared(STATIC)
    for age, folder, model in [(9, "outputs/b", DYNAMIC), (1, "mine", STATIC), (5, "a", DYNAMIC)]:
        Path(folder).mkdir(parents=True)
        model.save(f"{folder}/model.json")
        Path(folder, "result.json").write_text("{}")
        os.utime(f"{folder}/model.json", (100 - age, 100 - age))
    np.testing.assert_allclose(predicted(frame, model="latest"), STATIC.predict(frame))
    assert "mine" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "kind"), [([], "one step ahead"), (["--simulate"], "a simulation in free run")]
)
def test_a_printed_table_is_told_apart_too(options, kind, capsys):
    prepared(DYNAMIC).to_csv("data.csv", index=False)
    assert main(["predict", "model.json", "data.csv", *options]) == 0
    printed = capsys.readouterr()
    assert kind in printed.err and len(printed.out.splitlines()) == 41


@pytest.mark.parametrize(
    ("name", "read"),
    [("a.xlsx", pd.read_excel), ("a.parquet", pd.read_parquet), ("a.TSV", pd.read_table)],
)
def test_the_suffix_names_the_format_and_names_stay_text(name, read):
    model = random_model(outputs=("=1+2", "w"))
    frame = prepared(model)
    frame.loc[39, "u"] = np.nan
    frame.to_csv("data.csv", index=False)
    assert main(["predict", "model.json", "data.csv", "-o", name]) == 0
    np.testing.assert_allclose(read(name), model.predict(frame))
    assert read(name).columns[0].endswith("=1+2")


def test_a_model_file_needs_no_heavy_library_and_prints_only_the_table():
    prepared(STATIC).to_csv("data.csv", index=False)
    script = (
        "import sys; from neuroevo.cli import main; main(['predict', 'model.json', 'data.csv']);"
        "sys.exit(sorted({'mlflow', 'sklearn', 'hydra', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (lines[0], len(lines)) == ("y,w", 41)


def test_start_and_forecast_set_hidden_states_from_what_is_known():
    states = {"states": 2, "innovation_lags": [1], "warmup": 9}
    model = random_model(lags=[[0], [2], [1]], **states)
    inputs = prepared(model)[["u", "v"]]
    stood = np.vstack([np.tile(inputs[:1], (7, 1)), inputs])
    expected = plain_run(model, stood, np.full((9, 1), 2.5))[7:]
    np.testing.assert_allclose(predicted(inputs, "--start", "2.5"), expected)

    model = random_model(inputs=(), lags=[[1]], **states)
    frame = prepared(model)
    expected = plain_run(model, np.empty((45, 0)), frame.to_numpy())[40:]
    np.testing.assert_allclose(predicted(frame, "--forecast", "5"), expected, rtol=1e-12)
