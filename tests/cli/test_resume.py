"""Ctrl-C, `kill -9` and `resume=true`."""

import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

import neuroevo
from neuroevo.analysis import scoring
from neuroevo.tracking import stopping
from tests.cli.support import (
    CAUCHY,
    NEUROEVO,
    QUICK,
    TROUBLED,
    WITH_TROUBLE,
    folder_of,
    models,
    result_of,
    runs,
    write_table,
)

# Seed 0 passes, and seed 1 gets the signal.
AT_THE_SECOND_SEED = """
import os, signal, time
if (HERE / "passed").exists():
    {}
(HERE / "passed").touch()
"""


def generations_run():
    """Since the last call."""
    generations = [int(line) for line in Path("generations.txt").read_text().split()]
    Path("generations.txt").unlink()
    return generations


@pytest.mark.parametrize("name", ["SIGINT", "SIGUSR2"])  # Slurm's warning of a time-out
def test_a_signal_keeps_the_best_model_and_resume_continues_to_the_same_result(command, name):
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text(AT_THE_SECOND_SEED.format(f"signal.raise_signal(signal.{name})"))
    status, _, err = command(f"{WITH_TROUBLE} repeats=3")
    assert status == 130 and "resume=true" in err
    finished, killed = runs()
    assert (finished.info.status, killed.info.status) == ("FINISHED", "KILLED")
    assert result_of(killed)["stop_reason"] == "interrupted"
    assert neuroevo.load(folder_of(killed) / "model.json").n_nodes == 10

    Path("trouble.py").unlink()
    generations_run()
    assert command(f"{WITH_TROUBLE} repeats=3 resume=true").status == 0
    assert generations_run() == [*range(11, 20), *range(20)]
    resumed = runs()
    assert [run.info.status for run in resumed] == ["FINISHED"] * 3
    assert len({run.data.tags["sweep"] for run in resumed}) == 1
    assert resumed[1].data.metrics["train_rmse"] == result_of(resumed[1])["train_rmse"]
    assert not list(Path().rglob("*.pickle"))

    command(f"{WITH_TROUBLE} repeats=3")
    assert models(runs()[3:]) == models(resumed)


def test_ctrl_c_breaks_off_a_generation_that_does_not_end(command):
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text(
        "import signal, time\nsignal.raise_signal(signal.SIGINT)\n"
        "for _ in range(6000): time.sleep(0.01)"
    )
    status, out, _ = command(WITH_TROUBLE)
    [run] = runs()
    assert (status, run.info.status, result_of(run)["generations"]) == (130, "KILLED", 10)
    assert "interrupted" in out


def test_ctrl_c_keeps_a_model_that_is_slow_to_score(command, monkeypatch):
    score = scoring.score

    def slowly(*arguments):
        for _ in range(40):
            time.sleep(0.01)
        return score(*arguments)

    monkeypatch.setattr(scoring, "score", slowly)
    monkeypatch.setattr(stopping, "_PATIENCE_SECONDS", 0.1)
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    status, out, _ = command(WITH_TROUBLE)
    assert status == 130 and "resume=true" in out
    assert neuroevo.load(folder_of(runs()[0]) / "model.json").n_nodes == 10


def test_resume_after_kill_9(command):
    Path("troubled.py").write_text(
        TROUBLED.replace("self.calls += 1", "self.calls += 1; pause(search)")
        + "def pause(search):\n"
        + "    if search.generation == 7 and (HERE / 'trouble.py').exists():\n"
        + "        import time; time.sleep(2.1)\n"  # so that a checkpoint falls due
    )
    Path("trouble.py").write_text(AT_THE_SECOND_SEED.format("os.kill(os.getpid(), signal.SIGKILL)"))
    line = f"-m {WITH_TROUBLE} repeats=2"
    assert subprocess.run([*NEUROEVO, *shlex.split(line)]).returncode == -signal.SIGKILL
    assert [run.info.status for run in runs()] == ["FINISHED", "RUNNING"]

    command(QUICK)  # any later command closes it
    assert runs()[1].info.status == "KILLED"
    Path("trouble.py").unlink()
    generations_run()
    assert command(f"{line} resume=true").status == 0
    assert generations_run() == list(range(8, 20))
    assert [run.info.status for run in runs()] == ["FINISHED"] * 3
    assert "failure" not in runs()[1].data.tags
    command(line)
    assert models(runs()[3:]) == models(runs()[:2])


def test_a_damaged_checkpoint_means_starting_again(command):
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text("import signal; signal.raise_signal(signal.SIGTERM)")
    assert command(WITH_TROUBLE).status == 130
    [checkpoint] = Path().rglob("*.pickle")
    checkpoint.write_bytes(checkpoint.read_bytes()[:100])
    Path("trouble.py").unlink()
    status, _, err = command(f"{WITH_TROUBLE} figures=false resume=true")
    assert status == 0 and "starts again" in err
    assert [result_of(run)["generations"] for run in runs()] == [20]


@pytest.mark.parametrize(
    ("change", "overrides", "reused"),
    [
        (lambda: None, "threads=1 mutation.scale=0.1", True),
        (lambda: None, "mutation.scale=0.2", False),
        (lambda: None, "problem.holdout=0.3", False),
        (lambda: write_table("data.csv", seed=1), "", False),
        (lambda: write_table("data.csv", header="b,a,y"), "", False),
        (lambda: Path("cauchy.py").write_text(CAUCHY.replace("+ self", "- 2 * self")), "", False),
    ],
    ids=["nothing", "operator", "problem", "data", "names", "code"],
)
def test_only_an_identical_run_is_reused(command, change, overrides, reused):
    write_table("data.csv")
    Path("cauchy.py").write_text(CAUCHY)
    line = f"--plugin cauchy.py {QUICK} mutation=cauchy resume=true"
    line += " problem=regression problem.train=data.csv problem.outputs=[y]"
    command(line)
    change()
    answer = command(f"{line} {overrides}")
    assert (answer.status, "finished before" in answer.out) == (0, reused)
    assert len(runs()) == (1 if reused else 2)
