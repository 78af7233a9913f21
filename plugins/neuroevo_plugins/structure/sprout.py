"""Growth: switching units on.

It is not in Ismail and Jeng's paper. Their jumps flip switches blindly, which rarely helps a
network whose weights already fit one another.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from neuroevo import (
    Bools,
    Edit,
    Floats,
    Ints,
    Layout,
    Population,
    Search,
    TopologyJump,
    check_range,
    jacobian_evaluations,
    register,
)
from neuroevo_plugins.structure.networks import networks_of

# A network gets at most so many more units at once, and this share of those that it has: on a
# table, and on a series.
FIRST_UNITS, GROWTH = 3, (1.5, 0.7)


@register("sprout")
@dataclass
class Sprout(TopologyJump):
    """Give some individuals more units: the most promising, or one on a good parent's network."""

    # Each setting is a chance: that an individual is changed,
    share: float = 0.75
    exchange: float = 0.5  # that a working unit makes way for the new one,
    aligned: float = 0.5  # that the new unit starts along the direction of a working one,
    reconnect: float = 0.3  # and that a cut connection comes back, with a weight of zero.
    # If above 0, each individual itself grows, by the most promising of about so many random units.
    proposals: int = 0

    def __post_init__(self) -> None:
        check_range("proposals", self.proposals, 0, 1000)
        for name in ("share", "exchange", "aligned", "reconnect"):
            check_range(name, getattr(self, name), 0, 1)

    def jump(self, offspring: Population, search: Search) -> Population:
        if self.proposals:
            return search.each(offspring, partial(self._grown, search), self.share)
        rng, layout = search.rng, networks_of(search).layout
        chosen = rng.random(len(offspring)) < self.share
        count = int(chosen.sum())
        ranks = rng.integers(len(search.parents), size=(2, count)).min(axis=0)  # a tournament
        parents = search.parents.take(search.parents.ranking()[ranks])
        fresh = search.objective.sample(count, rng).weights
        weights, mask = np.where(layout.live(parents.mask), parents.weights, 0.0), parents.mask
        for place in range(count):
            self._sprout(layout, weights[place], mask[place], fresh[place], rng)
        sprouts = Population.unscored(weights, mask).with_traits(**parents.traits)
        return offspring.with_rows(chosen, sprouts)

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

    def _grown(
        self, search: Search, individual: Population, rng: np.random.Generator
    ) -> Population:
        """With those of many proposed units that promise most."""
        objective = networks_of(search)
        layout, edit = objective.layout, Edit(objective, individual)
        n_units = len(edit.units)
        most = FIRST_UNITS + n_units * GROWTH[objective.data.dynamics is not None]
        count = min(objective.room(individual), 1 + int(rng.random() ** 2 * most))
        n_free = int(objective.live(individual.mask).sum())
        if not count or not search.affords(
            1 + jacobian_evaluations(n_free + self.proposals * layout.n_outputs)
        ):
            return individual
        read = edit.connections[edit.working].any(axis=0)
        if n_units and rng.random() < self.reconnect:
            unit = rng.choice(edit.units, 1)
            for column in np.flatnonzero(read):
                edit.connect(column, unit)
            if layout.gain_switches:
                fed = ~edit.feeds[unit[0]] & edit.on[: layout.n_outputs]
                edit.feeds[unit[0], fed], edit.weights.gains[unit[0], fed] = True, 0.0
            individual = edit.done()
        n_fed = max(1, int(edit.on[: edit.carries.start].sum()))
        crowd = max(2 * count, 2 * self.proposals // (1 + n_fed))
        crowded = Edit(objective, objective.with_units(individual, crowd, rng, self.aligned))
        proposed = np.flatnonzero(crowded.on & ~edit.on)
        among = np.ones(layout.n_weights, np.bool_)
        layout.split(among).inputs[proposed] = layout.split(among).biases[proposed] = False
        with np.errstate(all="ignore"):
            loss, live, curvature, slope = objective.equations(crowded.done(), among)
            owners = (live - layout.n_outputs) // layout.unit_size
            is_new = np.isin(owners, proposed)
            if not (is_new.any() and np.isfinite(loss + curvature.trace())):
                return individual
            chosen = _most_promising(curvature, slope, is_new, owners[is_new], count)
        crowded.on[np.setdiff1d(proposed, chosen)] = False
        return crowded.done()


def _most_promising(
    curvature: Floats, slope: Floats, is_new: Bools, owners: Ints, count: int
) -> list[int]:
    """The units whose gains offer most, beyond all that the present weights could do by moving."""
    scale = 1 / np.sqrt(curvature.diagonal() + 1e-300)
    curvature, slope = curvature * scale * scale[:, None], slope * scale
    np.fill_diagonal(curvature, 1 + 1e-10)
    overlap = curvature[~is_new][:, is_new]
    explained = np.linalg.solve(curvature[~is_new][:, ~is_new], overlap)
    novelty = curvature[is_new][:, is_new] - overlap.T @ explained
    pull = slope[is_new] - slope[~is_new] @ explained
    units, owners, sizes = np.unique(owners, return_inverse=True, return_counts=True)
    chosen: list[int] = []
    for _ in range(min(count, len(units))):
        offers = np.bincount(owners, pull**2 / (np.abs(novelty.diagonal()) + 1e-10))
        promise = offers / sizes**0.7  # more gains promise more by chance alone
        promise[chosen] = -1.0
        chosen.append(int(promise.argmax()))
        for gain in np.flatnonzero(owners == chosen[-1]):
            along = novelty[gain] / (abs(novelty[gain, gain]) + 1e-10)
            pull, novelty = pull - along * pull[gain], novelty - np.outer(along, novelty[gain])
    return list(units[chosen])
