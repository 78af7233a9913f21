"""What MLflow's pages show of a run: its name, its curve, its description and its command."""

import json
import math
import shlex
from pathlib import Path

import numpy as np
import pytest

import neuroevo
from neuroevo.search.run import CurvePoint
from neuroevo.tracking import store
from neuroevo.tracking.curve_grid import GridCurve
from tests.cli.support import QUICK, folder_of, result_of, runs, write_own_algorithm, write_table

BOWL = "problem=function problem.file=f.py problem.name=bowl problem.bounds=[[-5,5],[-5,5]]"


def write_bowl():
    Path("f.py").write_text("def bowl(x):\n    return ((x - 1) ** 2).sum()\n")


def curve_of(run):
    points = store.open_client().get_metric_history(run.info.run_id, "best_error")
    return sorted((point.step, point.value) for point in points)


def test_the_grid_has_the_least_error_within_each_step():
    errors = {0: math.inf, 9: math.nan, 11: 5.0, 13: 7.0, 14: 3.0, 21: 1.0}
    curve = [CurvePoint(0, evaluations, 0.0, error) for evaluations, error in errors.items()]
    grid = GridCurve()
    assert grid.points(curve[:4]) == [(11, 5.0), (12, 5.0)]
    later = [(13, 5.0), *((step, 3.0) for step in range(14, 21)), (22, 1.0)]
    assert grid.points(curve, finished=True)[2:] == later


@pytest.mark.parametrize(
    "line",
    [
        "algorithm=ga budget.generations=30",
        f"algorithm=de {BOWL} budget.target=1e-3",  # the seeds end far apart
        f"algorithm=de {BOWL.replace('bowl', 'rim')} budget.generations=20",  # and start so
    ],
)
def test_the_seeds_of_an_algorithm_share_their_steps_and_never_rise(command, line):
    write_bowl()
    with Path("f.py").open("a") as file:
        file.write("def rim(x):\n    return bowl(x) if x[0] > 4.7 else float('inf')\n")
    assert command(f"{line} repeats=4").status == 0
    curves = np.array([curve_of(run) for run in runs()])
    steps, errors = curves[..., 0], curves[..., 1]
    assert (steps == steps[0]).all() and (np.diff(steps) > 0).all()
    assert (np.diff(errors) <= 0).all() and errors.max() < 1e3
    assert len(set(errors.mean(axis=0))) > 5


def test_variants_are_named_as_in_the_report_and_still_resume(command):
    line = f"-m {QUICK} mutation.factor=0.3,0.9"
    command(line)
    names = ["de (mutation.factor=0.3)", "de (mutation.factor=0.9)"]
    assert [run.data.tags["algorithm"] for run in runs()] == names
    assert [run.info.run_name for run in runs()] == [f"{name} lin_lee seed 0" for name in names]
    assert command(f"{line} repeats=2 resume=true").out.count("finished before") == 2
    assert sorted(run.data.tags["algorithm"] for run in runs()) == sorted(names * 2)
    assert sorted(neuroevo.read_runs().algorithm) == sorted(names * 2)


def test_a_function_value_has_its_logarithm_beside_it(command):
    write_bowl()
    command(f"algorithm=de {BOWL} figures=false")
    metrics = runs()[0].data.metrics
    assert 10 ** metrics["log10_best_value"] == pytest.approx(metrics["best_value"], 0.02, 0)


def test_the_description_has_the_summary_the_equations_and_the_command(command):
    out = command(f"{QUICK} network.nodes=2").out
    [run] = runs()
    note = run.data.tags["mlflow.note.content"]
    equations = (folder_of(run) / "equations.txt").read_text()
    summary = out.partition("\nFiles:")[0].splitlines()[1:]
    for line in (*summary, *equations.splitlines(), run.data.tags["command"]):
        assert not line or f"    {line}" in note.splitlines()
    assert "linear" in note and "one step ahead" in note and "free runs" in note

    command(f"{QUICK} network.nodes=120")
    note = runs()[1].data.tags["mlflow.note.content"]
    assert "too long" in note and runs()[1].data.tags["command"] in note


@pytest.mark.parametrize(
    "line",
    [
        "fit 'my, ${data}.csv' --output 'y (it'\\''s \"1\")' --input 2 --train-rows 5:55 "
        f"{QUICK} seed=3 problem.holdout=0.3",
        "-m experiment=debp_paper algorithm=gabp seed=4 repeats=2 budget.generations=1",
        "--plugin cauchy.py --config-dir mine -m algorithm=cauchy_de network=sigmoid_7 "
        "mutation.scale=0.2,1e-5 crossover=null budget.generations=2",
        "-m algorithm=de[mutation=de_best_1,mutation.factor=0.4] budget.generations=2",
        f"{QUICK} {BOWL}",
    ],
    ids=["fit", "experiment", "plugins", "variant", "function"],
)
def test_the_tag_command_repeats_that_one_run_from_any_folder(command, monkeypatch, line):
    write_table("my, ${data}.csv", header='2,b,"y (it\'s ""1"")"')
    write_own_algorithm(), write_bowl()
    assert command(line).status == 0
    before = runs()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri())
    monkeypatch.chdir("mine")
    program, _, arguments = before[-1].data.tags["command"].partition(" ")
    assert program == "neuroevo" and command(f"{arguments} figures=false").status == 0
    [again] = runs()[len(before) :]
    first, second = (result_of(run) | {"seconds": 0} for run in (before[-1], again))
    assert first == second and again.data.params == before[-1].data.params
    assert set(shlex.split(again.data.tags["command"])) >= set(shlex.split(arguments))


def test_optuna_tunes_by_the_training_error_and_goes_on_after_a_failure(command):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    import yaml

    write_table("data.csv")
    status, out, err = command(
        f"fit data.csv --output y {QUICK} repeats=2 -m hydra/sweeper=optuna hydra.sweep.dir=tuned "
        "hydra/sweeper/sampler=grid crossover.rate=0.1,0.9,7 'network.activations=[tanh,linear]'"
    )
    assert status == 1 and "2 runs failed" in err and "between 0 and 1" in err
    errors = {}
    for run in runs():
        if run.info.status == "FINISHED":
            result = json.loads((folder_of(run) / "result.json").read_text())
            errors.setdefault(run.data.params["crossover.rate"], []).append(result["train_rmse"])
    rate = min(errors, key=lambda rate: np.mean(errors[rate]))
    best = yaml.safe_load(Path("tuned/optimization_results.yaml").read_text())
    assert len(errors) == 2 and best["best_value"] == pytest.approx(np.mean(errors[rate]))
    assert f"crossover.rate={rate}" in out.partition("The best trial")[2]


def test_a_job_is_tuned_by_validation_before_training_and_never_by_a_test():
    from neuroevo.cli.job import _tuned_by

    assert _tuned_by({"test_rmse": 1.0, "train_rmse": 2.0, "validation_rmse": 3.0}) == 3
    assert _tuned_by({"best_value": -4.0}) == -4
    assert _tuned_by({"test_rmse": 1.0}) == _tuned_by({"train_rmse": math.nan}) == math.inf
