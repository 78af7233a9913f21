"""When a run stops."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from neuroevo.common.errors import require
from neuroevo.common.settings import check_range
from neuroevo.common.threads import parallel_map
from neuroevo.search.objective import Counter

Result = TypeVar("Result")


@dataclass(frozen=True)
class Budget:
    """Limits on a run. The first one reached stops it."""

    generations: int | None = None
    evaluations: int | None = None
    seconds: float | None = None
    # The training RMSE in the data's units, or a function's value.
    target: float | None = None

    def __post_init__(self) -> None:
        check_range("generations", self.generations, 0)
        check_range("evaluations", self.evaluations, 1)
        check_range("seconds", self.seconds, 0)
        require(self.target is None or not math.isnan(self.target), "target must be a number.")


@dataclass
class Meter:
    """How much of a budget is spent. All searches of a run share one."""

    budget: Budget
    counter: Counter
    generations: int = 0
    # The share done of the work that a strategy has set itself, for operators that follow it.
    own_progress: float = 0.0
    reserved: int = 0  # evaluations that `affords` keeps back
    refusals: int = 0  # how often work was turned down for want of evaluations
    _started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        """Time spent, which does not run on between a checkpoint and its resumption."""
        return time.perf_counter() - self._started

    @property
    def evaluations_left(self) -> float:
        """Evaluations that may still be spent."""
        limit = self.budget.evaluations
        return math.inf if limit is None else max(0, limit - self.counter.evaluations)

    def affords(self, evaluations: int) -> bool:
        """Whether that many more evaluations fit and there is time left."""
        if evaluations + self.reserved > self.evaluations_left:
            self.refusals += 1
            return False
        return self.budget.seconds is None or self.seconds < self.budget.seconds

    def require_limit(self) -> None:
        """Refuse a budget without an end, for a strategy that has none of its own."""
        require(
            self.shares(),
            "Nothing would stop this run. Set budget.generations, .evaluations or .seconds.",
        )

    def map(self, job: Callable[[int], Result], seconds: Sequence[float]) -> list[Result]:
        """Do the numbered jobs, which take about so long: on threads, and the longest first.

        Under a limit on evaluations they go in turn, so that it always cuts off the same ones.
        """
        if self.budget.evaluations is not None:
            return [job(number) for number in range(len(seconds))]
        order = sorted(range(len(seconds)), key=lambda number: -seconds[number])
        results = dict(zip(order, parallel_map(job, order, sum(seconds)), strict=True))
        return [results[number] for number in range(len(seconds))]

    def shares(self) -> dict[str, float]:
        """The share spent of each limit that is set."""
        budget = self.budget
        pairs = (
            ("generations", self.generations, budget.generations),
            ("evaluations", self.counter.evaluations, budget.evaluations),
            ("seconds", self.seconds, budget.seconds),
        )
        return {
            name: spent / limit if limit else 1.0
            for name, spent, limit in pairs
            if limit is not None
        }

    def stop_reason(self, error: float) -> str | None:
        """The name of a limit that is reached, given the best error so far."""
        budget = self.budget
        if budget.target is not None and error <= budget.target:
            return "target"
        if budget.generations is not None and self.generations >= budget.generations:
            return "generations"
        if not self.evaluations_left:
            return "evaluations"
        if budget.seconds is not None and self.seconds >= budget.seconds:
            return "seconds"
        return None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_started": self.seconds}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _started=time.perf_counter() - state["_started"])
