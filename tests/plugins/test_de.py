import itertools
from collections import Counter

import numpy as np
import pytest
from neuroevo_plugins.selection.greedy import Greedy
from neuroevo_plugins.weights import de
from scipy import stats

from neuroevo import NeuroevoError, Population, Slot
from neuroevo.search.loop import Schedule
from tests.searching import random_rows, rows_of, search_with, sphere

# Each mutant from its own row x, the best row and distinct other rows, for a factor of 0.7.
FORMULAS = {
    de.Rand1: (3, lambda x, best, a, b, c: a + 0.7 * (b - c)),
    de.Rand2: (5, lambda x, best, a, b, c, d, e: a + 0.7 * (b - c) + 0.7 * (d - e)),
    de.Best1: (2, lambda x, best, a, b: best + 0.7 * (a - b)),
    de.CurrentToBest1: (2, lambda x, best, a, b: x + 0.7 * (best - x) + 0.7 * (a - b)),
}


@pytest.mark.parametrize("scored", [True, False])
@pytest.mark.parametrize("mutation", FORMULAS)
def test_mutants_follow_the_published_formulas(mutation, scored):
    count, formula = FORMULAS[mutation]
    search = search_with(random_rows(6, 3))
    weights = search.parents.weights
    best = weights[sphere(weights).argmin()]
    assert sphere(weights).argmin() != 0
    mutants = mutation(factor=0.7).mutate(search.parents if scored else rows_of(weights), search)
    for row, mutant in enumerate(mutants.weights):
        choices = itertools.permutations(np.delete(weights, row, axis=0), count)
        possible = np.array([formula(weights[row], best, *others) for others in choices])
        assert np.abs(possible - mutant).max(axis=1).min() < 1e-12


def test_every_choice_of_other_rows_is_equally_likely():
    search = search_with(random_rows(5, 2))
    counts = Counter(
        tuple(de.other_places(de.Rand1(), search.parents, search)[2]) for _ in range(2400)
    )
    assert set(counts) == set(itertools.permutations([0, 1, 3, 4], 3))
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


def from_mutant(crossover, count=9):
    search = search_with(rows_of(np.zeros((4001, count))))
    return crossover.cross(rows_of(np.ones((4001, count))), search).weights


@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_binomial_takes_each_weight_at_its_rate_and_at_least_one(rate):
    taken = from_mutant(de.Binomial(rate))
    assert taken.sum(axis=1).min() >= 1
    np.testing.assert_allclose(taken.mean(axis=0), rate + (1 - rate) / 9, atol=0.025 * (rate < 1))


@pytest.mark.parametrize("rate", [0, 0.6, 1])
def test_exponential_takes_one_run_of_geometric_length(rate):
    taken = from_mutant(de.Exponential(rate))
    assert (taken != np.roll(taken, 1, axis=1)).sum(axis=1).max() <= 2
    np.testing.assert_allclose(taken.mean(axis=0), sum(rate**k for k in range(9)) / 9, atol=0.025)


def test_greedy_keeps_the_weights_and_mask_of_each_trial_that_is_no_worse():
    def rows(value, fitness):
        return Population(np.full((3, 1), value), np.full((3, 2), bool(value)), np.array(fitness))

    search = search_with(rows(0.0, [2.0, 2.0, 2.0]))
    kept = Greedy().select(rows(1.0, [1.0, 2.0, 3.0]), search)
    assert kept.weights[:, 0].tolist() == kept.mask[:, 1].tolist() == [1, 1, 0]
    assert kept.fitness.tolist() == [1, 2, 2]


@pytest.mark.parametrize(
    ("operator", "message"), [(de.Rand1(), "at least 4, not 2"), (de.Binomial(), "pairs each")]
)
def test_a_slot_with_too_few_rows_is_refused(operator, message):
    with pytest.raises(NeuroevoError, match=message):
        search_with(random_rows(8, 2), Slot("slot", operator, Schedule(best=2))).step()
