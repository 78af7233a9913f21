import pickle
from dataclasses import replace
from types import SimpleNamespace

import pytest

from neuroevo import NeuroevoError, Run
from neuroevo.fit import fit
from neuroevo.search import budget
from neuroevo.search.objective import Counter
from neuroevo.tasks.plan import plan_from_arguments
from tests.searching import FUNCTION_RECIPES, Recorded, function_run, table


@pytest.mark.parametrize("limit", [1, 19, 333])
@pytest.mark.parametrize("algorithm", FUNCTION_RECIPES)
def test_exactly_the_allowed_evaluations_are_spent(algorithm, limit):
    function = Recorded()
    run = function_run(algorithm, function, evaluations=limit)
    assert run.advance() == "evaluations"
    assert len(function.points) == run.curve[-1].evaluations == limit


@pytest.mark.parametrize("generations", [0, 7])
def test_generations(generations):
    run = function_run("de", generations=generations)
    assert run.advance() == "generations"
    assert [point.evaluations for point in run.curve] == [20 * n for n in range(1, generations + 2)]


def test_the_first_generation_to_reach_the_target_is_the_last():
    run = function_run("de", target=0.01)
    assert run.advance() == "target"
    assert run.curve[-1].error <= 0.01 < run.curve[-2].error


def test_a_limit_in_seconds_counts_no_time_between_checkpoint_and_resumption(monkeypatch):
    clock = SimpleNamespace(now=50.0)
    monkeypatch.setattr(budget, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    meter = budget.Meter(budget.Budget(seconds=10), Counter(), _started=clock.now)
    clock.now += 4
    saved = pickle.dumps(meter)
    clock.now += 1000
    meter = pickle.loads(saved)
    assert (meter.shares(), meter.stop_reason(1), meter.affords(1)) == (
        {"seconds": 0.4},
        None,
        True,
    )
    clock.now += 6
    assert (meter.stop_reason(1), meter.affords(1)) == ("seconds", False)


@pytest.mark.parametrize("algorithm", ["bp", "lm"])
def test_a_local_search_that_cannot_pay_for_a_step_ends_the_run(algorithm):
    plan = plan_from_arguments(algorithm, evaluations=101, network={"nodes": 4})
    result = fit(table(), plan, 0).result
    assert result["stop_reason"] == "evaluations"
    assert 85 < result["evaluations"] <= 101
    assert result["generations"] < 20


def test_a_run_that_spends_nothing_ends():
    operators = {"mutation": "none", "crossover": "none"}
    assert function_run("de", evaluations=100, operators=operators).advance() == "stalled"


def test_a_run_without_any_limit_is_refused():
    run = function_run("de")
    with pytest.raises(NeuroevoError, match="Nothing would stop"):
        Run(run.task, replace(run.recipe, budget=budget.Budget()), 0).advance()
