import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from neuroevo import load
from neuroevo.cli.fit import parse
from tests.cli import support

QUICK = "algorithm=lm network.nodes=2 budget.generations=20 figures=false"


@pytest.fixture
def frame(workspace):
    """An estimation and a validation record side by side, with awkward names."""
    u = np.random.default_rng(0).uniform(-1, 1, (2, 120))
    y = np.tanh(np.roll(u, 1, axis=1))
    columns = {"flow (m3/s)": u[0], "${level}, [m]": y[0], "uVal": u[1], "yVal": y[1]}
    pd.DataFrame(columns).to_csv("rig=1 (a).csv", sep=";", decimal=",", index=False)
    return pd.DataFrame(columns)


def test_a_file_goes_to_a_model_whose_free_run_predict_repeats(frame, command):
    answer = command(
        "fit 'rig=1 (a).csv' --dynamic --input 'flow (m3/s)' --output '${level}, [m]' --warmup 7 "
        f"--test-input uVal --test-output yVal --sample-time 4 {QUICK} hydra.run.dir=run"
    )
    assert answer.status == 0, answer.err
    model = load("run/model.json")
    assert (*model.input_names, *model.output_names, model.sample_time) == (*frame.columns[:2], 4)
    maps = "--map 'flow (m3/s)=uVal' --map '${level}, [m]=yVal'"
    assert command(f"predict run 'rig=1 (a).csv' {maps} --warmup 7 -o out.csv").status == 0
    errors = (pd.read_csv("out.csv").iloc[:, 0] - frame["yVal"])[7:]
    reported = json.loads(Path("run/result.json").read_text())["test_free_run_rmse"]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(reported, rel=1e-6)
    assert reported < 0.05


def test_flags_and_overrides_give_the_same_model(frame, command):
    frame.set_axis(list("abcd"), axis=1).to_csv("a.csv", index=False)
    flags = command(f"fit a.csv --output d --test-rows 100: {QUICK} hydra.run.dir=one")
    assert "Inputs: a, b, c." in flags.out
    problem = "problem=regression problem.train=a.csv problem.outputs=[d] problem.test_rows=100:"
    assert command(f"{problem} {QUICK} hydra.run.dir=other").status == 0
    assert Path("one/model.json").read_text() == Path("other/model.json").read_text()


def test_a_file_is_swept_with_a_plugin_and_a_recipe_of_ones_own(frame, command):
    sweep = "-m algorithm=de,cauchy_de budget.generations=5"
    assert (
        command(f"{support.write_own_algorithm()} fit 'rig=1 (a).csv' --output yVal {sweep}").status
        == 0
    )
    assert [run.info.status for run in support.runs()] == ["FINISHED"] * 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dynamic", "or --no-input"),
        ("--warmup many", "See neuroevo fit --help"),
        ("--input uVal speed", "repeat the flag"),
        ("--dynamic --no-input --sample-time inf", "positive number"),
        ("--warmup 5", "Add --dynamic"),
        ("--input speed", "no column 'speed'. Choose from 'flow (m3/s)'"),
        ("--decimal point", "row 2"),
        ("--test 'rig=1 (a).csv'", "repeats the training data"),
    ],
)
def test_a_mistake_gets_one_line(flags, message, frame, command):
    answer = command(f"fit 'rig=1 (a).csv' --output yVal {flags} {QUICK}")
    (line,) = answer.err.splitlines()
    assert answer.status != 0 and message in line


def test_flags_for_states_weights_and_no_clock_become_settings():
    flags = "a.csv --dynamic --input u --output y --states 0 --weights w --no-time"
    problem, overrides = parse(flags.split())
    assert (problem["weights"], problem["time"], overrides) == ("w", False, ["network.states=0"])
