"""Helpers for tests of the command line."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from neuroevo.tracking.store import open_client

NEUROEVO = [sys.executable, "-m", "neuroevo"]
QUICK = "algorithm=de budget.generations=5 figures=false"

CAUCHY = '''
from dataclasses import dataclass
from neuroevo import Mutation, register

@register("cauchy")
@dataclass
class Cauchy(Mutation):
    """Add heavy-tailed noise to every weight."""

    scale: float = 0.1

    def mutate(self, offspring, search):
        noise = search.rng.standard_cauchy(offspring.weights.shape)
        return offspring.with_weights(offspring.weights + self.scale * noise)
'''

CAUCHY_DE = """# @package _global_
# DE with heavy-tailed noise.
defaults: [de, _self_, {override /mutation: cauchy}]
algorithm: {name: cauchy_de}
"""


def write_own_algorithm():
    """An operator and a recipe that uses it. Returns the flags that bring them in."""
    Path("cauchy.py").write_text(CAUCHY)
    Path("mine/algorithm").mkdir(parents=True)
    Path("mine/algorithm/cauchy_de.yaml").write_text(CAUCHY_DE)
    return "--plugin cauchy.py --config-dir mine"


# Notes each generation, and at generation 10 runs `trouble.py` if the test has written one.
TROUBLED = """
from dataclasses import dataclass, field
from pathlib import Path
from neuroevo import Mutation, register

HERE = Path(__file__).parent

@register("troubled")
@dataclass
class Troubled(Mutation):
    calls: int = field(default=0, init=False)

    def mutate(self, offspring, search):
        self.calls += 1
        with (HERE / "generations.txt").open("a") as log:
            print(search.generation, file=log)
        if search.generation == 10 and (HERE / "trouble.py").exists():
            exec((HERE / "trouble.py").read_text(), {"search": search, "HERE": HERE})
        noise = search.rng.normal(size=offspring.weights.shape)
        return offspring.with_weights(offspring.weights + noise / self.calls)
"""
WITH_TROUBLE = "--plugin troubled.py algorithm=de mutation=troubled budget.generations=20"


def write_table(path, header="a,b,y", seed=0):
    x = np.random.default_rng(seed).uniform(-1, 1, (60, 2))
    rows = np.column_stack([x, x[:, 0] * x[:, 1]])
    np.savetxt(path, rows, delimiter=",", header=header, comments="", encoding="utf-8")


def runs(uri=None):
    """All runs in a store, oldest first."""
    client = open_client(uri)
    experiments = [each.experiment_id for each in client.search_experiments()]
    return list(client.search_runs(experiments, order_by=["attributes.start_time ASC"]))


def folder_of(run):
    return Path(run.data.tags["folder"])


def result_of(run):
    return json.loads((folder_of(run) / "result.json").read_text())


def models(some_runs):
    """The text of each run's model, by algorithm and seed."""
    return {
        (run.data.tags["algorithm"], run.data.tags["seed"]): (
            folder_of(run) / "model.json"
        ).read_text()
        for run in some_runs
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


@contextlib.contextmanager
def started(command, **options):
    """A process in a group of its own, which is ended with all its children."""
    with subprocess.Popen(command, start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def mlflow_server(folder, *flags, **variables):
    """The address of a server on loopback, which keeps its runs and artifacts in the folder."""
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--workers", "1"]
    command += ["--port", str(port), "--backend-store-uri", f"sqlite:///{folder}/mlflow.db", *flags]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | variables
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with started(command, cwd=folder, env=environment, **quiet) as server:
        wait_until(lambda: server.poll() is not None or answers(port))
        assert server.poll() is None, "the server did not start"
        yield f"http://127.0.0.1:{port}"
