"""L-SHADE (Tanabe and Fukunaga, 2014): its mutation, which adapts to past successes."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from neuroevo import Floats, Mutation, Population, Search, check_range, register
from neuroevo_plugins.weights.de import binomial_mix

# The scale of the draws around a remembered factor or rate.
SPREAD = 0.1


def lehmer_mean(values: Floats, gains: Floats) -> float:
    """The weighted mean that leans to large values, or NaN if all are zero."""
    shares = gains / gains.max()
    total = float(shares @ values)
    return float(shares @ values**2) / total if total else np.nan


@register("lshade")
@dataclass
class SuccessHistory(Mutation):
    """Current-to-pbest/1 and binomial crossover, with F and CR drawn near those that succeeded."""

    min_population: ClassVar[int] = 4

    memory: int = 6  # H: the generations whose means are remembered
    best_share: float = 0.11  # p: the share of the individuals that count as best
    archive_ratio: float = 2.6  # beaten parents kept for differences, per individual
    # memory x 2: means of the factor and the rate. A rate of NaN holds the draws at zero for good.
    means: Floats = field(init=False, repr=False)
    updates: int = field(init=False, repr=False, default=0)
    archive: Floats = field(init=False, repr=False)
    # The individuals that the last trials came from, and the factor and the rate of each.
    pending: tuple[Population, Floats, Floats] | None = field(init=False, repr=False, default=None)

    def __post_init__(self) -> None:
        check_range("memory", self.memory, 1, 10_000)
        check_range("best_share", self.best_share, 0, 1)
        check_range("archive_ratio", self.archive_ratio, 0, 100)

    def check(self, search: Search) -> None:
        super().check(search)
        self.means = np.full((self.memory, 2), 0.5)
        self.archive = search.parents.weights[:0]

    def mutate(self, offspring: Population, search: Search) -> Population:
        self.check_size(len(offspring))
        offspring, rng = search.score(offspring), search.rng
        weights, size = offspring.weights, len(offspring)
        room = round(self.archive_ratio * size)
        if len(self.archive) > room:
            self.archive = self.archive[rng.permutation(len(self.archive))[:room]]
        pool = np.concatenate([weights, self.archive])

        own = np.arange(size)
        best = offspring.ranking()[rng.integers(max(2, round(self.best_share * size)), size=size)]
        plus = rng.integers(size - 1, size=size)
        plus += plus >= own
        minus = rng.integers(len(pool) - 2, size=size)
        minus += minus >= np.minimum(own, plus)
        minus += minus >= np.maximum(own, plus)

        factors, rates = self._draw(size, rng)
        self.pending = offspring, factors, rates
        steps = factors[:, None] * (weights[best] - weights + weights[plus] - pool[minus])
        return offspring.with_weights(binomial_mix(weights + steps, weights, rates, rng))

    def observe(self, trials: Population, search: Search) -> None:
        pending, self.pending = self.pending, None
        if pending is None or len(pending[0]) != len(trials):
            return
        origins, factors, rates = pending
        # Beating a failure says nothing about the size of a gain.
        before, after = origins.fitness / 2, trials.fitness / 2  # or a difference could overflow
        won = (after < before) & np.isfinite(before)
        if not won.any():
            return
        self.archive = np.concatenate([self.archive, origins.weights[won]])
        gains = before[won] - after[won]
        means = self.means[self.updates % self.memory]
        means[0] = lehmer_mean(factors[won], gains)
        if not np.isnan(means[1]):
            means[1] = lehmer_mean(rates[won], gains)
        self.updates += 1

    def _draw(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Factors from a Cauchy distribution cut off at zero, and rates from a normal one."""
        factor, rate = self.means[rng.integers(self.memory, size=size)].T
        angles = rng.uniform(np.arctan(-factor / SPREAD), np.pi / 2)
        factors = np.clip(factor + SPREAD * np.tan(angles), 1e-12, 1)
        return factors, np.minimum(np.fmax(rate + SPREAD * rng.standard_normal(size), 0), 1)
