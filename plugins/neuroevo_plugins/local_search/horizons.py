"""A mutation of how an individual is trained."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from neuroevo import (
    Mutation,
    Objective,
    Population,
    Recipe,
    Search,
    ValidatedError,
    check_range,
    register,
)

HORIZONS = (1, 4, 16, 64, np.inf, np.inf)


@register("rehorizon")
@dataclass
class Rehorizon(Mutation):
    """Change how far an individual runs free in training, or train it one step ahead first."""

    needs: ClassVar[tuple[str, ...]] = ("mask",)

    share: float = 0.25  # the chance that its horizon is drawn afresh
    # The chance that it starts one step ahead. That finds a strong nonlinearity, of which a
    # linear free run shows nothing, but noise in the outputs misleads it.
    climbs: float = 0.1
    # The chance that it is drawn afresh whether its prior pulls its units to common directions,
    # as suits a plant whose nonlinearity acts on few signals.
    aligns: float = 0.25

    def __post_init__(self) -> None:
        for name in ("share", "climbs", "aligns"):
            check_range(name, getattr(self, name), 0, 1)

    def why_idle(self, objective: Objective, recipe: Recipe) -> str | None:
        if not (isinstance(objective, ValidatedError) and objective.folds.longest > 1):
            return "only a free run under objective.folds is trained over a horizon of its own"
        return None

    def mutate(self, offspring: Population, search: Search) -> Population:
        rng, traits, size = search.rng, offspring.traits, len(offspring)
        drawn = rng.choice(HORIZONS, size)
        return offspring.with_traits(
            horizon=np.where(rng.random(size) < self.share, drawn, traits["horizon"]),
            aligned=np.where(
                rng.random(size) < self.aligns, rng.integers(2, size=size), traits["aligned"]
            ),
            climbs=np.where(rng.random(size) < self.climbs, 1.0, traits["climbs"]),
        )
