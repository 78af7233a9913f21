"""Particle swarm optimisation (Kennedy and Eberhart, 1995) as a mutation.

Under greedy selection the parents are the personal bests, and the last generation's offspring
are the particles' positions.
"""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from neuroevo import (
    Floats,
    Mutation,
    Population,
    Search,
    check_range,
    compiled,
    register,
    require,
)
from neuroevo_plugins.weights.draws import new_seed, uniform_pair


@compiled
def _best_of(losses: Floats, individual: int, offsets: range) -> int:
    """The best of the individuals that lie at these offsets from `individual`, which wins a tie."""
    best = individual
    for offset in offsets:
        other = (individual + offset) % len(losses)
        if losses[other] < losses[best]:
            best = other
    return best


@compiled
def fly(
    positions: Floats,
    velocities: Floats,
    bests: Floats,
    losses: Floats,
    ring: bool,
    seed: int,
    pulls: tuple[float, float, float],
    lower: Floats,
    upper: Floats,
    velocity_limit: float,
    binding: bool,
    moved: Floats,
) -> None:
    """Update the velocities, and write the new positions to `moved`. `losses` are the bests'."""
    inertia, cognitive, social = pulls
    size, count = positions.shape
    overall = _best_of(losses, 0, range(size))
    for individual in range(size):
        leader = _best_of(losses, individual, range(-1, 2)) if ring else overall
        for i in range(count):
            here, draws = positions[individual, i], uniform_pair(seed, individual * count + i)
            velocity = (
                inertia * velocities[individual, i]
                + cognitive * draws[0] * (bests[individual, i] - here)
                + social * draws[1] * (bests[leader, i] - here)
            )
            limit = velocity_limit * (upper[i] - lower[i])
            velocity = min(max(velocity, -limit), limit)
            moved[individual, i] = there = here + velocity
            # A particle that kept its speed would press against the bound, or bounce for ever.
            stopped = binding & ((there < lower[i]) | (there > upper[i]))
            velocities[individual, i] = 0.0 if stopped else velocity


@register("pso")
@dataclass
class ParticleSwarm(Mutation):
    """Move each particle towards its own best and its neighbourhood's (global or ring)."""

    min_population: ClassVar[int] = 2
    ignores_losers: ClassVar[bool] = True

    inertia: float = 0.7298
    cognitive: float = 1.49618
    social: float = 1.49618
    neighbourhood: str = "global"
    # The largest move of a weight in one generation, as a share of its range.
    velocity_limit: float = 0.2
    velocities: Floats = field(init=False, repr=False, default_factory=lambda: np.empty((0, 0)))

    def __post_init__(self) -> None:
        check_range("inertia", self.inertia, 0, 1.5)
        check_range("cognitive", self.cognitive, 0, 5)
        check_range("social", self.social, 0, 5)
        require(
            self.velocity_limit > 0, f"velocity_limit must be positive, not {self.velocity_limit}."
        )
        require(
            self.neighbourhood in ("global", "ring"),
            f"neighbourhood must be global or ring, not {self.neighbourhood!r}.",
        )

    def mutate(self, offspring: Population, search: Search) -> Population:
        if offspring is not search.parents:  # a crossover may have left the individuals unscored
            offspring = search.score(offspring)
        # Where a selection or a schedule has dropped some, the particles restart from their bests.
        shape, box = offspring.weights.shape, search.objective.box
        particles = search.offspring if search.offspring.weights.shape == shape else offspring
        if self.velocities.shape != shape:
            self.velocities = np.zeros(shape)
        moved = np.empty(shape)
        fly(
            particles.weights,
            self.velocities,
            offspring.weights,
            offspring.fitness,
            self.neighbourhood == "ring",
            new_seed(search.rng),
            (self.inertia, self.cognitive, self.social),
            box.lower,
            box.upper,
            self.velocity_limit,
            box.binding,
            moved,
        )
        flown, traits = particles.with_weights(moved), offspring.traits
        return flown.with_traits(**traits) if traits else flown
