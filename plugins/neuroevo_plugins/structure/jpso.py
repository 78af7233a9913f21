"""Jumping particle swarm optimisation (Martinez Garcia and Moreno Perez, 2008) on the switches."""

import math
from dataclasses import dataclass

import numpy as np

from neuroevo import (
    Objective,
    Population,
    Recipe,
    Search,
    TopologyJump,
    check_range,
    register,
    require,
)
from neuroevo_plugins.structure.networks import is_dense
from neuroevo_plugins.weights.de import paired_parents


@register("jpso")
@dataclass
class JumpingSwarm(TopologyJump):
    """Each particle draws one attractor and copies a random share of its switches.

    The settings are the chances of the three attractors, lambda 1 to 3.
    """

    random: float = 0.0
    own_best: float = 0.5
    swarm_best: float = 0.5

    def __post_init__(self) -> None:
        for name in ("random", "own_best", "swarm_best"):
            check_range(name, getattr(self, name), 0, 1)
        total = self.random + self.own_best + self.swarm_best
        require(
            math.isclose(total, 1, abs_tol=1e-6),
            f"random, own_best and swarm_best must sum to 1, not {total:g}. Set all three.",
        )

    def why_idle(self, objective: Objective, recipe: Recipe) -> str | None:
        is_alike = recipe.population == 1 or is_dense(objective)
        jumps = sum(isinstance(slot.operator, TopologyJump) for slot in recipe.slots)
        if is_alike and jumps == 1 and not self.random and not objective.validates:
            return "all individuals have the same switches, and so nothing to copy"
        return None

    def jump(self, offspring: Population, search: Search) -> Population:
        rng, shape = search.rng, offspring.mask.shape
        bests = paired_parents(offspring, search, self.plugin_name)
        draws, shares = rng.random((2, len(offspring), 1))
        attractors = np.select(
            [draws < self.random, draws < self.random + self.own_best],
            [rng.random(shape) < 0.5, bests.mask],
            search.best.mask,
        )
        return offspring.with_mask(np.where(rng.random(shape) < shares, attractors, offspring.mask))
