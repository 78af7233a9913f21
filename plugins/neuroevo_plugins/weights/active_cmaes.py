"""CMA-ES that also learns from its worst draws, with the constants of Hansen's tutorial (2016)."""

import functools
import math
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.linalg import lapack

from neuroevo import Floats, Mutation, Population, Search, compiled, register, require
from neuroevo_plugins.weights.cmaes import RESOLUTION, check_size, widths


class Rates(NamedTuple):
    """What a population's size and the number of variables decide."""

    shares: Floats  # of each rank: positive for the better half, negative for the rest
    mass: float  # mu_eff
    path: float  # c_c
    step_path: float  # c_sigma
    rank_one: float  # c_1
    rank_mu: float  # c_mu
    damping: float  # d_sigma


@functools.lru_cache(maxsize=64)
def rates_for(size: int, n: int) -> Rates:
    """For a population of at least four."""
    shares = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    good, bad = shares[: size // 2], shares[size // 2 :]
    mass, bad_mass = (float(part.sum() ** 2 / (part @ part)) for part in (good, bad))
    rank_one = 2 / ((n + 1.3) ** 2 + mass)
    rank_mu = min(1 - rank_one, 2 * (mass - 1.75 + 1 / mass) / ((n + 2) ** 2 + mass))
    definite = (1 - rank_one - rank_mu) / (n * rank_mu)  # keeps the covariance positive definite
    bad *= min(1 + rank_one / rank_mu, 1 + 2 * bad_mass / (mass + 2), definite) / -bad.sum()
    good /= good.sum()
    path, step_path = (4 + mass / n) / (n + 4 + 2 * mass / n), (mass + 2) / (n + mass + 3)
    damping = 1 + step_path + 2 * max(0, math.sqrt((mass - 1) / (n + 1)) - 1)
    return Rates(shares, mass, path, step_path, rank_one, rank_mu, damping)


@compiled
def _learn(
    steps: Floats, whitened: Floats, paths: Floats, covariance: Floats, age: int, rates: Rates
) -> float:
    """Update from steps in order of merit, in place. Returns the factor on the step size.

    `paths` gets the mean's step, then holds the paths of the covariance and of the step size.
    """
    size, n = steps.shape
    shares, mass, path, step_path, rank_one, rank_mu, damping = rates
    for i in range(n):
        move = white_move = 0.0
        for rank in range(size // 2):
            move += shares[rank] * steps[rank, i]
            white_move += shares[rank] * whitened[rank, i]
        paths[0, i] = move
        paths[2, i] *= 1 - step_path
        paths[2, i] += math.sqrt(step_path * (2 - step_path) * mass) * white_move
    squares = 0.0
    for i in range(n):
        squares += paths[2, i] ** 2
    length = math.sqrt(squares) / (math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2)))
    # While the step size is far too small, the covariance must not grow in its stead.
    steady = length < (1.4 + 2 / (n + 1)) * math.sqrt(1 - (1 - step_path) ** (2 * age))
    kept = 1 - rank_one * (1 - (not steady) * path * (2 - path)) - rank_mu * shares.sum()
    for i in range(n):
        paths[1, i] *= 1 - path
        paths[1, i] += steady * math.sqrt(path * (2 - path) * mass) * paths[0, i]
    for i in range(n):
        for j in range(n):
            covariance[i, j] = kept * covariance[i, j] + rank_one * paths[1, i] * paths[1, j]
    for rank in range(size):
        share = rank_mu * shares[rank]
        if share < 0:
            squares = 1e-300
            for i in range(n):
                squares += whitened[rank, i] ** 2
            share *= n / squares
        for i in range(n):
            for j in range(n):
                covariance[i, j] += share * steps[rank, i] * steps[rank, j]
    return math.exp(min(1.0, step_path / damping * (length - 1)))


@compiled
def _shorten(steps: Floats, whitened: Floats, moved: Floats) -> None:
    """Cut to a likely length each step that the bounds or another operator have changed."""
    size, n = steps.shape
    likely = math.sqrt(n) + 2 * n / (n + 2)
    for own in range(size):
        squares, changed = 0.0, False
        for i in range(n):
            squares += whitened[own, i] ** 2
            changed |= moved[own, i] != 0
        if changed and squares > likely**2:
            for i in range(n):
                steps[own, i] *= likely / math.sqrt(squares)
                whitened[own, i] *= likely / math.sqrt(squares)


class Normal:
    """The distribution, in units of each weight's range."""

    def __init__(self, mean: Floats, sigma: float) -> None:
        self.mean, self.sigma, self.age = mean, sigma, 0
        self.paths = np.zeros((3, len(mean)))
        # The covariance, its symmetric root, and the inverse of that root.
        self.covariance, self.root, self.inverse = (np.eye(len(mean)) for _ in range(3))
        self.longest, self.stale = 1.0, 0.0

    def learn(self, points: Floats, moved: Floats) -> bool:
        """From points in order of merit. Returns whether float64 still resolves the result."""
        rates, steps = rates_for(*points.shape), (points - self.mean) / self.sigma
        whitened = steps @ self.inverse
        _shorten(steps, whitened, moved)
        self.age += 1
        factor = _learn(steps, whitened, self.paths, self.covariance, self.age, rates)
        self.mean = self.mean + self.sigma * self.paths[0]
        self.sigma *= factor
        # The decomposition costs most, and waits until the covariance has changed enough.
        self.stale += (rates.rank_one + rates.rank_mu) * len(self.mean)
        if self.stale >= 0.5:
            variances, axes, failure = lapack.dsyev(self.covariance)
            if failure or not variances[0] > RESOLUTION * variances[-1]:
                return False
            lengths = np.sqrt(variances)
            self.root, self.inverse = axes * lengths @ axes.T, axes / lengths @ axes.T
            self.longest, self.stale = lengths.item(-1), 0.0
        return RESOLUTION < self.sigma * self.longest < 1 / RESOLUTION


def orthogonal_draws(size: int, n: int, rng: np.random.Generator) -> Floats:
    """Standard normal vectors, the first n at right angles (Wang, Emmerich and Bäck, 2014)."""
    draws = rng.standard_normal((size, n))
    _orthogonalise(draws)
    return draws


@compiled
def _orthogonalise(draws: Floats) -> None:
    size, n = draws.shape
    squares = np.zeros(size)
    for own in range(size):
        left = 0.0
        for i in range(n):
            squares[own] += draws[own, i] ** 2
        for other in range(own - own % n, own):
            along = 0.0
            for i in range(n):
                along += draws[own, i] * draws[other, i] / squares[other]
            for i in range(n):
                draws[own, i] -= along * draws[other, i]
        for i in range(n):
            left += draws[own, i] ** 2
        for i in range(n):
            draws[own, i] *= math.sqrt(squares[own] / left)


@register("active_cmaes")
@dataclass
class ActiveCovarianceAdaptation(Mutation):
    """CMA-ES that starts from its first population, and also learns from the worst draws."""

    min_population: ClassVar[int] = 4

    spread: float = 0.7  # the first step size, as a share of the first population's deviation
    normal: Normal | None = field(init=False, repr=False, default=None)
    drawn: Floats | None = field(init=False, repr=False, default=None)  # not yet learnt from
    units: Floats = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require(0 < self.spread <= 10, f"spread must be above 0 and at most 10, not {self.spread}.")

    def check(self, search: Search) -> None:
        super().check(search)
        check_size(self, search)
        self.units = widths(search.objective.box)

    def mutate(self, offspring: Population, search: Search) -> Population:
        lower = search.objective.box.lower
        if self.normal is None:
            self.check_size(len(offspring))
            offspring = search.score(offspring)
            points = (offspring.weights[offspring.ranking()] - lower) / self.units
            mean = np.maximum(rates_for(*points.shape).shares, 0) @ points
            deviation = math.sqrt(points.var(axis=0, ddof=1).mean())
            self.normal = Normal(mean, self.spread * max(deviation, RESOLUTION))
        normal, draws = self.normal, orthogonal_draws(len(offspring), len(lower), search.rng)
        self.drawn = lower + self.units * (normal.mean + normal.sigma * draws @ normal.root)
        return offspring.with_weights(self.drawn)

    def observe(self, trials: Population, search: Search) -> None:
        drawn, self.drawn = self.drawn, None
        if self.normal is None or drawn is None or len(trials) < self.min_population:
            return
        order = trials.ranking()
        ranked = trials.weights.take(order, 0)
        moved = ranked - drawn.take(order, 0) if len(drawn) == len(order) else np.ones_like(ranked)
        if not self.normal.learn((ranked - search.objective.box.lower) / self.units, moved):
            self.normal = Normal(search.rng.random(len(self.units)), self.spread / math.sqrt(12))
