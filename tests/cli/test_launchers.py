"""Sweeps in other processes. Whatever the launcher, the results are the serial ones."""

import importlib.util
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.cli.support import (
    NEUROEVO,
    QUICK,
    TROUBLED,
    WITH_TROUBLE,
    folder_of,
    models,
    result_of,
    runs,
    started,
    wait_until,
    write_own_algorithm,
)

SWEEP = "-m algorithm=de,cauchy_de budget.generations=5 repeats=2"
TWO_WORKERS = "-m hydra/launcher=joblib hydra.launcher.n_jobs=2"
# Each worker says who it is and how many threads it may use, then waits to be stopped.
WAIT = """
import os, time
from neuroevo.common.threads import threads_for
(HERE / f"worker-{os.getpid()}").write_text(str(threads_for(9)))
for _ in range(6000):
    time.sleep(0.02)
"""


def waiting_workers():
    found = [file.read_text() for file in Path().glob("worker-*")]
    return len(found) == 2 and all(found) and found


def test_joblib_workers_share_the_cores_save_on_ctrl_c_and_resume(command):
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text(WAIT)
    line = f"{WITH_TROUBLE} seed=0,1,2"
    arguments = [*NEUROEVO, *shlex.split(f"{line} {TWO_WORKERS}")]
    with started(arguments, stderr=subprocess.PIPE) as sweep:
        threads = wait_until(waiting_workers)
        os.killpg(sweep.pid, signal.SIGINT)  # as a terminal does
        err = sweep.communicate(timeout=120)[1]
    assert sum(map(int, threads)) <= max(2, os.cpu_count())
    assert sweep.returncode == 130 and "resume=true" in err and "Traceback" not in err
    assert [(run.info.status, result_of(run)["generations"]) for run in runs()] == [
        ("KILLED", 10)
    ] * 2

    Path("trouble.py").unlink()
    subprocess.run([*arguments, "resume=true"], check=True, timeout=180)
    assert [run.info.status for run in runs()] == ["FINISHED"] * 3
    command(f"-m {line}")
    assert models(runs()[:3]) == models(runs()[3:])


@pytest.mark.slow
def test_workers_stop_when_the_sweep_is_killed(workspace):
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text(WAIT)
    with started([*NEUROEVO, *shlex.split(f"{WITH_TROUBLE} seed=0,1 {TWO_WORKERS}")]) as sweep:
        wait_until(waiting_workers)
        sweep.kill()
        wait_until(lambda: [run.info.status for run in runs()] == ["KILLED"] * 2, 60)


@pytest.mark.slow
def test_a_worker_that_dies_leaves_no_run_running(workspace):
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text("import os; os._exit(3)")
    arguments = [*NEUROEVO, *shlex.split(f"{WITH_TROUBLE} seed=0,1 {TWO_WORKERS}")]
    answer = subprocess.run(arguments, capture_output=True, text=True, timeout=180)
    assert answer.returncode == 1 and "resume=true" in answer.stderr
    assert "Traceback" not in answer.stderr
    assert {run.info.status for run in runs()} == {"KILLED"}


@pytest.mark.slow
def test_eight_commands_at_once_on_a_new_store(tmp_path):
    arguments = [*NEUROEVO, *QUICK.split()]
    commands = [subprocess.Popen(arguments, cwd=tmp_path) for _ in range(8)]
    assert [each.wait(timeout=600) for each in commands] == [0] * 8
    tracked = runs(f"sqlite:///{tmp_path}/mlflow.db")
    assert [run.info.status for run in tracked] == ["FINISHED"] * 8
    assert len({folder_of(run) for run in tracked}) == 8
    assert len(list(tmp_path.glob("outputs/*/model.json"))) == 8


@pytest.mark.slow
def test_submitit_equals_serial(command):
    pytest.importorskip("submitit")
    sweep = f"{write_own_algorithm()} {SWEEP}"
    assert command(f"{sweep} hydra/launcher=submitit_local").status == 0
    assert len(list(Path().glob("multirun/*/.submitit/*/*_result.pkl"))) == 2
    command(sweep)
    assert len(runs()) == 8 and models(runs()[:4]) == models(runs()[4:])


@pytest.mark.slow
def test_a_job_that_times_out_continues_when_requeued_or_resumed(command):
    pytest.importorskip("submitit")
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text("import signal; signal.raise_signal(signal.SIGUSR2)")
    # Each seed times out once, and the local executor requeues a job three times.
    line = f"-m {WITH_TROUBLE} repeats=4"
    status, _, err = command(f"{line} hydra/launcher=submitit_local hydra.launcher.timeout_min=5")
    assert status == 1 and "resume=true" in err
    assert [run.info.status for run in runs()] == [*["FINISHED"] * 3, "KILLED"]
    assert command(f"{line} resume=true").status == 0
    assert [run.info.status for run in runs()] == ["FINISHED"] * 4
    assert Path("generations.txt").read_text().split() == [*map(str, range(20))] * 4


@pytest.mark.slow
def test_ray_on_two_nodes_equals_serial_though_a_worker_dies(command, workspace):
    if not importlib.util.find_spec("ray"):
        pytest.skip("needs the ray extra")
    # Ray probes addresses outside the machine, so it gets a network of loopback alone.
    isolated = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("needs a private network namespace (unshare -n and ip)")
    sweep = f"{write_own_algorithm()} {SWEEP}"
    Path("server").mkdir()
    shutil.copy("mlflow.db", "server")
    with tempfile.TemporaryDirectory() as home:  # short, as Ray's sockets lie in it
        (Path(home) / "ray").mkdir()
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        environment = os.environ | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        script = [sys.executable, "-m", "tests.cli.ray_cluster", *shlex.split(sweep)]
        with started([*isolated, *script], env=environment) as cluster:
            assert cluster.wait(timeout=600) == 0
    on_ray = runs(f"sqlite:///{workspace}/server/mlflow.db")
    assert [run.info.status for run in on_ray] == ["FINISHED"] * 4
    assert len(list(Path("server").rglob("model.json"))) == 4
    assert len(list(Path().glob("node-*"))) == 2 and Path("died").exists()
    command(sweep)
    assert models(on_ray) == models(runs())
