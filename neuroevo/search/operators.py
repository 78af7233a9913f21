"""The five kinds of operator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from neuroevo.common.errors import NeuroevoError, require
from neuroevo.search.registry import Plugin

if TYPE_CHECKING:
    from neuroevo.search.loop import Search
    from neuroevo.search.population import Population


class Operator(Plugin, ABC):
    """One stage of a generation.

    Settings are dataclass fields. State lives in `field(init=False)` attributes, which
    checkpoints carry. All randomness comes from `search.rng`.
    """

    method_name: ClassVar[str]  # the one method that its kind defines
    min_population: ClassVar[int] = 1
    # What the objective must offer: any of "gradient", "jacobian" and "mask".
    needs: ClassVar[tuple[str, ...]] = ()
    # A promise never to use the loss of a trial that is worse than the parent in its place, so
    # that the loop may give such a trial up early.
    ignores_losers: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        # A subclass may well look at what its base did not, so it must promise for itself.
        cls.ignores_losers = vars(cls).get("ignores_losers", False)

    def __call__(self, offspring: Population, search: Search) -> Population:
        """Apply the method of this operator's kind."""
        result: Population = getattr(self, self.method_name)(offspring, search)
        return result

    def check(self, search: Search) -> None:
        """Refuse a search that this operator cannot serve. Called once, before any scoring."""
        self.check_rows(search.parents)
        for need in self.needs:
            require(
                need in search.objective.offers,
                f"{self.plugin_name} needs a {need}, which this problem does not have. "
                "Choose an algorithm that does without it, such as de or pso.",
            )

    def check_rows(self, population: Population) -> None:
        """Refuse too few rows. A selection or a schedule can leave fewer than there were."""
        if len(population.fitness) < self.min_population:
            raise NeuroevoError(
                f"{self.plugin_name} needs a population of at least {self.min_population}, "
                f"not {len(population)}. Raise algorithm.population, or give its slot more rows."
            )

    def observe(self, trials: Population, search: Search) -> None:
        """See the scored trials of a generation, before they replace `search.parents`."""


class Mutation(Operator):
    """Changes weights."""

    kind, method_name = "mutation", "mutate"

    @abstractmethod
    def mutate(self, offspring: Population, search: Search) -> Population:
        """Return the changed offspring."""


class Crossover(Operator):
    """Mixes the weights of several candidates."""

    kind, method_name = "crossover", "cross"

    @abstractmethod
    def cross(self, offspring: Population, search: Search) -> Population:
        """Return the mixed offspring."""


class LocalSearch(Operator):
    """Improves each candidate alone, with calls to `search.objective`."""

    kind, method_name = "local_search", "improve"

    @abstractmethod
    def improve(self, offspring: Population, search: Search) -> Population:
        """Return the improved offspring."""


class Selection(Operator):
    """Chooses rows: the mates at the start of a generation, or the survivors at its end."""

    kind, method_name = "selection", "select"

    @abstractmethod
    def select(self, offspring: Population, search: Search) -> Population:
        """Return rows of the scored offspring or of `search.parents`. There may be fewer."""


class TopologyJump(Operator):
    """Changes the switches of units and connections."""

    kind, method_name = "topology_jump", "jump"
    needs: ClassVar[tuple[str, ...]] = ("mask",)

    @abstractmethod
    def jump(self, offspring: Population, search: Search) -> Population:
        """Return the offspring with other masks."""
