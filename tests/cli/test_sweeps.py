"""Sweeps in this process: grouping, failures, experiments, and figures made later."""

from pathlib import Path

import pytest

from neuroevo.search import recipe_files
from neuroevo.tracking import store
from tests.cli.support import (
    QUICK,
    TROUBLED,
    folder_of,
    models,
    runs,
    write_own_algorithm,
    write_table,
)


def test_a_sweep_groups_its_runs_and_equals_single_runs(command):
    answer = command("algorithm=de,debp -m mutation.factor=0.5 repeats=2 budget.generations=2")
    assert (answer.status, answer.err) == (0, "")
    assert "median" in answer.out and "neuroevo ui" in answer.out
    swept = runs()
    assert set(models(swept)) == {(name, seed) for name in ("de", "debp") for seed in "01"}
    assert len({run.data.tags["sweep"] for run in swept}) == 1
    assert not list(Path().rglob("*.png"))
    command("algorithm=de mutation.factor=0.5 seed=1 budget.generations=2 figures=false")
    single = runs()[-1]
    assert models([single]).items() <= models(swept).items()
    assert single.data.tags["sweep"] > swept[0].data.tags["sweep"]


def test_failures_stop_no_other_run_and_are_listed(command):
    Path("troubled.py").write_text(TROUBLED)
    Path("trouble.py").write_text("raise SystemExit('gave up')")
    status, out, err = command(
        "--plugin troubled.py -m algorithm=de mutation=troubled,de_rand_1 crossover.rate=7,0.5 "
        "repeats=2 budget.generations=12"
    )
    assert status == 1 and "6 runs failed" in err and "median" in out
    assert "gave up" in err and "crossover.rate=7" in err and "between 0 and 1" in err
    assert [run.info.status for run in runs()] == ["FAILED"] * 6 + ["FINISHED"] * 2
    assert all(run.data.tags["failure"] in err for run in runs()[:6])


def test_a_sweep_that_fails_for_one_reason_ends_with_that_reason(command):
    status, out, err = command("-m algorithm=de,pso network.nodes=0 repeats=2")
    assert (status, out) == (1, "")
    assert err.splitlines()[-1] == "error: network: nodes must be at least 1, not 0."


@pytest.mark.parametrize("experiment", recipe_files.options("experiment"))
def test_an_experiment_runs_its_sweep_even_without_the_flag(command, experiment):
    assert command(f"experiment={experiment} repeats=1 budget.generations=1").status == 0
    assert len({run.data.tags["settings_hash"] for run in runs()}) == len(runs()) > 1


def test_an_experiment_of_ones_own(command):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/sizes.yaml").write_text(
        "# @package _global_\nhydra: {sweeper: {params: {network.nodes: '2,3'}}}"
    )
    command(f"--config-dir mine experiment=sizes {QUICK}")
    assert [run.data.metrics["n_nodes"] for run in runs()] == [2, 3]


def test_a_recipe_of_ones_own_is_listed_and_swept_beside_the_others(command):
    flags = write_own_algorithm()
    assert "DE with heavy-tailed noise." in command(f"{flags} list algorithm").out
    assert command(f"{flags} -m algorithm=cauchy_de,pso budget.generations=2").status == 0
    assert [(run.data.tags["algorithm"], run.data.params["mutation.use"]) for run in runs()] == [
        ("cauchy_de", "cauchy"),
        ("pso", "pso"),
    ]


def test_figures_are_added_later_unless_the_data_changed(command):
    write_table("data.csv")
    command(f"{QUICK} repeats=2 problem=regression problem.train=data.csv problem.outputs=[y]")
    by_id, by_folder = runs()
    assert command(f"figures {by_id.info.run_id} {folder_of(by_folder)}").status == 0
    for run in (by_id, by_folder):
        for folder in (folder_of(run), store.run_folder(store.open_client(), run.info.run_id)):
            assert list(folder.glob("figures/*.png")) and (folder / "mlflow_model/MLmodel").exists()
    write_table("data.csv", seed=1)
    status, _, err = command(f"figures {by_id.info.run_id}")
    assert status == 1 and "data has changed" in err
    assert "There is no run" in command(f"figures {'0' * 32}").err


def test_slurm_is_refused_a_sqlite_store(command):
    pytest.importorskip("submitit")
    status, _, err = command(f"-m hydra/launcher=slurm {QUICK}")
    assert status == 1 and "mlflow server" in err
