import numpy as np
import pytest
from neuroevo_plugins.structure.jpso import JumpingSwarm

from neuroevo import NeuroevoError
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_from_arguments
from tests.plugins.networks import dataset, ridge, search_on, task_of


def jumped(**chances):
    """Particles with nothing on jump. Own bests have the first third on, the swarm's the second."""
    search = search_on(task_of(nodes=60).objective(), 600)
    third = np.arange(240) // 80
    search.parents = search.parents.with_mask(np.tile(third == 0, (600, 1)))
    search.best = search.best.with_mask([third == 1])
    particles = search.parents.with_mask(np.zeros((600, 240)))
    after = JumpingSwarm(**chances).jump(particles, search)
    np.testing.assert_array_equal(after.weights, particles.weights)
    return after.mask.reshape(600, 3, 80)


@pytest.mark.parametrize("chances", [(0, 1, 0), (0, 0, 1), (1, 0, 0), (0.2, 0.5, 0.3)])
def test_each_particle_follows_one_attractor_drawn_by_the_three_chances(chances):
    thirds = jumped(**dict(zip(("random", "own_best", "swarm_best"), chances, strict=True))).any(2)
    patterns = [[1, 1, 1], [1, 0, 0], [0, 1, 0]]
    shares = [(thirds == pattern).all(axis=1).mean() for pattern in patterns]
    np.testing.assert_allclose(shares, chances, atol=0.07)


def test_the_share_that_is_copied_is_uniform():
    copied = jumped(own_best=1, swarm_best=0)[:, 0].mean(axis=1)
    np.testing.assert_allclose(np.quantile(copied, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.06)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [({"random": 0.2}, "sum to 1"), ({"own_best": 1.5, "swarm_best": -0.5}, "between 0 and 1")],
)
def test_bad_chances_are_refused_before_the_run(settings, complaint):
    with pytest.raises(NeuroevoError, match=complaint):
        plan_from_arguments("jpso", settings={"jpso": settings})


def test_the_recipe_draws_the_particles_to_common_switches():
    def agreement(jump):
        plan = plan_from_arguments(
            "jpso",
            generations=15,
            operators={"topology_jump": jump},
            network={"nodes": 4, "density": 0.7},
        )
        searches = []
        fit(dataset(ridge), plan, 0, [lambda run: searches.append(run.strategy.search)])
        return (searches[-1].offspring.mask == searches[-1].best.mask).mean()

    assert agreement("jpso") > 0.85 > 0.7 > agreement("none")
