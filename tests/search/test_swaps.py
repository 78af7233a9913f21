"""An operator that is swapped in either takes part, or is refused before the run starts."""

import numpy as np
import pytest

from neuroevo import NeuroevoError, minimize
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_for, plan_from_arguments
from tests.plants import noisy_series
from tests.searching import Recorded, table


@pytest.mark.parametrize(
    ("algorithm", "slot", "name", "arguments", "reason"),
    [
        ("de", "mutation", "restate", {}, "no states"),
        ("lm", "mutation", "restate", {"network": {"states": 2}}, "a fixed number"),
        ("auto", "mutation", "restate", {"network": {"states": 0}}, "no states"),
        ("lm", "mutation", "rehorizon", {"objective": {"error": "free_run"}}, "objective.folds"),
        ("auto", "mutation", "rehorizon", {"objective": {"error": "one_step"}}, "free run"),
        ("lm", "mates", "selTournament", {}, "population of one"),
        ("lm_restarts", "mates", "nsga2", {}, "population of one"),
        ("lm", "crossover", "binomial", {}, "mixed with itself"),
        ("de", "mates", "greedy", {}, "compared with itself"),
        ("de", "crossover", "graft", {}, "every unit is on"),
        ("lm", "topology_jump", "jpso", {}, "same switches"),
        ("pso", "topology_jump", "jpso", {"network": {"density": 1}}, "same switches"),
        ("lm", "topology_jump", "reset_duplicates", {}, "no duplicates"),
    ],
)
def test_a_swap_without_effect_is_refused(algorithm, slot, name, arguments, reason):
    plan, started = plan_from_arguments(algorithm, operators={slot: name}, **arguments), []
    with pytest.raises(NeuroevoError, match=f"{name} would have no effect .* {slot} .*{reason}"):
        fit(noisy_series(), plan, 0, [started.append])
    assert not started


def test_a_crossover_needs_a_mate():
    plan = plan_from_arguments("lm", operators={"crossover": "cxBlend"})
    with pytest.raises(NeuroevoError, match="population of at least 2"):
        plan.check(plan.task(table()))


@pytest.mark.parametrize(
    ("algorithm", "operators"),
    [
        ("auto", {}),  # its own restate and rehorizon have nothing to do on a table
        ("auto", {"states": "restate"}),
        ("auto", {"states": "none"}),
        ("lm", {"mutation": "mutGaussian", "crossover": "binomial", "selection": "selBest"}),
    ],
)
def test_what_is_the_recipes_own_or_has_an_effect_is_not(algorithm, operators):
    plan = plan_from_arguments(algorithm, operators=operators, generations=1)
    assert np.isfinite(fit(table(), plan, 0).result["train_rmse"])


def test_a_slot_of_the_recipes_own_is_checked_too():
    plan = plan_for("auto", {"algorithm": {"slots": {"immigrants": {"use": "restate"}}}})
    with pytest.raises(NeuroevoError, match="no effect in the slot immigrants"):
        plan.check(plan.task(table()))


@pytest.mark.parametrize("algorithm", ["auto", "lm_restarts"])
def test_a_function_is_sent_to_the_recipe_for_functions(algorithm):
    function = Recorded()
    with pytest.raises(NeuroevoError, match="algorithm=portfolio"):
        minimize(function, [(0, 1)], algorithm)
    assert not function.batches
