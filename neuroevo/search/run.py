"""One run: a strategy stepped on one budget, from one seed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from neuroevo.common.errors import require
from neuroevo.common.limits import MAX_CELLS, check_limit
from neuroevo.search.budget import Meter
from neuroevo.search.loop import Search, Slot
from neuroevo.search.objective import Objective
from neuroevo.search.population import Population
from neuroevo.search.recipe import Recipe
from neuroevo.search.task import Task

_PATIENCE = 1000  # generations


class CurvePoint(NamedTuple):
    """The state of a run after a generation. Generation 0 is the first population."""

    generation: int
    evaluations: int
    seconds: float
    error: float


# Called after every generation. The run may be pickled then: that is a checkpoint.
Listener = Callable[["Run"], None]


class Run:
    """All the state of a run. Unpickled, it continues to the same result."""

    def __init__(self, task: Task, recipe: Recipe, seed: int | None, start: Any = None) -> None:
        require(
            seed is None or (isinstance(seed, int | np.integer) and seed >= 0),
            f"seed must be a whole number from 0, not {seed!r}.",
        )
        self.task = task
        self.recipe = recipe
        self.start = start  # the answer of an earlier run, to be among the first individuals
        self.strategy = recipe.new_strategy()
        self.meter = Meter(recipe.budget, task.counter)
        self.curve: list[CurvePoint] = []
        self.stop_request: str | None = None  # a listener ends the run by giving a reason here
        self._seeds = np.random.SeedSequence(seed)

    @property
    def progress(self) -> float:
        """The share of the run that is done, from 0 to 1."""
        return min(1.0, max([self.strategy.progress(), *self.meter.shares().values()]))

    def spawn_rng(self) -> np.random.Generator:
        """A new generator, independent of all earlier ones."""
        return np.random.Generator(np.random.SFC64(self._seeds.spawn(1)[0]))

    def search(
        self,
        objective: Objective,
        parents: Population | None = None,
        slots: Sequence[Slot] | None = None,
        size: int | None = None,
    ) -> Search:
        """A new search, by default under fresh operators of the recipe.

        Without `parents` it starts from random individuals: `size`, or the recipe's population.
        Before the first generation, one of those is the run's `start`.
        """
        rng = self.spawn_rng()
        if parents is None:
            size = size or self.recipe.population
            cells = size * len(objective.box.lower)
            check_limit("weights in the population", cells, MAX_CELLS, "Make it smaller.")
            parents = objective.sample(size, rng)
            if not self.curve and (adopted := self.adopted(objective)):
                parents = parents.with_rows(np.array([0]), adopted)
        slots = self.recipe.new_slots() if slots is None else slots
        return Search(objective, slots, parents, rng, self.meter, self.recipe.bound_handling)

    def adopted(self, objective: Objective) -> Population | None:
        """The run's `start` as an individual of that objective, if there is one."""
        return None if self.start is None else objective.adopt(self.start)

    def advance(self, listeners: Sequence[Listener] = ()) -> str:
        """Step the strategy until the run stops, and return the reason."""
        if not self.curve:
            self.strategy.start(self)
            self._report(listeners)
        while not (reason := self._stop_reason()):
            self.strategy.step(self)
            self.meter.generations += 1
            self._report(listeners)
        return reason

    def _stop_reason(self) -> str | None:
        reason = self.stop_request or self.meter.stop_reason(self.curve[-1].error)
        reason = reason or self.strategy.stop_reason()
        if reason or self.recipe.budget.generations is not None or len(self.curve) <= _PATIENCE:
            return reason
        # A run that waits for its evaluations to be spent may no longer spend any.
        stalled = self.curve[-1].evaluations == self.curve[-_PATIENCE].evaluations
        return "stalled" if stalled else None

    def _report(self, listeners: Sequence[Listener]) -> None:
        meter = self.meter
        evaluations = meter.counter.evaluations
        self.curve.append(
            CurvePoint(meter.generations, evaluations, meter.seconds, self.strategy.error())
        )
        for listener in listeners:
            listener(self)
