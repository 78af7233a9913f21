"""Pruning on the word of the quadratic model alone, which leaves the verdict to the selection."""

from typing import NamedTuple

import numpy as np

from neuroevo import (
    Bools,
    Floats,
    Ints,
    Layout,
    NetworkObjective,
    Population,
    Search,
    jacobian_evaluations,
)
from neuroevo_plugins.structure.networks import networks_of

# The chance that all nonlinear units go, and else that one does. Otherwise connections are cut.
STRIP, ONE_UNIT = 0.1, 0.5
# The connections that go may together cost a share of the loss, which is drawn from this range.
HARM = (0.003, 0.1)
DAMPING = 1e-6


class _Surgery(NamedTuple):
    """A network's live weights, scaled to a curvature of 1. All arrays change in place."""

    values: Floats
    inverse: Floats  # of the curvature
    units: Ints  # the owner of each weight
    is_gain: Bools


def thinned(search: Search, individual: Population, rng: np.random.Generator) -> Population:
    """Without some units or connections, for which the other weights make up."""
    objective = networks_of(search)
    layout, weights, mask = objective.layout, individual.weights.copy(), individual.mask.copy()
    if not search.affords(jacobian_evaluations(int(objective.live(mask).sum()))):
        return individual
    with np.errstate(all="ignore"):
        loss, live, curvature, _ = objective.equations(individual)
        if not np.isfinite(loss + curvature.trace()):
            return individual
        scale = 1 / np.sqrt(curvature.diagonal() + 1e-300)
        inverse = np.linalg.inv(curvature * scale * scale[:, None] + DAMPING * np.eye(len(live)))
        units, within = np.divmod(live - layout.n_outputs, layout.unit_size)
        is_gain = within >= layout.unit_size - layout.n_outputs
        surgery = _Surgery(weights[0, live] / scale, inverse, units, is_gain)
        on, nonlinear = (
            layout.switches(mask[0]).units,
            np.unique(units[units >= objective.n_linear]),
        )
        if len(nonlinear) and rng.random() < STRIP:
            on[nonlinear] = False
            return individual.with_mask(mask).with_traits(climbs=1)
        if len(nonlinear) and rng.random() < ONE_UNIT:
            on[_cut_unit(surgery, nonlinear, rng)] = False
        else:
            spare = loss * np.exp(rng.uniform(*np.log(HARM)))
            mask[0, _cut_connections(surgery, objective, _switches(layout)[live], spare)] = False
        weights[0, live] = surgery.values * scale
    if not np.isfinite(weights[0, live]).all():
        return individual
    return individual.with_weights(weights).with_mask(mask)


def _switches(layout: Layout) -> Ints:
    """The switch of each weight, or -1."""
    numbers = layout.switches(np.arange(layout.n_switches))  # type: ignore[arg-type]
    switches = np.full(layout.n_weights, -1)
    layout.split(switches).inputs[...] = numbers.connections
    if layout.gain_switches:
        layout.split(switches).gains[...] = numbers.gains
    return switches


def _cut_unit(surgery: _Surgery, candidates: Ints, rng: np.random.Generator) -> int:
    """One that does little, with some chance in the choice."""
    values, inverse, units, is_gain = surgery
    options = []
    for unit in candidates:
        own = np.flatnonzero(units == unit)
        miss = values[own] * is_gain[own]
        pull = np.linalg.solve(inverse[own[:, None], own], miss)
        options.append((miss @ pull * rng.lognormal(0, 1), unit, inverse[:, own] @ pull))
    _, unit, detour = min(options, key=lambda option: option[0])
    values -= detour
    return int(unit)


def _cut_connections(
    surgery: _Surgery, objective: NetworkObjective, switches: Ints, spare: float
) -> list[int]:
    """The switches of the weakest, while their harm stays within `spare`."""
    values, inverse, units, is_gain = surgery
    # The quadratic model holds only so far, so no nonlinear unit loses more than half.
    kinds = units * 2 + is_gain
    cut: list[int] = []
    quota = np.bincount(kinds[switches >= 0], minlength=2 * objective.layout.n_units)
    quota[2 * objective.n_linear :] //= 2
    while True:
        removable = (switches >= 0) & (quota[kinds] > 0)
        harm = np.where(removable, values**2 / np.abs(inverse.diagonal()).clip(1e-300), np.inf)
        weakest = int(harm.argmin())
        if not harm[weakest] < spare:
            return cut
        spare, column = spare - harm[weakest], inverse[weakest] / inverse[weakest, weakest]
        values -= column * values[weakest]
        inverse -= np.outer(column, inverse[weakest])
        cut.append(int(switches[weakest]))
        switches[weakest] = -1
        quota[kinds[weakest]] -= 1
