"""One individual's training: the recipe's local search takes turns with the evidence."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from neuroevo.common.limits import MAX_JACOBIAN_WEIGHTS
from neuroevo.search.budget import Meter
from neuroevo.search.objective import Box, Improver, jacobian_evaluations
from neuroevo.search.population import Population
from neuroevo.tasks.validated.phenotype import Phenotype
from neuroevo.tasks.validated.posterior import Posterior
from neuroevo.tasks.validated.prior import EXACT
from neuroevo.tasks.validated.validation import memory

if TYPE_CHECKING:
    from neuroevo.tasks.validated.objective import ValidatedError

# Each horizon on the way to a long free run is this many times the one before.
HORIZON_GROWTH = 8
# The most turns, which go on while each lowers the loss by a share.
TURNS, WORTH_A_TURN = 4, 0.03
# The evidence would call what a newcomer's units have not learnt yet noise, and flatten them. So
# its first turns, up to so many, have a prior that is this many times weaker.
BOLD_TURNS, BOLDNESS = 6, 20
FEWEST_INDEPENDENT = 40


def ladder(objective: ValidatedError, individual: Population, network: Phenotype) -> list[int]:
    """The horizons of an individual's next training. Each starts the next near a good minimum."""
    last = objective.folds.longest
    if last == 1 or not network.design.feeds_back:
        return [1]
    traits, shortest = individual.traits, 3 * network.design.lead  # or it would be all warm-up
    own = traits["horizon"][0]
    if own < last and not objective.task.settings.horizon:
        last = 1 if own <= 1 else min(last, max(int(own), shortest))
    # A new network on lags climbs unless told otherwise, and one with states only when told.
    climbs = traits["climbs"][0]
    if last == 1 or not (climbs > 0 or (np.isnan(climbs) and not shortest)):
        return [last]
    rungs = (HORIZON_GROWTH**power for power in range(1, 8))
    return [1, *(rung for rung in rungs if shortest < rung < last / 2), last]


def train(
    objective: ValidatedError, individual: Population, improve: Improver, meter: Meter
) -> Population:
    """The trained individual, with only its working part left switched on."""
    network, part = objective.express(individual.weights[0], individual.mask[0])
    if not (len(part.inputs) and len(network.free) <= MAX_JACOBIAN_WEIGHTS):
        return individual
    prior, age = objective.groups.prior(individual, network, part), individual.traits["age"][0]
    places, box = part.weights[network.free], objective.box
    box = Box(box.lower[places], box.upper[places], box.binding)
    # The local search may keep traits of its own, from turn to turn and for the next training.
    horizons, traits = ladder(objective, individual, network), dict(individual.traits)

    def take_turns(horizon: int, most: int, boldness: float) -> None:
        cost = 2 * jacobian_evaluations(len(places)) + 2
        if not meter.affords(cost):
            return
        independent = boldness * _independent(objective, individual, network, horizon)
        for turn in range(most):
            if turn and not meter.affords(cost):
                return
            equations = network.equations(horizon)
            if not math.isfinite(equations.loss + equations.curvature.trace()):
                return
            # A unit that has no gain yet says nothing about its weights.
            has_gains = network.layout.split(network.weights[0]).gains.any(axis=1).all()
            settled = bool(has_gains) and (turn > 0 or len(horizons) == 1)
            prior.estimate(network.weights[0, network.free], equations, independent, settled)
            posterior = Posterior(
                network,
                horizon,
                prior.precision(network, individual.traits["aligned"][0] == 1),
                equations,
                box,
            )
            found = improve(posterior, replace(posterior.start, _traits=traits))
            traits.update(found.traits)
            before, after = posterior.start.fitness.item(), found.fitness.item()
            if after < before:
                network.weights = posterior.solution(found.weights, found.mask)
            if not EXACT**2 < after < (1 - WORTH_A_TURN) * before and (settled or turn):
                return

    is_bold = np.isnan(age) and part.units.max() >= objective.n_linear
    # A run that diverges, or overflows its Jacobian, stays as it is and is judged so.
    with np.errstate(all="ignore"), contextlib.suppress(np.linalg.LinAlgError):
        for horizon in horizons[:-1]:
            take_turns(horizon, 2, BOLDNESS if is_bold else 1)
        if is_bold:
            take_turns(horizons[-1], BOLD_TURNS, BOLDNESS)
        take_turns(horizons[-1], TURNS // 2 if is_bold else TURNS, 1)
    trained = objective.genome.blank()
    live = network.live[0]
    trained.weights[0, part.weights[live]] = network.weights[0, live]
    trained.mask[0, part.switches] = network.mask
    # An exact fit ends the search, so no pruning would follow to cut what it left at zero.
    is_idle = np.abs(objective.layout.split(trained.weights).inputs) < EXACT / 100
    objective.layout.switches(trained.mask).connections[is_idle & (prior.uncertainty < EXACT)] = (
        False
    )
    return trained.with_traits(
        **{
            **traits,
            "prior": prior.variances[None],
            "uncertainty": prior.uncertainty,
            "climbs": 0,
            "age": 1 if np.isnan(age) else age + 1,
        }
    )


def _independent(
    objective: ValidatedError, individual: Population, network: Phenotype, horizon: int
) -> float:
    """How many independent errors a training on that horizon has."""
    folds = objective.folds
    count = len(folds.fitted) * objective.data.n_outputs
    remembered = individual.traits["memory"][0]
    if folds.stretches is None:
        return count / float(np.fmax(remembered, 1.0))
    if horizon != folds.longest or np.isnan(remembered):
        remembered = memory(network.errors(horizon)[0][: len(folds.rows)])
    # Halved, because a fit leaves its own errors whiter than those on new data.
    return float(max(min(count, FEWEST_INDEPENDENT), count / remembered / 2))
