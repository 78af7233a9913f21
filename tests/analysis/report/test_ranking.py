"""What ranks the algorithms on a problem, and how the main table shows it."""

import math

import pytest

from neuroevo.analysis.report import findings, tables
from neuroevo.analysis.report.short import short_form
from neuroevo.analysis.report.study import build_study
from neuroevo.analysis.report.tables import Marked
from tests.analysis.report.made_up import run, seeds, values

pytestmark = pytest.mark.filterwarnings("error")
RACE = {"params": {"budget.target": "1e-08"}, "precision": "1e-8"}


def main_table(runs, **options):
    return tables.results(build_study(runs, **options)).rows


@pytest.mark.parametrize("count", [10, 9], ids=["paired", "independent"])
@pytest.mark.parametrize(
    ("low", "high", "tie"), [(0, 5.7e-14, True), (0.9e-8, 1.1e-8, True), (0, 2e-8, False)]
)
def test_a_gap_under_the_precision_is_a_tie(low, high, tie, count):
    runs = []
    for problem in "fg":
        runs += values("a", [low] * 10, problem, precision="1e-8")
        runs += values("b", [high] * count, problem, precision="1e-8")
    study = build_study(runs)
    (pair,) = study.contests[0].ranking.pairs
    assert (pair.significant, pair.effect) == ((False, 0.5) if tie else (True, 1))
    assert study.overall.mean_ranks["b"] == (1.5 if tie else 2)
    assert tables.reach(study).rows[1]["share"] == main_table(runs)[0]["b"].bold == tie


def test_the_precision_is_not_applied_to_another_metric():
    runs = seeds("a", [1] * 10, precision="5", metrics={"seconds": 1})
    runs += seeds("b", [2] * 10, precision="5", metrics={"seconds": 2})
    assert not build_study(runs).contests[0].ranking.beats("a")
    assert build_study(runs, "seconds").contests[0].ranking.beats("a") == ["b"]


def test_runs_that_stopped_at_a_shared_target_rank_by_evaluations():
    runs = values("slow", [(-5.0, 9606)] * 10, **RACE) + values(
        "quick", [(9e-9, 1120)] * 10, **RACE
    )
    for metric in (None, "best_value"):
        assert findings.verdicts(build_study(runs, metric)) == [
            "On f, by evaluations to the target, quick is significantly better than slow."
        ]
    assert main_table(runs) == [
        {
            "problem": "f",
            "metric": "evaluations to best_value 1e-08",
            "quick": Marked(1120, "*", True),
            "slow": Marked(9606, "†", False),
        }
    ]
    assert main_table(runs, metric="seconds")[0]["metric"] == "seconds"


def test_runs_that_miss_the_target_come_after_by_their_error_and_failures_last():
    runs = values("far", [5.0], **RACE) + values("near", [1e-3], **RACE)
    runs += [run("crash", None, 0, "f", "FAILED"), *values("there", [(0, 20_000)], **RACE)]
    ranks = build_study(runs).contests[0].ranking.mean_ranks
    assert ranks == {"there": 1, "near": 2, "far": 3, "crash": 4}


def test_where_most_runs_miss_the_target_the_main_table_shows_errors():
    runs = values("a", [(0, 50), 1.0, 2.0], **RACE) + values("b", [3.0, 4.0, 5.0], **RACE)
    (row,) = main_table(runs)
    assert (row["metric"], row["a"], row["b"]) == ("best_value", Marked(1, "", True), Marked(4))


def test_the_problems_own_error_judges_and_every_table_names_it():
    def series(name, one_step, free_run):
        metrics = {"test_free_run_rmse": free_run}
        return seeds(name, [one_step] * 10, metrics=metrics, judged_by="test_free_run_rmse")

    runs = series("a", 0.050, 1.16) + series("b", 0.054, 0.34) + series("c", 1, 2)
    study = build_study(runs)
    assert study.contests[0].ranking.beats("b") == ["a", "c"]
    named = {row["metric"] for table in tables.all_tables(study) for row in table.rows}
    assert named == {"test_free_run_rmse"}
    assert "plant: test_rmse, one step ahead" in short_form(build_study(runs, "test_rmse"))


def test_the_main_table_is_in_natural_order_and_counts_failures():
    runs = [r for p in ("f10", "f2") for a in ("de10", "de9") for r in seeds(a, [1], problem=p)]
    runs += [run("de9", None, seed, "f2", "FAILED") for seed in (1, 2)]
    rows = main_table(runs)
    assert [row["problem"] for row in rows] == ["f2", "f10", "all"]
    assert list(rows[0]) == ["problem", "metric", "de9", "de10"]
    assert (rows[0]["de9"].value, rows[2]["de10"].value) == (math.inf, 1.25)


def test_instances_of_a_function_are_pooled_and_paired():
    runs = [
        each
        for instance in range(1, 7)
        for name, value in (("a", 10.0**instance), ("b", 1.1 * 10**instance))
        for each in values(name, [value], f"bbob:f3_i{instance}_d5", data_hash=str(instance))
    ]
    pooled, alone = build_study(runs + values("a", [1], "bbob:f3_i1_d10")).contests
    assert (pooled.problem, alone.problem) == ("bbob:f3_d5", "bbob:f3_i1_d10")
    assert pooled.ranking.pairs[0].p == 2 / 2**6


@pytest.mark.parametrize(
    ("reason", "limit", "noted"),
    [
        ("seconds", "null", False),
        ("converged", "null", False),
        ("evaluations", "1000", False),
        ("evaluations", "900", True),
        ("generations", "null", True),
    ],
)
def test_only_a_limit_on_work_makes_a_budget_unequal(reason, limit, noted):
    own = {"metrics": {"evaluations": 900}, "params": {"budget.evaluations": limit}}
    runs = seeds("a", [1] * 10) + seeds("b", [2] * 10, stop_reason=reason, **own)
    assert ("Unequal budgets" in short_form(build_study(runs))) == noted
