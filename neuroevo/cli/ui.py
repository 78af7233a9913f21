"""`neuroevo ui`: MLflow's pages for the store, served on loopback."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time

from neuroevo.cli.parser import Parser
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.tracking import recovery, store
from neuroevo.tracking.messages import say
from neuroevo.tracking.stopping import on_stop_signals

_HOST = "127.0.0.1"
_USUAL_PORT = 5000
# MLflow's table of runs shows no tag or metric until it is asked to. A saved view asks.
_VIEW = "neuroevo"
_COLUMNS = {
    "tags": ("algorithm", "problem", "seed"),
    "metrics": ("best_value", "test_rmse", "test_free_run_rmse", "train_rmse", "n_parameters"),
}


def main(arguments: list[str]) -> int:
    """Serve until Ctrl-C."""
    parser = Parser(prog="neuroevo ui", description="Browse the runs in MLflow.")
    parser.add_argument("--port", type=int, help=f"default: {_USUAL_PORT}, or any that is free")
    wanted = parser.parse_args(arguments).port
    uri = store.tracking_uri()
    served = uri.startswith(("http://", "https://"))
    port = None if served else _free_port(wanted)
    client = store.open_client(uri)
    recovery.close_dead_runs(client)
    experiment = store.experiment_id(client)
    columns = [f"{kind}.`{name}`" for kind, names in _COLUMNS.items() for name in names]
    with store.store_errors(uri):
        view = json.dumps({"selectedColumns": columns})
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{_VIEW}", view)
    page = (
        f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={_VIEW}"
    )
    if port is None:
        say(f"Your server shows the runs at {store.without_password(uri).rstrip('/')}{page}")
        return 0
    return _serve(uri, port, page)


def _free_port(wanted: int | None) -> int:
    require(wanted is None or 0 <= wanted < 2**16, "--port must be between 0 and 65535.")
    for port in (_USUAL_PORT, 0) if wanted is None else (wanted,):
        try:
            with socket.create_server((_HOST, port)) as probe:
                return int(probe.getsockname()[1])
        except OSError:
            continue
    raise NeuroevoError(f"Port {wanted} is taken or not allowed. Give another, or leave it out.")


def _serve(uri: str, port: int, page: str) -> int:
    command = [sys.executable, "-m", "mlflow", "server", "--host", _HOST, "--port", str(port)]
    command += ["--workers", "1", "--no-serve-artifacts", "--uvicorn-opts", "--log-level error"]
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": uri,  # as a flag, its password would show among the processes
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    say("Starting MLflow...")
    # A healthy server prints banners and tracebacks, so its output is shown only if it ends.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            with on_stop_signals(signal.default_int_handler):
                while server.poll() is None and not _answers(port):
                    time.sleep(0.1)
                if server.poll() is None:
                    say(f"Open http://{_HOST}:{port}{page}\nCtrl-C stops it.")
                server.wait()
        except KeyboardInterrupt:
            server.terminate()
            return 0
        log.seek(0)
        last = store.without_password(log.read().strip().rpartition("\n")[2])
    raise NeuroevoError(f"MLflow's server ended with status {server.returncode}: {last}")


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
