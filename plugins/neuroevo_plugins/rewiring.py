"""Two informed changes of topology: switching a unit on, and switching off what matters least."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from neuroevo import (
    Bools,
    Floats,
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

DAMPINGS = (1e-3, 1e-6)
SHORTLIST = 6
SETBACKS = 2


def layout_of(search: Search) -> Layout:
    """The shape of the networks in a search whose objective offers a mask."""
    assert isinstance(search.objective, NetworkObjective)
    return search.objective.layout


@register("sprout")
@dataclass
class Sprout(TopologyJump):
    """Restart some rows from a good parent with one more unit, or one in exchange for another."""

    share: float = 0.5
    exchange: float = 0.5
    aligned: float = 0.5
    reconnect: float = 0.3

    def jump(self, offspring: Population, search: Search) -> Population:
        rng, layout = search.rng, layout_of(search)
        rows = rng.random(len(offspring)) < self.share
        count = int(rows.sum())
        ranks = rng.integers(len(search.parents), size=(2, count)).min(axis=0)
        parents = search.parents.take(search.parents.ranking()[ranks])
        fresh = search.objective.sample(count, rng).weights
        weights, mask = np.where(layout.live(parents.mask), parents.weights, 0.0), parents.mask
        for row in range(count):
            self._sprout(layout, weights[row], mask[row], fresh[row], rng)
        return offspring.with_rows(rows, Population.unscored(weights, mask))

    def _sprout(
        self, layout: Layout, weights: Floats, mask: Bools, fresh: Floats, rng: np.random.Generator
    ) -> None:
        own, drawn = layout.split(weights), layout.split(fresh)
        on, connections = layout.switches(mask)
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
        own.gains[new] = 0.1 * drawn.gains[new]
        on[new] = connections[new] = True


@register("prune")
@dataclass
class Prune(TopologyJump):
    """Switch off units and connections one at a time, while the other weights make up for each."""

    needs: ClassVar[tuple[str, ...]] = ("mask", "jacobian")

    settled: set[bytes] = field(init=False, repr=False, default_factory=set)

    def jump(self, offspring: Population, search: Search) -> Population:
        offspring = search.score(offspring)
        rows = [offspring.take([row]) for row in range(len(offspring))]
        rows = [row if _identity(row) in self.settled else _pruned(row, search) for row in rows]
        self.settled = {_identity(row) for row in rows}
        return Population.concatenate(rows)


def _identity(row: Population) -> bytes:
    return row.mask.tobytes() + np.float16(np.log(row.fitness + 1e-300)).tobytes()


def _pruned(best: Population, search: Search) -> Population:
    layout, current, setbacks = layout_of(search), best, 0
    while setbacks < SETBACKS and layout.switches(current.mask).units.any():
        cost = jacobian_evaluations(int(layout.live(current.mask).sum()))
        if not search.affords(cost + len(DAMPINGS) * SHORTLIST):
            break
        (equations,) = search.objective.normal_equations(current.weights, current.mask)
        if not np.isfinite(equations.curvature).all():
            break
        trials = search.score(removals(layout, current.weights[0], current.mask[0], equations))
        current = trials.take(trials.ranking()[:1])
        if current.fitness[0] < best.fitness[0]:
            best, setbacks = current, 0
        else:
            setbacks += 1
    return best


def removals(layout, weights, mask, equations: NormalEquations) -> Population:
    live, curvature, slope = equations.live, equations.curvature, equations.slope
    places = layout.split(np.cumsum(layout.live(mask)) - 1)
    numbers = layout.switches(np.arange(len(mask)))
    on, connections = layout.switches(mask)
    connected = connections & on[:, None]
    cuts = places.inputs[connected]
    units = np.flatnonzero(on)
    switches = np.concatenate([numbers.connections[connected], numbers.units[units]])
    owner = (live - layout.n_outputs) // layout.unit_size
    values = weights[live]
    all_steps, all_switches = [], []
    sizes = np.concatenate([np.ones(len(cuts)), np.bincount(owner[layout.n_outputs:])[units]])
    for damping in DAMPINGS:
        damped = curvature + damping * curvature.trace() / len(live) * np.eye(len(live))
        inverse = np.linalg.inv(damped)
        newton = -inverse @ slope
        steps = np.empty((len(switches), len(live)))
        steps[: len(cuts)] = newton - inverse[cuts] * ((values + newton)[cuts] / inverse[cuts, cuts])[:, None]
        for step, unit in zip(steps[len(cuts) :], units, strict=True):
            own = slice(*np.searchsorted(owner, [unit, unit + 1]))
            miss = newton[own].copy()
            miss[-layout.n_outputs :] += values[own][-layout.n_outputs :]
            step[:] = newton - inverse[:, own] @ np.linalg.solve(inverse[own, own], miss)
        harm = (((steps - newton) @ damped) * (steps - newton)).sum(axis=1) / sizes
        kept = harm.argsort()[:SHORTLIST]
        all_steps.append(steps[kept]); all_switches.append(switches[kept])
    steps, switches = np.concatenate(all_steps), np.concatenate(all_switches)
    trials, masks = np.tile(weights, (len(steps), 1)), np.tile(mask, (len(steps), 1))
    trials[:, live] += steps
    masks[np.arange(len(steps)), switches] = False
    return Population.unscored(trials, masks)
