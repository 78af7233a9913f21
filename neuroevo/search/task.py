"""A loaded problem, which knows its own kind so that nothing above it has to ask."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from neuroevo.common.errors import NeuroevoError
from neuroevo.search.objective import Counter, Objective
from neuroevo.search.strategy import Outcome


class Task(ABC):
    """Builds a run's objective, scores its answer and names its files."""

    counter: Counter

    @property
    @abstractmethod
    def precision(self) -> float:
        """Two runs whose errors differ by less than this are tied."""

    @property
    @abstractmethod
    def judged_by(self) -> str:
        """The key of the score by which runs are compared."""

    @property
    def notes(self) -> list[str]:
        """Sentences for the summary."""
        return []

    @property
    def failure(self) -> str:
        """Why no individual had a finite error, and the remedy."""
        return (
            "No candidate had a finite error: all were NaN or infinite. Check the function or the "
            "data, narrow the bounds, or shorten objective.horizon."
        )

    @abstractmethod
    def fresh(self) -> Task:
        """What one run searches on: this task with no evaluations counted and no test data."""

    def check_start(self, solution: Any) -> None:
        """Refuse an earlier answer from which a search on this task cannot start."""
        raise NeuroevoError("Only a fit to data can start from a model. Leave `start` out.")

    @abstractmethod
    def objective(self) -> Objective:
        """The objective that the configuration describes."""

    @abstractmethod
    def score(self, outcome: Outcome, error: float) -> dict[str, Any]:
        """What `result.json` holds about an answer, whose error in the search was `error`."""

    def score_method(self, solve: Callable[[Task], Outcome]) -> dict[str, Any]:
        """Scores that take further whole fits, such as a cross-validation."""
        return {}

    @abstractmethod
    def describe(self, result: Mapping[str, Any]) -> list[str]:
        """The summary's lines about those scores."""

    def explain(self, solution: Any) -> list[str]:
        """Further lines about the answer itself, which take too long for each run of a sweep."""
        return []

    def files(self, outcome: Outcome) -> dict[str, bytes]:
        """The answer's own files, by their paths in the run's folder, the most valuable first."""
        return {}

    @abstractmethod
    def draw(self, folder: Path) -> list[Path]:
        """Draw the figures of the run that is saved in a folder."""

    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of the data, or of the function and its bounds."""

    @abstractmethod
    def signature(self, code_hash: Callable[..., str]) -> list[Any]:
        """What else tells it from another task. `code_hash(*definitions)` hashes their source."""
