import copy
import random

import numpy as np
import pytest
from deap import tools
from neuroevo_plugins.deap_adapter import DeapOperator
from neuroevo_plugins.selection.deap_selections import Best, DoubleTournament, Worst
from neuroevo_plugins.selection.elitism import Elitism
from neuroevo_plugins.weights import ga
from scipy import stats

from neuroevo import NeuroevoError, Population, minimize
from neuroevo.fit import fit
from neuroevo.search import registry
from neuroevo.search.discovery import discover
from neuroevo.search.registry import build, registered
from neuroevo.tasks.plan import plan_from_arguments
from tests.searching import FUNCTION_RECIPES, random_rows, rows_of, search_with, sphere, table

discover()
DEAP = {name: cls for name, cls in registered().items() if issubclass(cls, DeapOperator)}
BOUNDS = {"low": -1.0, "up": 1.0}
ON_ARRAYS = {
    "cxBlend": {"alpha": 0.3},
    "mutGaussian": {"mu": 0.1, "sigma": 0.3, "indpb": 0.5},
}
ARGUMENTS = {
    "cxUniform": {"indpb": 0.4},
    "cxSimulatedBinary": {"eta": 3.0},
    "cxSimulatedBinaryBounded": {"eta": 3.0},
    "mutPolynomialBounded": {"eta": 5.0, "indpb": 0.5},
    "mutShuffleIndexes": {"indpb": 0.5},
}


@pytest.fixture
def global_random():
    state = random.getstate()
    yield random
    random.setstate(state)


def by_deap(name, arguments, weights):
    """What a plain DEAP loop makes of the rows, at a probability of 0.8."""
    rows, arity = weights.tolist(), 2 if name.startswith("cx") else 1
    for first in range(0, len(rows) + 1 - arity, arity):
        if random.random() < 0.8:
            bounds = BOUNDS if name.endswith("Bounded") else {}
            getattr(tools, name)(*rows[first : first + arity], **arguments, **bounds)
    return rows


@pytest.mark.parametrize("name", [n for n in DEAP if n[:3] != "sel" and n not in ON_ARRAYS])
def test_an_operator_does_what_its_deap_function_does_to_lists(name, global_random):
    arguments = ARGUMENTS.get(name, {})
    operator = build(name, {"probability": 0.8, **arguments})
    search = search_with(random_rows(9, 6), bound=1, slot=operator)
    global_random.setstate(operator.generator.getstate())
    expected = by_deap(name, arguments, search.parents.weights)
    assert expected != search.parents.weights.tolist()
    assert operator(search.parents, search).weights.tolist() == expected


@pytest.mark.parametrize("name", ON_ARRAYS)
def test_an_operator_on_arrays_has_the_distribution_that_it_has_on_lists(name, global_random):
    operator = build(name, {"probability": 0.8, **ON_ARRAYS[name]})
    search = search_with(rows_of([[0, 1, 2], [1, -1, 5]] * 3000), slot=operator)
    global_random.seed(0)
    expected = np.reshape(by_deap(name, ON_ARRAYS[name], search.parents.weights), (-1, 6))
    actual = operator(search.parents, search).weights.reshape(-1, 6)
    for ours, theirs in zip(actual.T, expected.T, strict=True):
        assert stats.ks_2samp(ours, theirs).statistic < 0.05
    assert np.corrcoef(actual.T) == pytest.approx(np.corrcoef(expected.T), abs=0.1)


def test_the_default_noise_is_a_tenth_of_the_range():
    gaussian = ga.Gaussian(indpb=1)
    search = search_with(rows_of(np.zeros((500, 4))), bound=15, mutation=gaussian)
    assert gaussian(search.parents, search).weights.std() == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize(
    "name",
    ["selTournament", "selDoubleTournament", "selRoulette", "selStochasticUniversalSampling"],
)
def test_selections_favour_low_losses_of_any_sign_and_shun_failures(name):
    selection = build(name, {})
    losses = np.repeat([np.inf, 1e9, 0.0, -5.0], 50)
    search = search_with(rows_of(np.zeros((200, 1)), losses), mates=selection)
    chosen = np.concatenate([selection.select(search.parents, search).fitness for _ in range(5)])
    counts = [(chosen == loss).sum() for loss in (-5, 0, 1e9, np.inf)]
    assert counts == sorted(set(counts), reverse=True)
    assert sum(counts) == 1000


def test_the_double_tournament_favours_fewer_switches():
    selection, sparse = DoubleTournament(parsimony_size=2), np.arange(400) % 2 == 0
    rows = Population(np.zeros((400, 1)), np.column_stack([sparse | True, ~sparse]), np.ones(400))
    assert selection.select(rows, search_with(rows, mates=selection)).mask[:, 1].mean() < 0.35


def test_survivors_come_from_parents_and_offspring_and_include_the_elites():
    parents, offspring = rows_of([[1], [4], [6]]), rows_of([[2], [3], [5]], [4, 9, 25])
    for selection, expected in ((Best(elites=0), [1, 2, 3]), (Worst(elites=1), [1, 6, 5])):
        survivors = selection.select(offspring, search_with(parents, selection=selection))
        assert survivors.weights[:, 0].tolist() == expected


@pytest.mark.parametrize(("elites", "expected"), [(0, [4, 25, 9]), (1, [4, 1, 9]), (9, [4, 1, 9])])
def test_elites_replace_only_worse_offspring(elites, expected):
    search = search_with(rows_of([[1], [4], [6]]))
    survivors = Elitism(elites).select(rows_of([[2], [5], [3]], [4, 25, 9]), search)
    assert survivors.fitness.tolist() == expected


def test_the_global_generators_are_neither_used_nor_disturbed(global_random):
    def meddling(x):
        global_random.seed()
        return sphere(x)

    def run(function, algorithm="ga"):
        return minimize(function, [(-1, 1)] * 3, algorithm, seed=0, generations=5).fun

    before = global_random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    quiet = run(sphere)
    run(sphere, "cmaes")
    assert (global_random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002
    assert run(meddling) == quiet


def test_a_bounded_operator_takes_stray_genes_and_equal_bounds():
    arguments = {"seed": 0, "generations": 20, "operators": {"mutation": "mutPolynomialBounded"}}
    settings = {"cxBlend": {"alpha": 5}, "mutPolynomialBounded": {"indpb": 1, "eta": 2.5}}
    result = minimize(sphere, [(1, 2), (0, 0)], "ga", settings=settings, **arguments)
    assert result.x == pytest.approx([1, 0], abs=0.01)


def test_a_bounded_operator_does_not_confine_a_network_that_has_no_bounds():
    plan = plan_from_arguments(
        "ga",
        generations=30,
        operators={"mutation": "mutPolynomialBounded", "crossover": "cxSimulatedBinaryBounded"},
        network={"nodes": 2, "spread": 0.1},
    )
    assert np.abs(fit(table(), plan, 0).outcome.solution.weights).max() > 0.2


def test_a_cut_needs_two_variables():
    with pytest.raises(NeuroevoError, match="cxTwoPoint needs at least 2 variables"):
        minimize(sphere, [(0, 1)], "ga", operators={"crossover": "cxTwoPoint"})


def test_a_used_operator_can_be_copied_and_goes_on_alike():
    blend = ga.Blend()
    search = search_with(random_rows(4, 3), crossover=blend)
    search.step()
    twin = copy.deepcopy(blend)
    assert (twin(search.parents, search).weights == blend(search.parents, search).weights).all()


@pytest.mark.parametrize("algorithm", FUNCTION_RECIPES)
@pytest.mark.parametrize("slot", ["mates", "mutation", "crossover", "selection"])
def test_any_operator_serves_in_any_recipe(algorithm, slot):
    for name in registered("selection" if slot == "mates" else slot):
        arguments = {"seed": 0, "population": 9, "generations": 6, "operators": {slot: name}}
        if (slot, name) == ("mates", "shrinking"):
            with pytest.raises(NeuroevoError, match="chooses survivors, not mates"):
                minimize(sphere, [(-1, 2)] * 3, algorithm, **arguments)
            continue
        idle = (slot, name) == ("mates", "greedy")
        if idle:
            with pytest.raises(NeuroevoError, match="greedy would have no effect"):
                minimize(sphere, [(-1, 2)] * 3, algorithm, **arguments)
            continue
        if "mask" in registry.build(name, {}).needs:
            with pytest.raises(NeuroevoError, match=f"{name} needs a mask"):
                minimize(sphere, [(-1, 2)] * 3, algorithm, **arguments)
            continue
        result = minimize(sphere, [(-1, 2)] * 3, algorithm, batched=True, **arguments)
        assert result.fun == sphere(result.x) <= result.curve[0].error, name
        assert result.nfev > 9, name
