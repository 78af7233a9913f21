"""Stores that are old, crowded, slow, served or shared."""

import contextlib
import re
import shlex
import shutil
import socket
import sqlite3
import threading
from pathlib import Path

import pytest

import neuroevo
from neuroevo.tracking import recorder, store
from tests.cli.support import QUICK, TROUBLED, WITH_TROUBLE, mlflow_server, runs


def dump(file):
    with contextlib.closing(sqlite3.connect(file)) as database:
        return list(database.iterdump())


@pytest.mark.parametrize("line", ["report --list", "ui --port 0", QUICK, f"{QUICK} repeats=2"])
def test_an_older_store_is_never_upgraded(command, monkeypatch, line):
    from mlflow.store.tracking.dbmodels.initial_models import Base
    from sqlalchemy import create_engine

    Base.metadata.create_all(engine := create_engine("sqlite:///old.db"))  # MLflow's first schema
    engine.dispose()
    before = dump("old.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///old.db")
    status, _, err = command(line)
    assert status == 1 and "older MLflow" in err and "mlflow db upgrade sqlite:///" in err
    assert dump("old.db") == before
    assert len(list(Path().rglob("model.json"))) == (line == QUICK)


def test_runs_are_found_among_over_a_thousand_experiments(command):
    command(f"{QUICK} repeats=2")
    with contextlib.closing(sqlite3.connect("mlflow.db")) as database, database:
        database.executemany(
            "INSERT INTO experiments (name, artifact_location, lifecycle_stage, creation_time) "
            "VALUES (?, '', 'active', 9e12)",
            [(f"newer {number}",) for number in range(1100)],
        )
    status, out, _ = command(f"{QUICK} repeats=2 resume=true")
    assert (status, out.count("finished before")) == (0, 2)
    assert len(neuroevo.read_runs()) == 2


@pytest.mark.parametrize("call", ["search_experiments", "create_run", "log_batch"])
def test_the_search_goes_on_while_the_store_hangs(command, monkeypatch, call):
    """The call returns only when the search has reached its tenth generation."""
    from mlflow import MlflowClient

    real, late = getattr(MlflowClient, call), []

    def hanging(*arguments, **options):
        for _ in range(3000):
            if Path("tenth").exists():
                return real(*arguments, **options)
            threading.Event().wait(0.01)
        late.append(call)
        raise TimeoutError

    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text("(HERE / 'tenth').touch()")
    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, call, hanging)
        patch.setattr(recorder, "_SECONDS_BETWEEN_UPDATES", 0)
        patch.setattr(recorder, "_patience", lambda uri: 0.05)  # as with a server
        assert command(f"{WITH_TROUBLE} figures=false").status == 0
    [run] = runs()
    steps = [p.step for p in store.open_client().get_metric_history(run.info.run_id, "best_error")]
    assert not late and run.info.status == "FINISHED" and {20, 100, 420} <= set(steps)


def test_a_server_that_never_answers_loses_no_fit(command, monkeypatch):
    monkeypatch.setattr(recorder, "_PATIENCE_SECONDS", 0.05)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        status, _, err = command(f"{QUICK} hydra.run.dir=out")
    assert status == 1 and "is down or cannot be reached" in err and "The fit is saved in" in err
    assert neuroevo.load("out/model.json").n_nodes == 10


@pytest.mark.slow
def test_the_documented_server_keeps_runs_that_then_open_without_it(
    command, workspace, monkeypatch
):
    page = (Path(__file__).parents[2] / "docs/sweeps.md").read_text("utf-8")
    host = re.search(r"MLFLOW_TRACKING_URI=http://([\w-]+):5000", page)[1]
    [serving] = [shlex.split(line) for line in page.splitlines() if line.startswith("mlflow serv")]
    allowed = serving[serving.index("--allowed-hosts") + 1].replace(":5000", ":*")
    resolve = socket.getaddrinfo  # every name is this machine
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: resolve("127.0.0.1", *rest))
    monkeypatch.setenv("no_proxy", "*")
    with mlflow_server(workspace, "--allowed-hosts", allowed) as uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.replace("127.0.0.1", "another-name"))
        assert "--allowed-hosts" in command(f"{QUICK} repeats=2").err
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := uri.replace("127.0.0.1", host))
        assert command(f"{QUICK} repeats=2").status == 0
        shutil.rmtree("outputs")
        assert command(f"figures {runs()[0].info.run_id}").status == 0
        assert command(f"{QUICK} repeats=2 resume=true").out.count("finished before") == 2
        assert uri in command("ui").out
    assert list(Path("mlartifacts").rglob("figures/*.png"))

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert command(f"{QUICK} repeats=3 resume=true").status == 0
    assert neuroevo.read_curves().run_id.nunique() == 3
    for run in runs():
        assert command(f"export {run.info.run_id} --format equation").status == 0
    assert len(list(Path("mlartifacts").rglob("model.json"))) == 3  # where a server finds them


@pytest.mark.slow
def test_two_users_sweep_on_a_server_with_logins(command, workspace, monkeypatch):
    from mlflow.server.auth.client import AuthServiceClient

    def log_in(user, experiment):
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", f"password of {user}")
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", experiment)

    sweep = f"-m {QUICK} mutation.factor=0.3,0.9"
    keys = {"MLFLOW_FLASK_SERVER_SECRET_KEY": "k" * 32}
    keys["MLFLOW_AUTH_ADMIN_PASSWORD"] = "password of admin"
    with mlflow_server(workspace, "--app-name", "basic-auth", **keys) as uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        assert "MLFLOW_TRACKING_USERNAME" in command(sweep).err
        log_in("admin", "first")
        for user in ("first", "second"):
            AuthServiceClient(uri).create_user(user, f"password of {user}")

        log_in("first", "first")
        assert command(sweep).status == 0
        client, dead = store.open_client(), runs()[0].info.run_id
        client.update_run(dead, "RUNNING")

        log_in("second", "second")
        assert command(sweep).status == 0
        assert command(f"{sweep} resume=true").out.count("finished before") == 2
        assert [run.info.status for run in runs()] == ["RUNNING", *["FINISHED"] * 3]

        log_in("second", "first")
        status, _, err = command(f"{sweep} resume=true")
        assert status == 1 and "MLFLOW_EXPERIMENT_NAME" in err and len(runs()) == 4
        assert uri in command("ui").out
