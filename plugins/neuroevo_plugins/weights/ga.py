"""Genetic algorithms: the crossovers and mutations of `deap.tools` that suit real vectors.

DEAP calls the probability for each gene `indpb`, and its own pages describe each function.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from neuroevo import Population, Search, register
from neuroevo_plugins.deap_adapter import DeapCrossover, DeapMutation
from neuroevo_plugins.deap_internals import ArrayDraws


@register("cxBlend")
@dataclass
class Blend(DeapCrossover):
    """DEAP: each gene from between the pair's, or up to `alpha` times their distance beyond."""

    generator_type: ClassVar[type] = ArrayDraws

    alpha: float = 0.5

    def cross(self, offspring: Population, search: Search) -> Population:
        weights = offspring.weights.copy()
        firsts = 2 * (self.generator.rng.random(len(weights) // 2) < self.probability).nonzero()[0]
        self.generator.shape = len(firsts), weights.shape[1]
        with np.errstate(
            over="ignore", invalid="ignore"
        ):  # the search scores such individuals as failed
            children = self.toolbox.crossover([weights[firsts]], [weights[firsts + 1]])
        (weights[firsts],), (weights[firsts + 1],) = children
        return offspring.with_weights(weights)


@register("cxOnePoint")
@dataclass
class OnePoint(DeapCrossover):
    """DEAP: the pair swap their genes after a random point."""

    min_weights: ClassVar[int] = 2


@register("cxTwoPoint")
@dataclass
class TwoPoint(OnePoint):
    """DEAP: the pair swap their genes between two random points."""


@register("cxUniform")
@dataclass
class Uniform(DeapCrossover):
    """DEAP: the pair swap each gene with probability `indpb`."""

    indpb: float = 0.5


@register("cxSimulatedBinary")
@dataclass
class SimulatedBinary(DeapCrossover):
    """DEAP: children spread around the pair, the nearer the higher `eta` is."""

    eta: float = 2.0


@register("cxSimulatedBinaryBounded")
@dataclass
class SimulatedBinaryBounded(SimulatedBinary):
    """DEAP: simulated binary crossover that stays within the bounds."""

    bounded: ClassVar[bool] = True


@register("mutGaussian")
@dataclass
class Gaussian(DeapMutation):
    """DEAP: add normal noise to each gene with probability `indpb`."""

    generator_type: ClassVar[type] = ArrayDraws

    indpb: float = 0.05
    mu: float = 0.0
    sigma: float | None = None  # by default, a tenth of each weight's range

    def mutate(self, offspring: Population, search: Search) -> Population:
        weights, rng, box = offspring.weights.copy(), self.generator.rng, search.objective.box
        chances = self.indpb * (rng.random((len(weights), 1)) < self.probability)
        chosen = (rng.random(weights.shape) < chances).ravel().nonzero()[0]
        sigma = (box.upper - box.lower) / 10 if self.sigma is None else self.sigma
        sigmas = np.full(len(box.lower), sigma)[chosen % len(box.lower)]
        ((genes,),) = self.toolbox.mutation([weights.take(chosen)], sigma=[sigmas], indpb=1.0)
        weights.put(chosen, genes)
        return offspring.with_weights(weights)


@register("mutPolynomialBounded")
@dataclass
class Polynomial(DeapMutation):
    """DEAP: move each gene within the bounds with probability `indpb`, less as `eta` rises."""

    bounded: ClassVar[bool] = True

    indpb: float = 0.05
    eta: float = 20.0


@register("mutShuffleIndexes")
@dataclass
class Shuffle(DeapMutation):
    """DEAP: swap each gene with another of its individual, with probability `indpb`."""

    min_weights: ClassVar[int] = 2

    indpb: float = 0.05


@register("mutInversion")
@dataclass
class Inversion(DeapMutation):
    """DEAP: reverse a random run of genes."""
