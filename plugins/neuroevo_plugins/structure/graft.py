"""A crossover of whole units."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from neuroevo import Crossover, Edit, Objective, Population, Recipe, Search, check_range, register
from neuroevo_plugins.structure.networks import is_dense, networks_of


@register("graft")
@dataclass
class Graft(Crossover):
    """Take some of a mate's units, with the lags that they read and with no gain yet."""

    needs: ClassVar[tuple[str, ...]] = ("mask",)
    min_population: ClassVar[int] = 2

    share: float = 0.15  # the chance that an individual is changed

    def __post_init__(self) -> None:
        check_range("share", self.share, 0, 1)

    def why_idle(self, objective: Objective, recipe: Recipe) -> str | None:
        if is_dense(objective) and not any(
            s.operator.kind == "topology_jump" for s in recipe.slots
        ):
            return "every unit is on, which leaves no place for another"
        return None

    def cross(self, offspring: Population, search: Search) -> Population:
        objective, layout = networks_of(search), networks_of(search).layout
        first, n_lags = objective.n_linear, layout.n_inputs - layout.n_states

        def grafted(individual: Population, rng: np.random.Generator) -> Population:
            edit = Edit(objective, individual)
            mate = Edit(objective, search.parents.take(rng.integers(len(search.parents), size=1)))
            # A state means nothing outside its own network.
            offered = mate.on & ~mate.connections[:, n_lags:].any(axis=1)
            offered &= ~(edit.on & (edit.weights.inputs == mate.weights.inputs).all(axis=1))
            donors = first + np.flatnonzero(
                offered[first:] & (rng.random(layout.n_units - first) < 0.5)
            )
            for donor in rng.permutation(donors)[: objective.room(individual)]:
                places = first + np.flatnonzero(
                    ~edit.on[first:] & (layout.codes[first:] == layout.codes[donor])
                )
                for place in places[:1]:
                    edit.on[place], edit.connections[place] = True, mate.connections[donor]
                    edit.weights.inputs[place] = mate.weights.inputs[donor]
                    edit.weights.biases[place], edit.weights.gains[place] = (
                        mate.weights.biases[donor],
                        0.0,
                    )
                    if layout.gain_switches:
                        edit.feeds[place] = edit.on[: layout.n_outputs]
            return edit.done()

        return search.each(offspring, grafted, self.share)
