"""What is larger than a generation: a strategy creates searches and picks the answer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from neuroevo.search.registry import Plugin

if TYPE_CHECKING:
    from neuroevo.search.run import Run


class SizedModel(NamedTuple):
    """The best model of one size, and the error that it was judged by."""

    model: Any
    rmse: float  # in the data's units, and never from test rows


@dataclass
class Outcome:
    """A strategy's answer."""

    solution: Any  # a model, or a point
    by_size: list[SizedModel] = field(default_factory=list)  # smallest first
    # What the errors in `by_size` were measured on.
    judged_on: str = "training"
    notes: list[str] = field(default_factory=list)  # sentences for the summary
    scores: dict[str, float] = field(default_factory=dict)  # further keys of result.json
    linear: Any = None  # the best linear model that the search met


class Strategy(Plugin, ABC):
    """Runs searches in steps. Its state lives in `field(init=False)` attributes, so that a
    checkpoint can be taken between any two steps. A step counts as one generation of the run.
    """

    kind = "strategy"

    @abstractmethod
    def start(self, run: Run) -> None:
        """Create the first searches, with `run.search`."""

    @abstractmethod
    def step(self, run: Run) -> None:
        """Do the next piece of work."""

    @abstractmethod
    def error(self) -> float:
        """The error of the best answer so far, for the curve and `budget.target`."""

    @abstractmethod
    def outcome(self, run: Run) -> Outcome:
        """The best answer so far. After Ctrl-C it is asked for in the middle of a step."""

    def stop_reason(self) -> str | None:
        """Why the strategy has finished before the budget has, if it has."""
        return None

    def progress(self) -> float:
        """The share done of the work that the strategy set itself, if it sets any."""
        return 0.0
