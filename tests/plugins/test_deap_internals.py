"""Each test holds one assumption against DEAP's documented way of doing the same."""

import random

import numpy as np
import pytest
from deap import base, cma, tools
from neuroevo_plugins import deap_internals as internals
from neuroevo_plugins.deap_adapter import DeapSelection

from neuroevo.search.discovery import discover
from neuroevo.search.registry import registered

discover()
ARGUMENTS = {
    "selTournament": {"tournsize": 3},
    "selDoubleTournament": {"fitness_size": 3, "parsimony_size": 1.4, "fitness_first": True},
}


class Fitness(base.Fitness):
    weights = (1.0,)


class Individual(list):
    def __init__(self, genes, value=0.0):
        super().__init__(genes)
        self.fitness = Fitness((value,))


@pytest.mark.parametrize(
    "name", [name for name, cls in registered().items() if issubclass(cls, DeapSelection)]
)
def test_a_selection_takes_our_entrants_and_generator_as_it_takes_its_own(name, monkeypatch):
    ranks, sizes = [3, 1, 6, 2, 5, 4], [2, 5, 1, 4, 3, 6]
    function, arguments = getattr(tools, name), ARGUMENTS.get(name, {})
    entrants = list(map(internals.Entrant, range(6), map(internals.Rank, ranks), sizes))
    before = random.getstate()
    ours = internals.drawing_from(random.Random(1), function)(entrants, 5, **arguments)
    assert random.getstate() == before
    monkeypatch.setattr(tools.selection, "random", random.Random(1))
    theirs = function([Individual([i] * sizes[i], ranks[i]) for i in range(6)], 5, **arguments)
    assert [entrant.place for entrant in ours] == [individual[0] for individual in theirs]


def test_cma_draws_and_learns_as_through_generate_and_update(monkeypatch):
    ours, theirs = cma.Strategy([1, 2, 3], 0.5), cma.Strategy([1, 2, 3], 0.5, lambda_=12)
    for normal in np.random.default_rng(0).standard_normal((4, 12, 3)):
        monkeypatch.setattr(np.random, "standard_normal", lambda shape, normal=normal: normal)
        individuals, points = theirs.generate(Individual), internals.cma_draws(ours, normal)
        np.testing.assert_allclose(points, individuals)
        lengths = internals.cma_lengths(ours, points - ours.centroid)
        np.testing.assert_allclose(lengths, np.linalg.norm(normal, axis=1))
        for individual in individuals:
            individual.fitness.values = (-(individual[0] ** 2),)
        theirs.update(individuals)
        internals.cma_update(ours, points, points[:, 0] ** 2)
    shortest, _, longest = theirs.sigma * np.sqrt(np.linalg.eigvalsh(theirs.C))
    assert internals.cma_axes(ours) == pytest.approx((longest, (longest / shortest) ** 2))
