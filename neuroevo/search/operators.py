"""The five kinds of operator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from neuroevo.common.errors import NeuroevoError, require
from neuroevo.search.registry import Plugin

if TYPE_CHECKING:
    from neuroevo.search.loop import Search
    from neuroevo.search.objective import Objective
    from neuroevo.search.population import Population
    from neuroevo.search.recipe import Recipe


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
        self.check_size(len(search.parents))
        self.check_needs(search.objective)

    def why_idle(self, objective: Objective, recipe: Recipe) -> str | None:
        """Why it can have no effect there, if so, in words that follow "because".

        A user who swaps it in is then refused. A recipe's own operators are never asked.
        """
        return None

    def check_needs(self, objective: Objective) -> None:
        for need in self.needs:
            require(
                need in objective.offers,
                f"{self.plugin_name} needs a {need}, which this problem does not have. "
                "Choose an algorithm that does without it, such as de or pso.",
            )

    def check_size(self, size: int) -> None:
        """Refuse too few individuals, such as a selection or a schedule can leave."""
        if size < self.min_population:
            raise NeuroevoError(
                f"{self.plugin_name} needs a population of at least {self.min_population}, "
                f"not {size}. Raise algorithm.population, or give its slot more."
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
    """Mixes the weights of several individuals."""

    kind, method_name = "crossover", "cross"

    @abstractmethod
    def cross(self, offspring: Population, search: Search) -> Population:
        """Return the mixed offspring."""


class LocalSearch(Operator):
    """Improves each individual alone, with calls to `search.objective`."""

    kind, method_name = "local_search", "improve"

    @abstractmethod
    def improve(self, offspring: Population, search: Search) -> Population:
        """Return the improved offspring."""


class Selection(Operator):
    """Chooses the mates at the start of a generation, or the survivors at its end."""

    kind, method_name = "selection", "select"

    @abstractmethod
    def select(self, offspring: Population, search: Search) -> Population:
        """Return some of the scored offspring or of `search.parents`. There may be fewer."""

    def why_idle(self, objective: Objective, recipe: Recipe) -> str | None:
        is_alone = recipe.population == 1 and recipe.slot_of(self).name != "selection"
        return "a population of one leaves no choice of mates" if is_alone else None


class TopologyJump(Operator):
    """Changes the switches of units and connections."""

    kind, method_name = "topology_jump", "jump"
    needs: ClassVar[tuple[str, ...]] = ("mask",)

    @abstractmethod
    def jump(self, offspring: Population, search: Search) -> Population:
        """Return the offspring with other masks."""
