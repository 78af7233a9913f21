"""Single runs: their files, their record in MLflow and their refusals."""

import csv
import errno
import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

import neuroevo
from neuroevo.cli.run import run_with_problem
from neuroevo.search import registry
from neuroevo.tracking import run_folder, store
from tests.cli.support import (
    CAUCHY,
    NEUROEVO,
    QUICK,
    TROUBLED,
    WITH_TROUBLE,
    folder_of,
    free_port,
    result_of,
    runs,
    write_table,
)


def test_a_run_is_saved_tracked_drawn_and_packaged(command, monkeypatch):
    import mlflow
    import pandas as pd

    write_table("data.csv")
    answer = command(
        "algorithm=de problem=regression problem.train=data.csv problem.outputs=[y] seed=3 "
        "budget.generations=200 crossover.rate=0.9"
    )
    assert (answer.status, answer.err) == (0, "")
    [run] = runs()
    result, folder, client = result_of(run), folder_of(run), store.open_client()
    assert run.info.status == "FINISHED"
    assert run.info.run_id in answer.out and f"{result['test_rmse']:.4g}" in answer.out
    assert (result["algorithm"], result["seed"], result["evaluations"]) == ("de", 3, 20 * 201)
    for name in ("train_rmse", "test_mse", "test_rmse", "test_nrmse", "n_parameters", "seconds"):
        assert run.data.metrics[name] == result[name]
    assert run.data.params["crossover.rate"] == "0.9"
    assert run.data.params["mutation.factor"] == "0.6"  # a default is tracked too
    assert run.data.params["problem.train"] == str(Path("data.csv").absolute())
    assert run.data.tags["version.numpy"] == np.__version__

    with (folder / "curve.csv").open() as file:
        curve = {int(row["evaluations"]): float(row["error"]) for row in csv.DictReader(file)}
    tracked = {m.step: m.value for m in client.get_metric_history(run.info.run_id, "best_error")}
    assert len(curve) == 201 and (min(tracked), max(tracked)) == (20, 4200)
    for step, error in tracked.items():
        assert error == min(curve[evaluations] for evaluations in curve if evaluations <= step)

    artifacts = store.run_folder(client, run.info.run_id)
    for name in ("model.json", "result.json", "config.json", "curve.csv"):
        assert (artifacts / name).read_bytes() == (folder / name).read_bytes()
    assert list(artifacts.glob("figures/*.png"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri())
    packaged = mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/mlflow_model")
    rows = pd.DataFrame({"a": [0.1, -0.5], "b": [0.3, 0.2]})
    expected = neuroevo.load(folder / "model.json").predict(rows.to_numpy())
    np.testing.assert_allclose(np.ravel(packaged.predict(rows)), expected.ravel())


def test_a_function_has_a_point_and_no_model(command):
    Path("f.py").write_text("def bowl(x):\n    return ((x - 1) ** 2).sum()\n")
    problem = "problem=function problem.file=f.py problem.name=bowl problem.bounds=[[-5,5],[-5,5]]"
    answer = command(f"algorithm=de figures=false {problem}")
    [run] = runs()
    assert answer.status == 0 and "Best value" in answer.out
    np.testing.assert_allclose(result_of(run)["x"], [1, 1], atol=1e-3)
    assert not (folder_of(run) / "model.json").exists()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("algorithm=dee", ["'dee'", "debp"]),
        ("algorithm.name=debp", ["algorithm.name is 'debp'", "would run is auto"]),
        ("algorithm=de 'algorithm={name:pso}'", ["algorithm takes a name"]),
        ("algorithm=de ++algorithm.name=debp --cfg job", ["would run is de"]),
        ("algorithm=null", ["algorithm takes a name"]),
        ("algorithm=de mutation=nope", ["'nope'", "de_rand_1"]),
        ("algorithm=de mutation.factor=big", ["factor", "a number"]),
        ("algorithm=de crossover.rate=2", ["rate", "between 0 and 1"]),
        ("algorithm=pso mutation.factor=1", ["pso has no setting 'factor'", "inertia"]),
        ("algorithm=de algorithm.population=2", ["at least 4", "algorithm.population"]),
        ("algorithm.settings.binomal.rate=1", ["'binomal'", "binomial"]),
        ("budget.generation=3", ["'generation'", "generations"]),
        ("population=30", ["algorithm.population"]),
        ("+generations=30", ["budget.generations"]),
        ("+repeat=30", ["'repeat'", "repeats"]),
        ("+algorithm.size=30", ["'size'", "population"]),
        ("budget=3", ["budget is a section"]),
        ("problem.train=a.csv", ["problem=narx"]),
        ("problem=regression problem.train=a.csv problem.outputs=[y]", ["a.csv", "not exist"]),
        ("problem=regression 'problem.outputs=[a (m)]'", ["quotes", "neuroevo fit"]),
        ("seed=-1", ["seed must be at least 0"]),
        ("'seed=${nothing}'", ["nothing"]),
        ("repeats=0", ["repeats must be at least 1"]),
        ("algorithm=de,pso", ["Add -m"]),
        ("-m experiment=demo,debp_paper", ["one at a time"]),
        ("-m algorithm=de,pso mutation.factor=0.5", ["algorithm.settings"]),
        ("--plugin gone.py", ["gone.py", "not exist"]),
        ("--sweep", ["--sweep", "--help"]),
        ("ui --port x", ["--port", "neuroevo ui --help"]),
        ("figures", ["RUN", "neuroevo figures --help"]),
        ("--config-dir gone", ["gone is not a folder"]),
        ("-m algorithm=de,pso --cfg job", ["shows one run"]),
        ("reprot", ["'reprot'", "--help"]),
    ],
)
def test_bad_input_gets_one_line(command, line, words):
    status, out, err = command(line)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert all(word in err for word in words), err


def test_a_plugins_fault_fails_the_run_with_its_place(command):
    Path("troubled.py").write_text(TROUBLED.replace("self.calls += 1", "{}['rate']"))
    status, _, err = command(WITH_TROUBLE)
    [run] = runs()
    assert (status, err.count("\n"), run.info.status) == (1, 1, "FAILED")
    assert "KeyError: 'rate' (troubled.py, line" in run.data.tags["failure"] in err
    assert run.data.params["mutation.use"] == "troubled"


def test_a_broken_plugin_is_named_and_spares_the_others(command):
    Path("cauchy.py").write_text(CAUCHY)
    Path("broken.py").write_text("import no_such_module")
    answer = command(f"--plugin broken.py {QUICK} --plugin cauchy.py mutation=cauchy")
    assert answer.status == 0 and "broken.py" in answer.err and "no_such_module" in answer.err
    assert runs()[0].data.tags["algorithm"] == "de[mutation=cauchy]"


def test_a_name_registered_twice_is_an_error(command):
    Path("twice.py").write_text(CAUCHY.replace('"cauchy"', '"binomial"'))
    status, _, err = command(f"--plugin twice.py {QUICK}")
    assert status == 1 and "registered twice" in err


def test_a_file_name_needs_no_quotes_for_hydra(command):
    write_table("données (1).csv")
    line = f"{QUICK} problem=regression 'problem.train=données (1).csv' problem.outputs=[y]"
    assert command(line).status == 0


def test_plain_data_never_meets_hydras_grammar(workspace):
    name, file = "${oc.env:HOME} [a=b] ???", "${seed}, 'x'.csv"
    write_table(file, header=f"a,b,{name}")
    problem = {"use": "regression", "train": file, "outputs": [name]}
    assert run_with_problem(problem, [*QUICK.split(), "problem.holdout=0.5"]) == 0
    [run] = runs()
    assert neuroevo.load(folder_of(run) / "model.json").output_names == (name,)
    assert run.data.params["problem.holdout"] == "0.5"


def test_runs_go_on_after_their_experiment_is_deleted(command):
    command(QUICK)
    client = store.open_client()
    client.delete_experiment(runs()[0].info.experiment_id)
    assert command(f"{QUICK} repeats=2").status == 0
    assert [client.get_experiment(run.info.experiment_id).name for run in runs()] == [
        "neuroevo-2"
    ] * 2


def test_a_server_that_is_down_loses_no_fit(command, monkeypatch):
    address = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@{address}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    status, out, err = command(f"{QUICK} hydra.run.dir=out")
    assert status == 1 and f"{address} is down" in err and "secret" not in out + err
    assert neuroevo.load("out/model.json").n_nodes == 10
    status, out, err = command(f"{QUICK} repeats=2")
    assert (status, out) == (1, "") and "is down" in err  # a sweep does not start


def test_a_store_that_fills_up_loses_no_fit(command, monkeypatch):
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    def full(*arguments, **options):
        database = sqlite3.connect(":memory:")
        try:
            database.executescript("PRAGMA max_page_count = 1; CREATE TABLE more (x)")
        except sqlite3.Error as error:
            raise MlflowException("as MLflow wraps it") from error

    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "log_batch", full)
        status, _, err = command(f"{QUICK} hydra.run.dir=out")
    assert status == 1 and "is full" in err and "The fit is saved in" in err
    assert neuroevo.load("out/model.json").n_nodes == 10
    command(QUICK)
    assert [run.info.status for run in runs()] == ["KILLED", "FINISHED"]


@pytest.mark.parametrize("room_elsewhere", [True, False])
def test_a_full_disk_loses_no_fit(command, monkeypatch, workspace, room_elsewhere):
    def write_if_room(file, content):
        if not room_elsewhere or file.parent.name == "out":
            raise OSError(errno.ENOSPC, "No space left on device", str(file))
        file.write_bytes(content)

    monkeypatch.setattr(run_folder, "write_atomically", write_if_room)
    monkeypatch.setattr("tempfile.tempdir", str(workspace))
    status, out, err = command(f"{QUICK} hydra.run.dir=out")
    assert status == 1 and "The disk is full" in err
    if room_elsewhere:
        [model] = workspace.glob("neuroevo-*/model.json")
        assert str(model.parent) in err
    else:
        (model := workspace / "copied.json").write_text(out.splitlines()[0])
    assert neuroevo.load(model).n_nodes == 10


def test_cfg_shows_the_settings_that_the_run_then_has(command):
    line = f"{QUICK} crossover.rate=0.9"
    shown = yaml.safe_load(command(f"{line} --cfg job").out)
    assert not runs() and (shown["mutation"]["factor"], shown["crossover"]["rate"]) == (0.6, 0.9)
    assert "Files: outputs/" in command(f"{line} hydra.job.chdir=true").out
    config = json.loads((folder_of(runs()[0]) / "config.json").read_text())
    assert shown.keys() - config.keys() == {"seed", "repeats", "resume", "threads", "figures"}
    assert all(config[key] == shown[key] for key in shown.keys() & config.keys())


def test_threads_limits_the_run(command):
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text(
        "from neuroevo.common.threads import threads_for\n"
        "(HERE / 'n').write_text(str(threads_for(9)))"
    )
    command(f"{WITH_TROUBLE} figures=false threads=3")
    assert Path("n").read_text() == "3"


def test_help_fits_one_screen_and_imports_nothing_heavy():
    script = "import sys; from neuroevo.cli import main; main(['--help']); print(*sys.modules)"
    answer = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    *lines, modules = answer.stdout.splitlines()
    assert 10 < len(lines) <= 24 and max(map(len, lines)) <= 80
    assert not {"numpy", "numba", "hydra", "mlflow"} & set(modules.split())


def test_list_shows_every_plugin_with_its_settings(command):
    Path("cauchy.py").write_text(CAUCHY)
    out = command("--plugin cauchy.py list").out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    at = lines.index("cauchy Add heavy-tailed noise to every weight.")
    assert lines[at + 1] == "scale=0.1"
    described = {line.split()[0] for line in lines if " " in line}
    assert {*registry.registered(), "debp", "demo"} <= described and "Broken" not in out
    assert "binomial" not in command("list problem").out


def test_a_label_from_a_file_never_names_another_recipe(command):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/mislabelled.yaml").write_text(
        "# @package _global_\nalgorithm: {name: debp}"
    )
    status, _, err = command(f"--config-dir mine experiment=mislabelled {QUICK}")
    assert status == 1 and "would run is de" in err and not runs()


def test_a_console_that_lacks_a_letter_gets_its_escape(workspace):
    write_table("data.csv", header="a,b,\u0394T")
    fit = [*NEUROEVO, "fit", "data.csv", "--output", "\u0394T", *QUICK.split(), "hydra.run.dir=out"]
    console = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for line in (fit, [*NEUROEVO, "export", "out", "--format", "equation"]):
        answer = subprocess.run(line, env=console, capture_output=True)
        assert answer.returncode == 0, answer.stderr
        assert rb"\u0394T" in answer.stdout or "\u0394T".encode() in answer.stdout
