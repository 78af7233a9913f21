import pytest

from neuroevo import NeuroevoError
from neuroevo.search.budget import Budget
from neuroevo.search.recipe_files import compose, merged, options, use_folders
from neuroevo.tasks.plan import build_plan, plan_for, plan_from_arguments


@pytest.mark.parametrize("name", options("algorithm"))
def test_each_recipe_goes_by_the_name_of_its_file(name):
    assert plan_for(name).recipe.label == name


def test_arguments_override_the_recipe_and_leave_it_unchanged():
    before = plan_for("debp").describe()
    plan = plan_from_arguments(
        "debp",
        population=7.0,
        operators={"mutation": "de_best_1", "crossover": "none"},
        settings={"backprop": {"rate": 0.125}},
        bound_handling="reflect",
        network={"nodes": 3, "activations": None},
        objective={"precision": "float64"},
    )
    described = plan.describe()
    assert plan.recipe.label == "debp[mutation=de_best_1,crossover=none]"
    assert described["algorithm"]["order"] == ["mutation", "local_search", "selection"]
    assert described["mutation"] == {"use": "de_best_1", "factor": 0.6}
    assert described["local_search"] == before["local_search"] | {"rate": 0.125}
    assert described["network"] == before["network"] | {"nodes": 3}
    assert (plan.recipe.population, plan.recipe.bound_handling) == (7, "reflect")
    assert plan.objective.precision == "float64"
    assert plan_for("debp").describe() == before


def test_a_limit_replaces_those_of_the_recipe_and_a_target_adds_to_them():
    assert plan_from_arguments("de", evaluations=1e4).recipe.budget == Budget(evaluations=10_000)
    assert plan_from_arguments("de", target=0.1).recipe.budget == Budget(100, target=0.1)


def test_a_slot_of_the_recipes_own_can_be_emptied():
    recipe = plan_from_arguments("self_evolving", operators={"reset_poorest": "none"}).recipe
    assert "reset_poorest" not in [slot.name for slot in recipe.slots]
    assert recipe.label == "self_evolving[reset_poorest=none]"


def test_a_slot_like_another_gets_an_operator_of_its_own():
    slots = {"again": {"same_as": "mutation", "every": 2}}
    order = ["mutation", "again", "crossover", "selection"]
    first, again, *_ = plan_for("de", {"algorithm": {"order": order, "slots": slots}}).recipe.slots
    assert again.operator == first.operator
    assert again.operator is not first.operator
    assert again.schedule.every == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"algorithm": "dee"}, "Unknown algorithm 'dee'. Choose from: .*debp"),
        ({"algorithm": None}, "a recipe's name"),
        ({"operators": {"mutation": "greedy"}}, "Unknown mutation 'greedy'. Choose.*de_rand_1"),
        ({"operators": {"mutator": "pso"}}, "Unknown slot 'mutator'"),
        ({"operators": ["pso"]}, "a name for each slot"),
        ({"operators": {"strategy": "none"}}, "needs a strategy"),
        ({"algorithm": "bp", "operators": {"local_search": "none"}}, "Every slot is empty"),
        ({"settings": {"rate": 0.9}}, "keyed by operator"),
        ({"settings": {"pso": {"inertia": 0.5}}}, "Unknown operator of de 'pso'"),
        ({"settings": {"binomial": {"rate": 2}}}, "binomial: rate must be between 0 and 1"),
        ({"algorithm": "ga", "settings": {"mutGaussian": {"indpb": 2}}}, "indpb must be between"),
        ({"population": 2.5}, "whole number"),
        ({"population": 0}, "population must be at least 1"),
        ({"generations": -1}, "generations must be at least 0"),
        ({"target": float("nan")}, "target must be a number"),
        ({"bound_handling": "wrap"}, "Choose from: clip, reflect, resample"),
        ({"network": {"units": 3}}, "Unknown setting of network 'units'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(NeuroevoError, match=message):
        plan_from_arguments(**{"algorithm": "de"} | arguments)


def test_a_recipe_in_a_folder_of_ones_own_must_go_by_its_files_name(tmp_path):
    (folder := tmp_path / "algorithm").mkdir()
    for file, name in (("mine", "mine"), ("misnamed", "other")):
        recipe = f"defaults: [de, _self_]\nalgorithm: {{name: {name}, population: 9}}"
        (folder / f"{file}.yaml").write_text(recipe)
    use_folders([str(tmp_path)])
    try:
        assert (plan_for("mine").recipe.label, plan_for("mine").recipe.population) == ("mine", 9)
        with pytest.raises(NeuroevoError, match="its file's name"):
            plan_for("misnamed")
    finally:
        use_folders([])
    assert "mine" not in options("algorithm")


def test_only_a_population_that_nobody_gave_is_fitted_to_the_evaluations():
    config = merged(compose("lshade"), {"budget": {"evaluations": 100}})
    assert plan_for("lshade", {"budget": {"evaluations": 20}}).recipe.population == 4
    assert build_plan(config).recipe.population == 10
    assert build_plan(config, ["++algorithm.population=100"]).recipe.population == 100
    assert build_plan(merged(config, {"algorithm": {"population": 99}})).recipe.population == 99
