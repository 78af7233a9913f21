import math

from neuroevo import read_runs
from neuroevo.analysis.report.study import build_study
from neuroevo.tracking.store import open_client
from neuroevo.tracking.stored_runs import sweep_runs
from tests.analysis.report.made_up import run, store


def test_runs_of_the_first_release_are_judged_by_their_problems_error(workspace):
    static = dict.fromkeys(["train_rmse", "test_rmse"], 1)
    dynamic = static | dict.fromkeys(["train_free_run_rmse", "test_free_run_rmse"], math.inf)
    expected = {
        "narx:log": (dynamic, "test_free_run_rmse", 0),
        "narx:untested": ({"train_rmse": 1, "train_free_run_rmse": 2}, "train_free_run_rmse", 0),
        "lin_lee": (dynamic, "test_rmse", 0),
        "narendra_li": (dynamic, "test_rmse", 0),
        "slope": (static, "test_rmse", 0),
        "regression:folds": ({"train_rmse": 1, "cv_rmse": 2}, "cv_rmse", 0),
        "bbob:f1_i1_d5": ({"best_value": 1}, "best_value", 1e-8),
        "function:f": ({"best_value": 1}, "best_value", 0),
    }
    runs = [
        run("de", None, 0, problem, metrics=metrics, judged_by=None, precision=None)
        for problem, (metrics, _, _) in expected.items()
    ]
    runs.append(run("de", 1, 0, "tagged", metrics=dynamic, judged_by="train_rmse", precision="0.5"))
    store(client := open_client(), runs)
    contests = build_study(sweep_runs(client, None)).contests
    assert {each.problem: (each.metric, each.precision) for each in contests} == {
        **{problem: each[1:] for problem, each in expected.items()},
        "tagged": ("train_rmse", 0.5),
    }


def test_a_data_frame_names_variants_and_gives_settings_as_numbers(workspace):
    same = {"mutation.use": "infant", "network.bound": "inf", "budget.target": "null", "a": "[1]"}
    runs = [run("de", 1, 0, params={"factor": f} | same, settings_hash=f) for f in ("0.3", "0.9")]
    store(open_client(), runs)
    frame = read_runs()
    assert frame.algorithm.tolist() == ["de (factor=0.3)", "de (factor=0.9)"]
    assert frame.loc[0, ["factor", *same]].tolist() == [0.3, "infant", math.inf, None, "[1]"]
