import itertools

import numpy as np
import pytest
from neuroevo_plugins.weights import de
from neuroevo_plugins.weights.jde import SelfAdaptive
from scipy import stats

from neuroevo import NeuroevoError
from tests.searching import function_run, random_rows, rows_of, search_with


def test_each_mutant_is_made_with_the_factor_that_it_carries():
    search = search_with(random_rows(5, 3).with_traits(factor=[0.2, 0.3, np.nan, 0.7, 0.8]))
    mutants = SelfAdaptive(renewal=0).mutate(search.parents, search)
    assert mutants.traits["factor"].tolist() == [0.2, 0.3, 0.5, 0.7, 0.8]
    for own, factor in enumerate(mutants.traits["factor"]):
        others = itertools.permutations(np.delete(search.parents.weights, own, 0), 3)
        assert any(np.allclose(a + factor * (b - c), mutants.weights[own]) for a, b, c in others)


def test_a_tenth_of_the_values_are_drawn_afresh_from_the_published_ranges():
    search = search_with(random_rows(5000, 1))
    traits = SelfAdaptive().mutate(search.parents, search).traits
    for name, first, least in (("factor", 0.5, 0.1), ("rate", 0.9, 0)):
        fresh = traits[name][traits[name] != first]
        assert len(fresh) == pytest.approx(500, abs=70)
        assert stats.kstest(fresh, stats.uniform(least, 1 - least).cdf).pvalue > 0.01


@pytest.mark.parametrize("crossover", [de.Binomial, de.Exponential])
def test_a_crossover_reads_the_rate_where_it_is_set(crossover):
    search, mutants = search_with(rows_of(np.zeros((3, 30)))), rows_of(np.ones((3, 30)))
    for usual, expected in ((0, [1, 30, 1]), (1, [1, 30, 30])):
        trials = crossover(usual).cross(mutants.with_traits(rate=[0, 1, np.nan]), search)
        assert trials.weights.sum(axis=1).tolist() == expected
    with pytest.raises(NeuroevoError, match="from 0 to 1"):
        crossover().cross(mutants.with_traits(rate=2), search)


@pytest.mark.parametrize("selection", ["greedy", "shrinking", "elitism", "selTournament"])
def test_a_survivor_has_the_values_that_made_it(selection):
    run, made = function_run("jde", generations=25, operators={"selection": selection}), {}

    def values(population):
        traits = population.traits
        return zip(map(bytes, population.weights), traits["factor"], traits["rate"], strict=True)

    def check(run):
        for weights, *own in values(run.strategy.search.offspring):
            made.setdefault(weights, []).append(own)
        for weights, *own in values(run.strategy.search.parents):
            assert any(np.array_equal(own, each, equal_nan=True) for each in made[weights])

    run.advance([check])
    assert len({own[0] for each in made.values() for own in each}) > 20
