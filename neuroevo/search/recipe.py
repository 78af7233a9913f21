"""A checked algorithm: which operators, in which order, on which budget."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Any

from neuroevo.common.errors import NeuroevoError, unknown_name
from neuroevo.common.settings import check_range, settings_of
from neuroevo.search.bounds import BOUND_HANDLING
from neuroevo.search.budget import Budget
from neuroevo.search.loop import Slot
from neuroevo.search.objective import Objective
from neuroevo.search.operators import Operator
from neuroevo.search.strategy import Strategy

# A recipe's own population shrinks until the evaluations pay for this many generations.
FEWEST_GENERATIONS = 10


@dataclass(frozen=True)
class Recipe:
    """The operators and strategy here are patterns, never run: each search gets copies."""

    name: str
    label: str  # the name and what was swapped, such as pso[mutation=cauchy]
    population: int
    bound_handling: str
    slots: tuple[Slot, ...]
    strategy: Strategy
    budget: Budget
    population_given: bool = True  # by the user, so that nothing may fit it to the budget
    swapped: tuple[str, ...] = ()  # the slots in which the user put another operator

    def __post_init__(self) -> None:
        check_range("population", self.population, 1)
        if self.bound_handling not in BOUND_HANDLING:
            raise unknown_name("bound_handling", self.bound_handling, list(BOUND_HANDLING))

    def fitted(self) -> Recipe:
        """With a population that leaves the evaluations room to search, unless it was given."""
        if self.population_given or self.budget.evaluations is None:
            return self
        fewest = max(2, *(slot.operator.min_population for slot in self.slots))
        affordable = max(fewest, self.budget.evaluations // FEWEST_GENERATIONS)
        return replace(self, population=min(self.population, affordable))

    def check_swaps(self, objective: Objective) -> None:
        """Refuse an operator that was swapped in, and cannot work or can have no effect."""
        for slot in self.slots:
            if slot.name in self.swapped:
                operator = slot.operator
                operator.check_needs(objective)
                operator.check_size(self.population)
                if reason := operator.why_idle(objective, self):
                    raise NeuroevoError(
                        f"{operator.plugin_name} would have no effect in the slot {slot.name} of "
                        f"{self.name}, because {reason}. Leave it out, or choose another recipe."
                    )

    def slot_of(self, operator: Operator) -> Slot:
        """The slot that one of its operators fills."""
        return next(slot for slot in self.slots if slot.operator is operator)

    def is_first(self, operator: Operator) -> bool:
        """Whether one of its operators gets the parents as they are."""
        return self.slots[0].operator is operator

    def new_slots(self) -> list[Slot]:
        """The slots, with operators that have no history."""
        return [replace(slot, operator=copy.deepcopy(slot.operator)) for slot in self.slots]

    def new_strategy(self) -> Strategy:
        """The strategy, not yet started."""
        return copy.deepcopy(self.strategy)

    def describe(self) -> dict[str, Any]:
        """Every setting as built, defaults included, as nested plain data."""
        plugins = {slot.name: slot.operator for slot in self.slots} | {"strategy": self.strategy}
        return {
            "algorithm": {
                "name": self.name,
                "population": self.population,
                "bound_handling": self.bound_handling,
                "order": [slot.name for slot in self.slots],
                "slots": {slot.name: settings_of(slot.schedule) for slot in self.slots},
            },
            "budget": settings_of(self.budget),
            **{
                name: {"use": plugin.plugin_name, **settings_of(plugin)}
                for name, plugin in plugins.items()
            },
        }
