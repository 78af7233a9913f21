"""Hydra and the Python interface read the same recipes, and must build the same plans."""

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import OmegaConf

from neuroevo.cli.composition import as_plain_data, hydra_session, literal, parse_override
from neuroevo.cli.hydra_internals import ROOT
from neuroevo.search import recipe_files
from neuroevo.search.discovery import discover
from neuroevo.tasks.plan import build_plan, plan_for


def plan_through_hydra(*words):
    discover()
    with hydra_session("test") as hydra:
        lines = [parse_override(word).input_line for word in words]
        config = hydra.compose_config(ROOT, lines, RunMode.RUN)
    recipe = config.hydra.runtime.choices.algorithm
    config = OmegaConf.masked_copy(config, [key for key in config if key != "hydra"])
    return build_plan(as_plain_data(config, recipe))


@pytest.mark.parametrize("algorithm", recipe_files.options("algorithm"))
def test_both_routes_build_the_same_plan(algorithm):
    ours, theirs = plan_through_hydra(f"algorithm={algorithm}"), plan_for(algorithm)
    assert ours.describe() == theirs.describe()
    assert ours.recipe.label == algorithm


def test_the_command_line_outranks_the_experiment_which_outranks_the_default():
    settings = plan_through_hydra(
        "experiment=debp_paper",
        "algorithm=debp",
        "algorithm.settings.binomial.rate=0.7",
        "algorithm.settings.de_rand_1.factor=0.1",
        "mutation.factor=0.9",
    ).describe()
    assert (settings["mutation"]["factor"], settings["crossover"]["rate"]) == (0.9, 0.7)
    assert settings["network"]["nodes"] == 21


def test_a_swap_takes_no_settings_from_the_operator_it_replaces():
    plan = plan_through_hydra("algorithm=de", "mutation=pso", "crossover=null", "network=sigmoid_7")
    assert plan.recipe.label == "de[mutation=pso,crossover=none]"
    assert "factor" not in plan.describe()["mutation"] and "crossover" not in plan.describe()
    assert (plan.network.nodes, plan.network.activations) == (7, ("sigmoid",))


@pytest.mark.parametrize("text", ["a b,c", "${x}", "\\${x}", "it's \\", 'é="[1]"'])
def test_literal_text_survives_the_grammar_and_interpolation(text):
    value = OverridesParser.create().parse_override(literal("key", text)).value()
    assert OmegaConf.create({"key": value}).key == text
