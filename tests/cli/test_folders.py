"""A run's folder and the project's: users' own files, two commands at once, moves and copies."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from neuroevo.tracking import store
from tests.cli.support import (
    NEUROEVO,
    QUICK,
    TROUBLED,
    WITH_TROUBLE,
    folder_of,
    runs,
    write_table,
)

FIT = f"fit data.csv --output y {QUICK}"


@pytest.mark.parametrize("name", ["curve.csv", "model.json", "config.json", "result.json"])
def test_a_file_that_no_run_wrote_is_never_replaced(command, name):
    write_table("data.csv")
    shutil.copy("data.csv", name)
    status, _, err = command(f"{FIT} hydra.run.dir=.")
    assert status == 1 and f"{name} would be replaced" in err and not runs()
    assert Path(name).read_bytes() == Path("data.csv").read_bytes()


def test_a_file_is_kept_that_took_the_place_of_a_runs_or_is_read_by_this_run(command):
    command(f"{QUICK} budget.generations=50 hydra.run.dir=.")
    fit = f"fit curve.csv --input seconds --output error {QUICK} hydra.run.dir=."
    for change in (lambda: None, lambda: write_table("curve.csv", header="seconds,b,error")):
        change()
        before = Path("curve.csv").read_bytes()
        assert "curve.csv would be replaced" in command(fit).err
        assert Path("curve.csv").read_bytes() == before


def test_a_file_that_appears_during_the_search_is_kept_and_so_is_the_fit(command, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text("(HERE / 'out/model.json').write_text('mine')")
    status, _, err = command(f"{WITH_TROUBLE} figures=false hydra.run.dir=out")
    [rescued] = Path().glob("neuroevo-*/model.json")
    assert status == 1 and rescued.parent.name in err
    assert Path("out/model.json").read_text() == "mine"


def test_a_sweep_keeps_a_users_multirun_yaml(command):
    Path("multirun.yaml").write_text("mine: true")
    assert "multirun.yaml would be replaced" in command(f"-m {QUICK} hydra.sweep.dir=.").err
    assert Path("multirun.yaml").read_text() == "mine: true"


def test_a_folder_named_twice_holds_the_later_run_and_the_users_own_files(command):
    own = [Path("out/figures/my_plot.png"), Path("out/mine.txt")]
    own[0].parent.mkdir(parents=True)
    for file in own:
        file.write_text("private")
    command(f"{QUICK} figures=true hydra.run.dir=out")
    assert Path("out/figures/convergence.png").exists() and Path("out/mlflow_model").exists()
    command(f"{QUICK} hydra.run.dir=out seed=1")
    assert json.loads(Path("out/result.json").read_text())["seed"] == 1
    assert list(Path("out/figures").iterdir()) == own[:1] and not Path("out/mlflow_model").exists()
    assert all(file.exists() and not list(Path("mlruns").rglob(file.name)) for file in own)

    Path("out/figures/convergence.png").write_text("private")
    assert "convergence.png would be replaced" in command("figures out").err
    assert Path("out/figures/convergence.png").read_text() == "private"


@pytest.mark.parametrize("first", ["hydra.run.dir=out/0", "-m hydra.sweep.dir=out"])
def test_a_second_command_in_a_folder_is_refused(command, first):
    second = [*NEUROEVO, *QUICK.split(), "hydra.run.dir=out/0"]
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text(
        f"import subprocess\nsecond = subprocess.run({second}, capture_output=True, text=True)\n"
        "(HERE / 'second.txt').write_text(f'{second.returncode} {second.stderr}')"
    )
    assert command(f"{WITH_TROUBLE} figures=false {first}").status == 0
    said = Path("second.txt").read_text()
    assert said.startswith("1 error: Another") and "is using the folder out/0" in said
    assert [run.data.params["mutation.use"] for run in runs()] == ["troubled"]


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_project_is_moved_or_copied_whole(command, workspace, monkeypatch, carry):
    old, new = workspace / "old", workspace / "it's 100% new"
    old.mkdir()
    shutil.move("mlflow.db", old)
    monkeypatch.chdir(old)
    write_table("data.csv")
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    command(FIT)
    stopped = f"{QUICK} problem=wavelet"
    assert command(f"{WITH_TROUBLE} figures=false").status == 130
    Path("trouble.py").unlink()
    carry(old, new)
    monkeypatch.chdir(new)
    left = {file: file.stat().st_mtime_ns for file in old.rglob("*")}

    first = runs()[0]
    assert command(f"export {first.info.run_id} --format c -o model.c").status == 0
    assert command(f"figures {first.info.run_id}").status == 0
    assert command(f"{WITH_TROUBLE} figures=false resume=true").status == 0
    assert command(stopped).status == 0
    assert command(shlex.join(shlex.split(first.data.tags["command"])[1:])).status == 0
    assert runs()[-1].data.params["problem.train"].count(str(new)) == 1
    assert [run.info.status for run in runs()] == ["FINISHED"] * 4
    client = store.open_client()
    for run in runs():
        assert folder_of(run).is_relative_to(new)
        assert "model.json" in [each.path for each in client.list_artifacts(run.info.run_id)]
    assert {file: file.stat().st_mtime_ns for file in old.rglob("*")} == left
    assert old.exists() == (carry is shutil.copytree)


def test_the_demo_and_its_report_leave_nothing_that_git_does_not_ignore(command, workspace):
    if not shutil.which("git"):
        pytest.skip("needs git")
    Path("mlflow.db").unlink()
    assert command("-m experiment=demo repeats=1 budget.evaluations=50").status == 0
    assert command("report").status == 0
    subprocess.run(["git", "init", "--quiet"], check=True)
    ignored = f"--exclude-from={Path(__file__).parents[2] / '.gitignore'}"
    assert subprocess.check_output(["git", "ls-files", "--others", ignored]) == b""
