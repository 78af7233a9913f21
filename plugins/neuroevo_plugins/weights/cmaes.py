"""CMA-ES (Hansen and Ostermeier, 2001) through `deap.cma`, as a mutation."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from neuroevo import Box, Floats, Mutation, Population, Search, register, require
from neuroevo_plugins.deap_internals import cma_axes, cma_draws, cma_lengths, cma_update

# Each generation decomposes a square matrix of this side.
MAX_VARIABLES = 2_000
# Beyond these, float64 no longer resolves the distribution's axes or the losses' differences.
WORST_CONDITION = 1e7
RESOLUTION = 1e-14


def widths(box: Box) -> Floats:
    """The unit of each weight, so that one step size suits bounds of any size."""
    return np.where(box.upper > box.lower, box.upper - box.lower, 1.0)


def check_size(mutation: Mutation, search: Search) -> None:
    """Refuse more weights than a full covariance can serve."""
    count = search.parents.weights.shape[1]
    require(
        count <= MAX_VARIABLES,
        f"Too many weights for {mutation.plugin_name}: {count:,}, and the limit is "
        f"{MAX_VARIABLES:,}. Use fewer, or algorithm=lshade.",
    )


@register("cmaes")
@dataclass
class CovarianceAdaptation(Mutation):
    """Draw from a normal distribution that learns from the best, and restart when it ends."""

    min_population: ClassVar[int] = 4

    sigma: float = 0.2  # the first step size, as a share of each weight's range
    distribution: Any = field(init=False, repr=False, default=None)  # a `deap.cma.Strategy`
    drawn: Floats | None = field(init=False, repr=False, default=None)  # not yet learnt from

    def __post_init__(self) -> None:
        require(0 < self.sigma <= 10, f"sigma must be above 0 and at most 10, not {self.sigma}.")

    def check(self, search: Search) -> None:
        super().check(search)
        check_size(self, search)

    def mutate(self, offspring: Population, search: Search) -> Population:
        box = search.objective.box
        if self.distribution is None:
            self._start((search.best.weights[0] - box.lower) / widths(box))
        normal = search.rng.standard_normal(offspring.weights.shape)
        self.drawn = box.lower + widths(box) * cma_draws(self.distribution, normal)
        return offspring.with_weights(self.drawn)

    def observe(self, trials: Population, search: Search) -> None:
        drawn, self.drawn = self.drawn, None
        if drawn is None or len(trials) < 2:
            return
        cma = self.distribution
        with np.errstate(all="ignore"):  # a collapsed distribution is noticed below
            cma_update(cma, self._coordinates(trials, drawn, search), trials.fitness)
        best, worst = float(trials.fitness.min()), float(trials.fitness.max())
        reach, condition = cma_axes(cma)
        if not (
            condition < WORST_CONDITION
            and RESOLUTION < reach < 1 / RESOLUTION
            and worst - best > RESOLUTION * abs(best)
        ):
            self._start(search.rng.random(cma.dim))

    def _start(self, centre: Floats) -> None:
        from deap import cma  # slow to import, and most runs do without it

        self.distribution = cma.Strategy(centre, self.sigma)

    def _coordinates(self, trials: Population, drawn: Floats, search: Search) -> Floats:
        """The trials in the distribution's units.

        One that the bounds or another operator moved may lie where no draw could. Its step is
        shortened to a likely length, or the step size would explode.
        """
        cma, box = self.distribution, search.objective.box
        steps = (trials.weights - box.lower) / widths(box) - cma.centroid
        lengths = cma_lengths(cma, steps)
        likely = math.sqrt(cma.dim) + 2 * cma.dim / (cma.dim + 2)
        moved = len(drawn) != len(trials) or (drawn != trials.weights).any(axis=1)
        shares = np.where(moved, likely / np.maximum(lengths, likely), 1.0)
        coordinates: Floats = cma.centroid + shares[:, None] * steps
        return coordinates
