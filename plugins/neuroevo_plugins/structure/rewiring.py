"""Two informed changes of topology: switching a unit on, and switching off what matters least.

Neither is in Ismail and Jeng's paper. Its jumps flip switches blindly, which rarely helps a
network whose weights already fit one another.
"""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from neuroevo import (
    Bools,
    Floats,
    Ints,
    Layout,
    NetworkObjective,
    NormalEquations,
    Population,
    Search,
    TopologyJump,
    check_range,
    jacobian_evaluations,
    register,
)

# A cautious and a bold correction of the other weights, relative to the mean curvature.
DAMPINGS = (1e-3, 1e-6)
# For each damping, this many of the least harmful removals are scored.
SHORTLIST = 6
# Pruning ends after this many removals in a row that brought no better fitness.
SETBACKS = 2


def layout_of(search: Search) -> Layout:
    """The shape of the networks in a search whose objective offers a mask."""
    assert isinstance(search.objective, NetworkObjective)
    return search.objective.layout


@register("sprout")
@dataclass
class Sprout(TopologyJump):
    """Restart some rows from a good parent with one more unit, or one in exchange for another."""

    # Each setting is a chance: that a row restarts,
    share: float = 0.75
    exchange: float = 0.5  # that a working unit makes way for the new one,
    aligned: float = 0.5  # that the new unit starts along the direction of a working one,
    reconnect: float = 0.3  # and that a cut connection comes back, with a weight of zero.

    def __post_init__(self) -> None:
        for name in ("share", "exchange", "aligned", "reconnect"):
            check_range(name, getattr(self, name), 0, 1)

    def jump(self, offspring: Population, search: Search) -> Population:
        rng, layout = search.rng, layout_of(search)
        rows = rng.random(len(offspring)) < self.share
        count = int(rows.sum())
        ranks = rng.integers(len(search.parents), size=(2, count)).min(axis=0)  # a tournament
        parents = search.parents.take(search.parents.ranking()[ranks])
        fresh = search.objective.sample(count, rng).weights
        weights, mask = np.where(layout.live(parents.mask), parents.weights, 0.0), parents.mask
        for row in range(count):
            self._sprout(layout, weights[row], mask[row], fresh[row], rng)
        sprouts = Population.unscored(weights, mask).with_traits(**parents.traits)
        return offspring.with_rows(rows, sprouts)

    def _sprout(
        self, layout: Layout, weights: Floats, mask: Bools, fresh: Floats, rng: np.random.Generator
    ) -> None:
        """Change one network in place. `fresh` holds random weights to draw from."""
        own, drawn = layout.split(weights), layout.split(fresh)
        on, connections, _ = layout.switches(mask)
        working = np.flatnonzero(on)
        if len(working) and (on.all() or rng.random() < self.exchange):
            on[rng.choice(working)] = False
        connections |= rng.random(connections.shape) < self.reconnect
        new = rng.choice(np.flatnonzero(~on))
        if len(working) and rng.random() < self.aligned:
            model, stretch = rng.choice(working), rng.lognormal(0, 0.7)
            own.inputs[new] = stretch * own.inputs[model]
            own.biases[new] = stretch * own.biases[model, 0] + drawn.biases[new]
        else:
            own.inputs[new], own.biases[new] = drawn.inputs[new], drawn.biases[new]
        own.gains[new] = 0.1 * drawn.gains[new]  # small, so that the parent's fit survives
        on[new] = connections[new] = True


@register("prune")
@dataclass
class Prune(TopologyJump):
    """Switch off units and connections one at a time, while the other weights make up for each.

    This is Hassibi and Stork's optimal brain surgeon, which goes on while the fitness falls.
    """

    needs: ClassVar[tuple[str, ...]] = ("mask", "jacobian")

    # Networks with more live weights are left alone: the work grows with their fourth power.
    max_weights: int = 300
    # The rows that the last call returned. They are not tried again until they change.
    settled: set[bytes] = field(init=False, repr=False, default_factory=set)

    def __post_init__(self) -> None:
        check_range("max_weights", self.max_weights, 1)

    def jump(self, offspring: Population, search: Search) -> Population:
        offspring, rows = search.score(offspring), []
        for index, size in enumerate(search.objective.live(offspring.mask).sum(axis=1)):
            row = offspring.take([index])
            due = size <= self.max_weights and _identity(row) not in self.settled
            rows.append(_pruned(row, search) if due else row)
        self.settled = {_identity(row) for row in rows}
        return Population.concatenate(rows)


def _identity(row: Population) -> bytes:
    """The switches and the fitness to three digits, so that a last polish is no change."""
    return row.mask.tobytes() + f"{row.fitness[0]:.2e}".encode()


def _pruned(best: Population, search: Search) -> Population:
    layout, current, setbacks = layout_of(search), best, 0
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


def _removals(layout: Layout, row: Population, equations: NormalEquations) -> Population:
    """Copies of one network, each without a part that the equations call nearly harmless."""
    live, values = equations.live, row.weights[0, equations.live]
    parts, typical = _parts(layout, row.mask[0], live), equations.curvature.trace() / len(live)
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
    weights, mask = row.weights.repeat(len(off), axis=0), row.mask.repeat(len(off), axis=0)
    weights[:, live] += np.concatenate(steps)
    mask[np.arange(len(off)), off] = False
    return row.take([0] * len(off)).with_weights(weights).with_mask(mask)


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
