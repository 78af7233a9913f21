import copy

import numpy as np
import pytest
from neuroevo_plugins.selection.greedy import Greedy
from neuroevo_plugins.weights.draws import new_seed, uniform_pair
from neuroevo_plugins.weights.pso import ParticleSwarm

from tests.searching import random_rows, rosenbrock, search_with


def plain_swarm(x, rng, ring, generations):
    """The textbook algorithm within +-1, with a velocity limit of 0.3."""
    x, velocity, own = x.copy(), np.zeros_like(x), x.copy()
    for _ in range(generations):
        seed = new_seed(rng)
        draws = np.transpose([uniform_pair(seed, i) for i in range(x.size)]).reshape(2, *x.shape)
        for i in range(len(x)):
            neighbours = [(i + k) % len(x) for k in (0, -1, 1)] if ring else range(len(x))
            leader = min((own[j] for j in neighbours), key=rosenbrock)
            pull = 1.2 * draws[0, i] * (own[i] - x[i]) + 1.7 * draws[1, i] * (leader - x[i])
            velocity[i] = np.clip(0.6 * velocity[i] + pull, -0.3, 0.3)
            x[i] += velocity[i]
            velocity[i, np.abs(x[i]) > 1] = 0
            x[i] = np.clip(x[i], -1, 1)
        better = rosenbrock(x) <= rosenbrock(own)
        own[better] = x[better]
    return x, own


@pytest.mark.parametrize("neighbourhood", ["global", "ring"])
def test_the_swarm_flies_as_a_plain_one(neighbourhood):
    swarm = ParticleSwarm(0.6, 1.2, 1.7, neighbourhood, velocity_limit=0.15)
    start = random_rows(7, 3)
    search = search_with(start, function=rosenbrock, bound=1, mutation=swarm, selection=Greedy())
    x, own = plain_swarm(start.weights, copy.deepcopy(search.rng), neighbourhood == "ring", 15)
    for _ in range(15):
        search.step()
    np.testing.assert_allclose(search.offspring.weights, x, atol=1e-10)
    np.testing.assert_allclose(search.parents.weights, own, atol=1e-10)


def test_a_trait_set_earlier_in_the_generation_stays():
    swarm = ParticleSwarm()
    search = search_with(random_rows(3, 2), mutation=swarm, selection=Greedy())
    search.step()
    moved = swarm.mutate(search.parents.with_traits(age=[1, 2, 3]), search)
    assert moved.traits["age"].tolist() == [1, 2, 3]
