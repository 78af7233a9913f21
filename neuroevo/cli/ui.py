"""`neuroevo ui`: MLflow's pages for the store, served on loopback."""

from __future__ import annotations

import contextlib
import logging
import signal
import socket
import warnings

from neuroevo.cli.parser import Parser
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.tracking import pages, recovery, store
from neuroevo.tracking.messages import say
from neuroevo.tracking.stopping import on_stop_signals
from neuroevo.tracking.tidying import tidy

_HOST = "127.0.0.1"
_USUAL_PORT = 5000


def main(arguments: list[str]) -> int:
    """Serve until Ctrl-C."""
    parser = Parser(prog="neuroevo ui", description="Browse the runs in MLflow.")
    parser.add_argument("--port", type=int, help=f"default: {_USUAL_PORT}, or any that is free")
    wanted = parser.parse_args(arguments).port
    uri = store.tracking_uri()
    if uri.startswith(("http://", "https://")):
        client = store.open_client(uri)
        page = pages.runs_page(experiment := _prepared_experiment(uri))
        with contextlib.suppress(store.DeniedError):
            page = pages.shared_view(client, experiment)
        say(f"Your server shows the runs at {store.without_password(uri).rstrip('/')}{page}")
        return 0
    with _listen(wanted) as listener:
        import waitress

        experiment = _prepared_experiment(uri)
        server = waitress.create_server(pages.application(uri, experiment), sockets=[listener])
        logging.getLogger("waitress").setLevel(logging.ERROR)  # it warns of every queue
        warnings.filterwarnings("ignore", module="mlflow")  # they are for its developers
        address = f"http://{_HOST}:{listener.getsockname()[1]}{pages.runs_page(experiment)}"
        with on_stop_signals(signal.default_int_handler), contextlib.suppress(KeyboardInterrupt):
            say(f"Open {address}\nCtrl-C stops it.")
            server.run()
    return 0


def _prepared_experiment(uri: str) -> str:
    """The experiment's id. A sweep that is under way or was killed has not tidied its runs."""

    client = store.open_client(uri)
    recovery.close_dead_runs(client)
    experiment = store.experiment_id(client)
    with contextlib.suppress(store.StoreError):  # a store may be read-only
        tidy(client, store.find_runs(client, "tags.judged_by != ''", experiment))
    return experiment


def _listen(wanted: int | None) -> socket.socket:
    require(wanted is None or 0 <= wanted < 2**16, "--port must be between 0 and 65535.")
    for port in (_USUAL_PORT, 0) if wanted is None else (wanted,):
        with contextlib.suppress(OSError):
            return socket.create_server((_HOST, port))
    raise NeuroevoError(f"Port {wanted} is taken or not allowed. Give another, or leave it out.")
