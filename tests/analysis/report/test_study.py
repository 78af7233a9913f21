import math

import pytest

from neuroevo.analysis.report import findings, tables
from neuroevo.analysis.report.short import short_form
from neuroevo.analysis.report.study import build_study
from neuroevo.common.errors import NeuroevoError
from tests.analysis.report.made_up import run, seeds

pytestmark = pytest.mark.filterwarnings("error")
LOW = [1 + seed / 100 for seed in range(10)]
HIGH = [2 * value for value in LOW]


def medians(runs, **options):
    rows = tables.summary(build_study(runs, **options)).rows
    return {(row["problem"], row["algorithm"]): row["median"] for row in rows}


def notes(runs):
    return " ".join(findings.caveats(build_study(runs)))


def test_a_sound_study_has_a_verdict_and_no_caveat():
    study = build_study(seeds("pso", HIGH) + seeds("de", LOW))
    assert findings.verdicts(study) == ["On plant, de is significantly better than pso."]
    assert findings.caveats(study) == []
    first = tables.summary(study).rows[0]
    assert [first[key] for key in ("q1", "median", "q3")] == pytest.approx([1.0225, 1.045, 1.0675])


def test_variants_are_named_by_what_differs_and_never_pooled():
    def variant(value, factor, code):
        params = {"mutation.factor": factor, "crossover.rate": "0.9"}
        return run("de", value, 0, params=params, settings_hash=factor, code_hash=code)

    assert medians([variant(1, "0.5", "old"), variant(2, "0.8", "old")]) == {
        ("plant", "de (mutation.factor=0.5)"): 1,
        ("plant", "de (mutation.factor=0.8)"): 2,
    }
    assert medians([variant(1, "0.5", "old"), variant(2, "0.5", "new")]) == {
        ("plant", "de (code=old)"): 1,
        ("plant", "de (code=new)"): 2,
    }


def test_of_many_differences_a_name_has_those_that_tell_variants_apart():
    def names(*variants):
        runs = [
            run("de", 1, 0, params=zip("abcd", v, strict=True), settings_hash=v) for v in variants
        ]
        return sorted(name for _, name in medians(runs))

    assert names("1110", "2210", "2220") == ["de (a=1, c=1)", "de (a=2, c=1)", "de (a=2, c=2)"]
    assert names("1110", "2210") == ["de (a=1, b=1)", "de (a=2, b=2)"]
    assert names("1110") == ["de"]


@pytest.mark.parametrize("tag", ["settings_hash", "code_hash", "data_hash", "problem_hash"])
def test_any_differing_hash_keeps_runs_apart(tag):
    runs = [run("de", value, 0, **{tag: f"same start {value}"}) for value in (1, 2)]
    assert sorted(medians(runs).values()) == [1, 2]


def test_problems_are_named_by_their_settings_or_else_their_data():
    sized = [run("de", n, 0, params={"problem.rows": str(n)}, problem_hash=str(n)) for n in (1, 2)]
    assert set(medians(sized)) == {("plant (rows=1)", "de"), ("plant (rows=2)", "de")}
    edited = [run("de", 1, 0, data_hash=name) for name in ("old", "new")]
    assert set(medians(edited)) == {("plant (data=old)", "de"), ("plant (data=new)", "de")}


def sized(name, value, problem, nodes, **params):
    params["network.nodes"] = nodes
    return run(name, value, 0, problem, params=params, settings_hash=f"{name}{params}")


def test_a_setting_that_goes_with_the_problem_still_allows_ranks():
    runs = [sized(n, v, p, p) for n, v in (("de", 1), ("pso", 2)) for p in ("5", "9")]
    assert build_study(runs).overall.mean_ranks == {"de": 1, "pso": 2}
    assert "change with the problem: network.nodes" in notes(runs)


def test_an_algorithm_tuned_for_each_problem_is_not_ranked_as_one():
    runs = [sized("de", 1, p, "5", factor=p) for p in "ab"] + [
        sized("pso", 2, p, "5") for p in "ab"
    ]
    assert build_study(runs).overall is None
    assert "no ranks across problems" in notes(runs)


def test_a_repeated_seed_counts_once_and_a_finished_run_beats_a_later_crash():
    runs = [run("de", 9, 0), run("de", 1, 0), run("de", None, 0, status="FAILED"), run("de", 3, 1)]
    (row,) = tables.summary(build_study(runs)).rows
    assert (row["finished"], row["failed"], row["median"]) == (2, 0, 2)
    assert "sets aside 2 " in notes(runs)


def test_runs_without_a_seed_all_count():
    assert medians([run("de", 1, None), run("de", 3, None)]) == {("plant", "de"): 2}


def test_crashing_on_most_seeds_does_not_win():
    crashes = [run("fragile", None, s, status="FAILED", failure="boom") for s in range(1, 10)]
    study = build_study([run("fragile", 0.1, 0), *crashes, *seeds("de", LOW)])
    assert findings.verdicts(study) == ["On plant, de is significantly better than fragile."]
    assert [(row["runs"], row["reason"]) for row in tables.failures(study).rows] == [(9, "boom")]
    assert tables.reach(study).rows[1]["share"] == 0.1
    assert "9 runs failed" in short_form(study)


def test_a_diverged_run_counts_as_infinite_and_an_interrupted_one_not_at_all():
    runs = [*seeds("de", [1, None, math.inf]), run("de", None, 3, status="KILLED")]
    assert medians(runs) == {("plant", "de"): math.inf}
    assert "still running: 1 run" in notes(runs)


def test_a_sweep_in_which_everything_failed_is_still_reported():
    runs = [run(name, None, 0, status="FAILED") for name in ("de", "pso")]
    assert "0 finished, 2 failed" in short_form(build_study(runs))


def test_a_refused_run_is_counted_and_neither_splits_nor_taints_a_variant():
    hashes = dict.fromkeys(["settings_hash", "problem_hash", "data_hash", "code_hash"], "")
    refused = run("de", None, 0, status="FAILED", failure="bad factor", **hashes)
    study = build_study([refused, *seeds("de", LOW)])
    assert [(row["algorithm"], row["failed"]) for row in tables.summary(study).rows] == [("de", 0)]
    assert [row["reason"] for row in tables.failures(study).rows] == ["bad factor"]
    assert "10 finished, 1 failed" in short_form(study)
    assert "failed before starting" in short_form(build_study([refused]))


def test_a_killed_run_without_settings_does_not_spoil_the_names():
    runs = [run("de", None, 0, status="KILLED", settings_hash="1")]
    runs += [run("de", 1, 0, params={"a": n, "b": "same"}, settings_hash=n) for n in "12"]
    assert build_study(runs).algorithms == ["de (a=1)", "de (a=2)"]


def test_few_seeds_and_unequal_budgets_are_said():
    runs = seeds("de", LOW[:3]) + seeds("debp", HIGH[:3], metrics={"evaluations": 4000})
    assert "Too few seeds on plant (3)" in notes(runs)
    assert "debp spent 4,000 evaluations and de 1,000" in notes(runs)


def test_stopping_early_at_the_target_is_no_unequal_budget():
    params = {"budget.target": "0.5"}
    quick = seeds("de", LOW, params=params, metrics={"evaluations": 10}, stop_reason="target")
    study = build_study(quick + seeds("pso", HIGH, params=params))
    assert findings.caveats(study) == []
    assert [(row["target"], row["share"]) for row in tables.reach(study).rows] == [
        (0.5, 1),
        (0.5, 0),
    ]


def test_each_problem_has_its_own_metric_and_target():
    values = [run("de", None, s, "f", metrics={"best_value": v}) for s, v in enumerate([-3, 0, 2])]
    runs = values + seeds("de", LOW)
    assert medians(runs) == {("f", "de"): 0, ("plant", "de"): pytest.approx(1.045)}
    rows = tables.reach(build_study(runs, targets={None: 0.0, "plant": 1.025})).rows
    assert [row["reached"] for row in rows] == [2, 3]
    assert medians(runs, metric="best_value") == {("f", "de"): 0}


def test_unknown_choices_are_refused_with_the_known_ones():
    with pytest.raises(NeuroevoError, match="test_rmse"):
        build_study(seeds("de", LOW), metric="accuracy")
    with pytest.raises(NeuroevoError, match="Lower must be better"):
        build_study([run("de", 1, 0, metrics={"test_outputs.0.r2": 1})], "test_outputs.0.r2")
    with pytest.raises(NeuroevoError, match="plant"):
        build_study(seeds("de", LOW), targets={"planet": 1.0})


def test_ranks_across_problems_use_only_those_that_all_ran_on():
    runs = [r for p in "ab" for r in seeds("de", LOW, problem=p) + seeds("ga", HIGH, problem=p)]
    runs += seeds("pso", [3] * 10, problem="a") + seeds("pso", [0] * 10, problem="b")
    runs += seeds("de", HIGH, problem="c") + seeds("ga", LOW, problem="c")
    rows = tables.ranks(build_study(runs)).rows
    assert [(r["algorithm"], r["mean rank"], r["wins"], r["losses"]) for r in rows] == [
        ("de", 1.5, 3, 2),
        ("pso", 2, 2, 2),
        ("ga", 2.5, 2, 3),
    ]
    assert "leave out c" in notes(runs)
