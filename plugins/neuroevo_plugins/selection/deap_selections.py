"""The selections of `deap.tools` that suit one loss. DEAP's own pages describe each."""

from dataclasses import dataclass

from neuroevo import register
from neuroevo_plugins.deap_adapter import DeapSelection


@register("selTournament")
@dataclass
class Tournament(DeapSelection):
    """DEAP: the best of `tournsize` random individuals, again and again."""

    tournsize: int = 3


@register("selDoubleTournament")
@dataclass
class DoubleTournament(DeapSelection):
    """DEAP: a tournament on the loss, and one that favours fewer switches on."""

    fitness_size: int = 3
    parsimony_size: float = 1.4
    fitness_first: bool = True


@register("selRoulette")
@dataclass
class Roulette(DeapSelection):
    """DEAP: random individuals, with chances in proportion to their rank."""


@register("selStochasticUniversalSampling")
@dataclass
class UniversalSampling(DeapSelection):
    """DEAP: roulette by rank, with one spin and evenly spaced pointers."""


@register("selBest")
@dataclass
class Best(DeapSelection):
    """DEAP: the best individuals."""


@register("selWorst")
@dataclass
class Worst(DeapSelection):
    """DEAP: the worst individuals, as a control in an experiment."""


@register("selRandom")
@dataclass
class Random(DeapSelection):
    """DEAP: random individuals, whatever their loss."""
