"""What version 0.1.0 stored still opens whole.

The archive is a project folder in which 0.1.0 ran these commands on made-up data. Its path and
its host's name were then replaced. `expected/` holds what 0.1.0's `predict --interval` wrote.

    neuroevo fit table.csv --output y algorithm=lm ... hydra.run.dir=outputs/static
    neuroevo fit plant.csv --dynamic --input u --output y algorithm=lm ... outputs/dynamic
    neuroevo -m algorithm=de,pso problem=lin_lee repeats=2 ... hydra.sweep.dir=multirun/sweep
"""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neuroevo
from neuroevo.tracking import store
from tests.cli.support import QUICK, runs

ARCHIVE = Path(__file__).with_name("project_of_0.1.0.tar.xz")


@pytest.fixture
def project(workspace):
    """The working directory, to which that folder has been moved."""
    shutil.unpack_archive(ARCHIVE, workspace, filter="data")
    return workspace


def id_of(name):
    return Path("outputs", name, "run_id.txt").read_text().strip()


def expected(name):
    return pd.read_csv(f"expected/{name}.csv")


@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize(
    ("run", "arguments", "answer"),
    [
        ("static", "table.csv", "static_predicted"),
        ("dynamic", "plant.csv", "dynamic_predicted"),
        ("dynamic", "plant.csv --simulate", "dynamic_simulated"),
    ],
)
def test_predictions_and_intervals_are_the_same(command, project, run, arguments, answer, by_id):
    model = id_of(run) if by_id else f"outputs/{run}"
    assert command(f"predict {model} {arguments} --interval 0.9 -o now.csv").status == 0
    then = expected(answer)
    np.testing.assert_allclose(pd.read_csv("now.csv")[then.columns], then, rtol=1e-9, atol=1e-12)


def test_the_models_load_and_export(command, project):
    table, plant = pd.read_csv("table.csv"), pd.read_csv("plant.csv")
    static = neuroevo.load("outputs/static/model.json").predict(table[["a", "b"]].to_numpy())
    np.testing.assert_allclose(np.ravel(static), expected("static_predicted").y, atol=1e-12)
    assert command("export outputs/dynamic --format python -o plant.py").status == 0
    exported = runpy.run_path("plant.py")["predict"](plant[["u"]], plant[["y"]])
    np.testing.assert_allclose(np.ravel(exported), expected("dynamic_predicted").y, atol=1e-12)


def test_figures_are_added_to_a_run(command, project):
    answer = command(f"figures {id_of('dynamic')}")
    assert (answer.status, answer.err) == (0, "")
    for folder in (
        Path("outputs/dynamic"),
        store.run_folder(store.open_client(), id_of("dynamic")),
    ):
        assert len(list(folder.glob("figures/*.png"))) > 2
        assert (folder / "mlflow_model/MLmodel").is_file()


def test_the_store_has_its_runs_with_their_files_and_takes_new_ones(command, project):
    client = store.open_client()
    assert [run.info.status for run in runs()] == ["FINISHED"] * 6
    for run in runs():
        files = store.run_folder(client, run.info.run_id)
        result = json.loads((files / "result.json").read_text())
        assert result["test_rmse"] == run.data.metrics["test_rmse"]
        assert neuroevo.load(files / "model.json").n_parameters == result["n_parameters"]
    assert command(QUICK).status == 0
    assert len(runs()) == 7 and len({run.info.experiment_id for run in runs()}) == 1


def test_the_sweep_is_reported(command, project):
    answer = command("report --metric test_rmse")
    assert (answer.status, answer.err) == (0, "")
    assert "1.055" in answer.out and "0.768" in answer.out  # the medians that 0.1.0 printed
    assert list(Path("report").glob("*.html"))


def test_a_new_run_replaces_an_old_one_in_its_folder(command, project):
    Path("outputs/static/notes.txt").write_text("mine")
    assert command(f"{QUICK} problem=wavelet hydra.run.dir=outputs/static").status == 0
    assert json.loads(Path("outputs/static/result.json").read_text())["problem"] == "wavelet"
    assert Path("outputs/static/notes.txt").read_text() == "mine"
    Path("outputs/dynamic/equations.txt").write_text("mine")  # 0.1.0 wrote none
    assert (
        "equations.txt would be replaced" in command(f"{QUICK} hydra.run.dir=outputs/dynamic").err
    )


def test_an_unfinished_run_starts_again_and_says_so(command, project):
    store.open_client().set_terminated(runs()[2].info.run_id, "KILLED")
    status, _, err = command(f"{QUICK} problem=lin_lee resume=true")
    assert status == 0 and "starts again, as version 0.1.0 left it unfinished" in err
