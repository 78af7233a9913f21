import pickle

import numpy as np
import pytest

from neuroevo import minimize
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_from_arguments
from tests.searching import FUNCTION_RECIPES, Recorded, sphere, table

BOUNDS = [(-5, 5)] * 2


def restarted(function, algorithm, settings=None, **arguments):
    arguments |= {"operators": {"strategy": "restarts"}, "settings": {"restarts": settings or {}}}
    return minimize(function, BOUNDS, algorithm, batched=True, seed=0, **arguments)


@pytest.mark.parametrize("algorithm", FUNCTION_RECIPES)
def test_the_best_of_all_restarts_wins_within_the_budget(algorithm):
    function = Recorded(lambda x: 1 + sphere(x) - np.cos(5 * x).sum(axis=1))
    result = restarted(function, algorithm, {"patience": 2}, evaluations=3000, population=8)
    assert result.nfev == len(function.points) == 3000
    assert result.fun == function.function(function.points).min()
    assert (np.diff([point.error for point in result.curve]) <= 0).all()


def test_the_population_grows_at_each_restart():
    function = Recorded(lambda x: np.ones(len(x)))
    restarted(function, "de", {"growth": 2}, population=5, generations=11)
    assert [len(batch) for batch in function.batches] == np.repeat([5, 10, 20, 40], 3).tolist()


def test_a_search_that_keeps_gaining_is_left_alone():
    plain = minimize(sphere, BOUNDS, "de", batched=True, seed=0, generations=80)
    assert restarted(sphere, "de", generations=80).fun == plain.fun


def test_restarts_free_a_local_search_and_continue_from_a_checkpoint():
    arguments = {"generations": 80, "network": {"nodes": 2}}
    plan = plan_from_arguments(
        "lm",
        operators={"strategy": "restarts"},
        settings={"restarts": {"patience": 1, "tolerance": 0.01}},
        **arguments,
    )
    saved, starts = [], set()

    def note(run):
        saved.append(pickle.dumps(run))
        starts.add(run.strategy.restarts)

    whole = fit(table(), plan, 0, [note])
    resumed = fit(table(), plan, 0, checkpoint=pickle.loads(saved[40]))
    assert len(starts) > 3
    assert resumed.result["train_rmse"] == whole.result["train_rmse"]
    assert whole.result["train_rmse"] == pytest.approx(min(p.error for p in whole.curve))
