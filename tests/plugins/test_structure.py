"""Each operator of the default recipe alone, and inside other recipes."""

import numpy as np
import pytest
from deap import tools
from neuroevo_plugins.local_search.horizons import Rehorizon
from neuroevo_plugins.selection.nsga2 import Nsga2
from neuroevo_plugins.structure.graft import Graft
from neuroevo_plugins.structure.immigrants import Immigrants
from neuroevo_plugins.structure.lags import Relag
from neuroevo_plugins.structure.prune import Prune
from neuroevo_plugins.structure.sprout import Sprout
from neuroevo_plugins.structure.states import Restate

from neuroevo import Edit, Population
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_from_arguments
from neuroevo.testing import check_operator
from tests.plants import noisy_series
from tests.plugins.networks import search_on
from tests.searching import rows_of, search_with, table


def evolving(size=20, dataset=None, **network):
    """A search among random structures, each of which has working units."""
    plan = plan_from_arguments("auto", network=network)
    objective, rng = plan.task(dataset or noisy_series()).objective(), np.random.default_rng(0)
    drawn = [objective.sample(1, rng) for _ in range(size)]
    parents = Population.concatenate(
        [objective.with_units(each, 1, rng) if objective.room(each) else each for each in drawn]
    )
    nudges = 0.01 * rng.normal(size=parents.weights.shape) * objective.live(parents.mask)
    return search_on(objective, parents.with_weights(parents.weights + nudges))


def before_and_after(operator, search):
    """Pairs of models."""
    changed = operator(search.parents, search)
    return [
        [search.objective.solution(p.weights[i], p.mask[i]) for p in (search.parents, changed)]
        for i in range(len(changed))
    ]


def assert_predicts_alike(old, new):
    (record,) = noisy_series().train
    runs = [model.simulate(record.inputs, record.outputs[:30])[-100:] for model in (old, new)]
    np.testing.assert_allclose(*runs, atol=1e-6)


def test_relag_adds_a_lag_without_effect_or_drops_or_shifts_one():
    pairs = before_and_after(Relag(share=1), evolving(30, states=0))
    added = [(old, new) for old, new in pairs if set(old.regressors) < set(new.regressors)]
    assert added and any(set(old.regressors) > set(new.regressors) for old, new in pairs)
    for pair in added:
        assert_predicts_alike(*pair)


def test_restate_adds_a_state_without_effect_or_drops_one():
    pairs = before_and_after(Restate(share=1), evolving(30))
    assert {1, -1} <= {new.n_states - old.n_states for old, new in pairs}
    for old, new in pairs:
        if new.n_states > old.n_states:
            assert_predicts_alike(old, new)


@pytest.mark.parametrize("operator", [Graft(share=1), Sprout(share=1, proposals=16)], ids=type)
def test_new_units_change_no_output_and_stay_within_the_users_limit(operator):
    pairs = before_and_after(operator, evolving(nodes=4, states=0))
    assert any(new.n_nodes > old.n_nodes for old, new in pairs)
    for old, new in pairs:
        assert old.n_nodes <= new.n_nodes <= 4
        assert_predicts_alike(old, new)


def test_proposals_find_more_useful_units_than_chance():
    def gain(individual):
        """What one Gauss-Newton step on the units' gains and the linear path would bring."""
        among = np.ones(objective.layout.n_weights, bool)
        own = objective.layout.split(among)
        own.inputs[objective.n_linear :] = own.biases[objective.n_linear :] = False
        equations = objective.equations(individual, among)
        return equations.slope @ np.linalg.lstsq(equations.curvature, equations.slope)[0]

    objective = plan_from_arguments("auto", network={"nodes": 1}).task(table()).objective()
    search = search_on(objective, objective.founders().take([-1] * 20))
    chosen = Sprout(share=1, proposals=32)(search.parents, search)
    blind = search.each(search.parents, lambda each, rng: objective.with_units(each, 1, rng))
    gains = [np.mean([gain(each.take([i])) for i in range(20)]) for each in (chosen, blind)]
    assert gains[0] > 1.3 * gains[1]


def test_unscored_pruning_only_switches_off():
    search = evolving()
    pruned = Prune(scored=False)(search.parents, search)
    assert not (pruned.mask & ~search.parents.mask).any()
    assert (pruned.mask != search.parents.mask).any(axis=1).mean() > 0.5


def test_immigrants_come_without_a_history_and_stop_coming():
    search = evolving()
    old = search.parents.with_traits(age=5)
    new = Immigrants(share=0.5)(old, search)
    replaced = np.isnan(new.fitness)
    assert 0 < replaced.sum() < len(old)
    np.testing.assert_array_equal(new.traits["age"], np.where(replaced, np.nan, 5))
    search.meter.own_progress = 1.0
    np.testing.assert_array_equal(Immigrants(share=1, until=0.9)(old, search).weights, old.weights)


def test_rehorizon_changes_only_how_an_individual_is_trained():
    search = evolving()
    changed = Rehorizon(share=1, climbs=1)(search.parents, search)
    np.testing.assert_array_equal(changed.weights, search.parents.weights)
    assert len(set(changed.traits["horizon"])) > 1 and (changed.traits["climbs"] == 1).all()


def test_an_edit_copies_a_unit_while_there_is_room_and_leaves_the_original():
    search = evolving(1, table(), nodes=30, activations=["tanh"])
    objective, individual = search.objective, search.parents
    edit, before = Edit(objective, individual), individual.weights.copy()
    first = edit.units[0]
    copy = edit.duplicate(first)
    edit.weights.gains[[first, copy]] /= 2
    losses = [objective.loss(each.weights, each.mask) for each in (edit.done(), individual)]
    np.testing.assert_allclose(*losses)
    while edit.duplicate(first) is not None:
        pass
    assert len(edit.units) == 30 and (individual.weights == before).all()


def survivors(fitness, size, count, **traits):
    """The places that NSGA-II keeps, of `count` parents followed by their offspring."""
    pool = rows_of(np.arange(len(fitness))[:, None], fitness).with_traits(size=size, **traits)
    selection = Nsga2(youth=1, kinship=0.1)
    search = search_with(pool.take(np.arange(count)), selection=selection)
    return set(selection(pool.take(np.arange(count, len(pool))), search).weights[:, 0])


def test_nsga2_keeps_the_front_by_deaps_function(monkeypatch):
    calls, own = [], tools.selNSGA2
    monkeypatch.setattr(tools, "selNSGA2", lambda *given: calls.append(given) or own(*given))
    fitness, size = [1.0, 1.05, 1.1, 1.15, 1.2, 1.25], [20, 21, 18, 22, 16, 19]
    assert survivors(fitness, size, 3) == {0, 2, 4} and len(calls) == 1


def test_nsga2_spares_the_young_and_the_rare_but_never_loses_the_best():
    fitness = [1.0, 1.02, 1.04, 1.06]
    assert survivors(fitness, 9, 2) == {0, 1}
    assert survivors(fitness, 9, 2, age=[50, 50, 1, 1]) == {0, 2}
    assert survivors(fitness, 9, 2, lineage=[1, 1, 1, 2]) == {0, 3}


@pytest.mark.parametrize("operator", [Prune(scored=False), Sprout(proposals=8)], ids=type)
def test_the_defaults_variants_keep_the_contract(operator):
    check_operator(operator)


@pytest.mark.parametrize(
    ("algorithm", "operators"),
    [
        ("delm", {"selection": "nsga2"}),
        ("ga", {"mates": "nsga2"}),
        ("ga", {"mutation": "immigrants"}),
        ("jpso", {"mutation": "relag"}),
        ("jpso", {"crossover": "graft"}),
        ("self_evolving", {"mutation": "relag", "crossover": "graft"}),
        ("lm_restarts", {"mutation": "relag"}),
        ("lm_restarts", {"mutation": "restate"}),
        ("lm_restarts", {"mutation": "rehorizon"}),
        ("lm_restarts", {"topology_jump": "sprout"}),
    ],
    ids=str,
)
def test_they_serve_in_other_recipes_and_change_their_search(algorithm, operators):
    generations = 30 if algorithm == "lm_restarts" else 3
    plans = [
        plan_from_arguments(algorithm, None, generations, operators=o) for o in (operators, {})
    ]
    swapped, usual = (fit(noisy_series(150), plan, 0) for plan in plans)
    assert swapped.curve[-1].error <= swapped.curve[0].error < np.inf
    assert [point[1::2] for point in swapped.curve] != [point[1::2] for point in usual.curve]
