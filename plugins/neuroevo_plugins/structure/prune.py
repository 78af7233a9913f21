"""Pruning: switching off what matters least, by Hassibi and Stork's optimal brain surgeon."""

from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from neuroevo import (
    Bools,
    Floats,
    Ints,
    Layout,
    NormalEquations,
    Population,
    Search,
    TopologyJump,
    check_range,
    jacobian_evaluations,
    register,
)
from neuroevo_plugins.structure.networks import networks_of
from neuroevo_plugins.structure.thinning import thinned

# A cautious and a bold correction of the other weights, relative to the mean curvature.
DAMPINGS = (1e-3, 1e-6)
# For each damping, this many of the least harmful removals are scored.
SHORTLIST = 6
# Pruning ends after this many successive removals that brought no better fitness.
SETBACKS = 2


@register("prune")
@dataclass
class Prune(TopologyJump):
    """Switch off units and connections one at a time, while the other weights make up for each.

    This is Hassibi and Stork's optimal brain surgeon, which goes on while the fitness falls.
    """

    needs: ClassVar[tuple[str, ...]] = ("mask", "jacobian")

    # Networks with more live weights are left alone: the work grows with their fourth power.
    max_weights: int = 300
    # If false, or under held-out folds, no removal is scored. This share of the individuals each
    # lose a unit or some connections, and the selection judges them.
    scored: bool = True
    share: float = 1.0
    # Those that the last call returned. They are not tried again until they change.
    settled: set[bytes] = field(init=False, repr=False, default_factory=set)

    def __post_init__(self) -> None:
        check_range("max_weights", self.max_weights, 1)
        check_range("share", self.share, 0, 1)

    def jump(self, offspring: Population, search: Search) -> Population:
        if not self.scored or search.objective.validates:  # which judges only after training
            return search.each(offspring, partial(thinned, search), self.share)
        offspring, done = search.score(offspring), []
        for index, size in enumerate(search.objective.live(offspring.mask).sum(axis=1)):
            individual = offspring.take([index])
            due = size <= self.max_weights and _identity(individual) not in self.settled
            done.append(_pruned(individual, search) if due else individual)
        self.settled = {_identity(individual) for individual in done}
        return Population.concatenate(done)


def _identity(individual: Population) -> bytes:
    """The switches and the fitness to three digits, so that a last polish is no change."""
    return individual.mask.tobytes() + f"{individual.fitness[0]:.2e}".encode()


def _pruned(best: Population, search: Search) -> Population:
    layout, current, setbacks = networks_of(search).layout, best, 0
    while setbacks < SETBACKS and layout.switches(current.mask).units.any():
        cost = jacobian_evaluations(int(layout.live(current.mask).sum()))
        if not search.affords(cost + len(DAMPINGS) * SHORTLIST):
            break
        (equations,) = search.objective.normal_equations(current.weights, current.mask)
        if not np.isfinite(equations.curvature.trace() + equations.loss):
            break
        trials = search.score(_removals(layout, current, equations))
        current = trials.take(trials.ranking()[:1])
        if current.fitness[0] < best.fitness[0]:
            best, setbacks = current, 0
        else:
            setbacks += 1
    return best


class _Parts(NamedTuple):
    """What can be removed from a network. Places count its live weights only."""

    switches: Ints  # of the connections, then of the units
    sizes: Ints  # the weights that go with each switch
    connections: Ints  # the place of each
    units: list[slice]  # the places of each, of which the last are its gains


def _parts(layout: Layout, mask: Bools, live: Ints) -> _Parts:
    on, connections, _ = layout.switches(mask)
    connected = connections & on[:, None]
    numbers = layout.switches(np.arange(len(mask)))  # type: ignore[arg-type]
    places = layout.split(np.searchsorted(live, np.arange(layout.n_weights)))
    edges = np.searchsorted(
        live, layout.n_outputs + layout.unit_size * np.arange(layout.n_units + 1)
    )
    return _Parts(
        np.concatenate([numbers.connections[connected], numbers.units[on]]),
        np.concatenate([np.ones(connected.sum(), dtype=np.int64), np.diff(edges)[on]]),
        places.inputs[connected],
        [slice(edges[unit], edges[unit + 1]) for unit in np.flatnonzero(on)],
    )


def _removals(layout: Layout, individual: Population, equations: NormalEquations) -> Population:
    """Copies of one network, each without a part that the equations call nearly harmless."""
    live, values = equations.live, individual.weights[0, equations.live]
    parts, typical = (
        _parts(layout, individual.mask[0], live),
        equations.curvature.trace() / len(live),
    )
    steps, switches = [], []
    for damping in DAMPINGS:
        damped = equations.curvature / typical + damping * np.eye(len(live))
        inverse = np.linalg.inv(damped)
        newton = -inverse @ equations.slope / typical
        detours = _detours(parts, inverse, newton, values, layout.n_outputs)
        harm = ((detours @ damped) * detours).sum(axis=1)
        kept = (harm / parts.sizes).argsort()[:SHORTLIST]
        steps.append(newton + detours[kept])
        switches.append(parts.switches[kept])
    off = np.concatenate(switches)
    weights, mask = (
        individual.weights.repeat(len(off), axis=0),
        individual.mask.repeat(len(off), axis=0),
    )
    weights[:, live] += np.concatenate(steps)
    mask[np.arange(len(off)), off] = False
    return individual.take([0] * len(off)).with_weights(weights).with_mask(mask)


def _detours(
    parts: _Parts, inverse: Floats, newton: Floats, values: Floats, n_outputs: int
) -> Floats:
    """For each part, the cheapest addition to the Newton step that brings it to zero."""
    cuts = parts.connections
    detours = [-inverse[cuts] * ((values + newton)[cuts] / inverse[cuts, cuts])[:, None]]
    for own in parts.units:
        # Its gains go to zero. Its other weights stay, as they can then make up for nothing.
        miss = newton[own].copy()
        miss[-n_outputs:] += values[own][-n_outputs:]
        detours.append(-inverse[:, own] @ np.linalg.solve(inverse[own, own], miss))
    return np.vstack(detours)
