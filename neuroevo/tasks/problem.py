"""A named source of something to search on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from neuroevo.search.registry import Plugin

if TYPE_CHECKING:
    from neuroevo.data.dataset import Dataset
    from neuroevo.tasks.function import FunctionTask


class Problem(Plugin, ABC):
    """A named source of data, or of a function to minimise."""

    kind = "problem"

    @abstractmethod
    def load(self) -> Dataset | FunctionTask:
        """Read or make the problem. The result must not depend on the run's seed."""

    def label(self) -> str:
        """What results call this problem."""
        return self.plugin_name
