"""Restarts, with a population that may grow as in IPOP (Auger and Hansen, 2005)."""

from dataclasses import dataclass, field

import numpy as np

from neuroevo import Floats, Outcome, Population, Run, Search, check_range, register
from neuroevo_plugins.strategies.single import Single

# Growth stops at this many times the recipe's population.
MOST_GROWTH = 512
# Where rows are held out, the rest of the budget after this share trains the winner on all.
SEARCH_SHARE = 0.85


@dataclass
class Watch:
    """Tells when a search has converged or stagnates."""

    patience: int
    tolerance: float
    # The lowest that the best and the median fitness have been.
    records: Floats = field(default_factory=lambda: np.full(2, np.inf))
    idle: int = 0  # generations since either fell

    def ended(self, search: Search) -> bool:
        """Ask once after each generation."""
        fitness = np.sort(search.parents.fitness).tolist()
        best, median = search.best.fitness.item(), fitness[len(fitness) // 2]
        self.idle += 1
        # The median counts too: a population can improve for long behind one lucky individual.
        for place, value in enumerate((best, median)):
            if value + self.tolerance * abs(value) < self.records[place]:
                self.records[place], self.idle = value, 0
        tied = len(fitness) > 1 and fitness[-1] - fitness[0] <= self.tolerance * abs(fitness[0])
        return self.idle >= self.patience or (tied and self.idle > 0)


@register("restarts")
@dataclass
class Restarts(Single):
    """Start afresh whenever the search converges or stagnates, and return the best of all."""

    growth: float = 1.0  # each restart multiplies the population by this; IPOP has 2
    patience: int = 30  # generations without a gain
    tolerance: float = 1e-9  # a smaller share of the fitness is no gain, and no difference
    restarts: int = field(init=False, repr=False, default=0)
    winner: Search = field(init=False, repr=False)  # the search with the best fitness so far
    watch: Watch | None = field(init=False, repr=False, default=None)  # None: a restart is due
    last: Search | None = field(init=False, repr=False, default=None)  # the winner, on all rows

    def __post_init__(self) -> None:
        check_range("growth", self.growth, 1, 10)
        check_range("patience", self.patience, 1)
        check_range("tolerance", self.tolerance, 0, 1)

    def start(self, run: Run) -> None:
        super().start(run)
        self.winner, self.watch = self.search, Watch(self.patience, self.tolerance)

    def step(self, run: Run) -> None:
        if not self.last and self.search.progress >= SEARCH_SHARE:
            self._widen(run)
        if self.last and self.watch:
            self.last.step()
            self.watch = None if self.watch.ended(self.last) else self.watch
        elif self.watch is None:
            self.restarts += 1
            factor = min(self.growth ** min(self.restarts, 300), MOST_GROWTH)
            size = round(run.recipe.population * factor)
            self.search = run.search(self.search.objective, size=size)
            self.watch = Watch(self.patience, self.tolerance)
        else:
            super().step(run)
            self.watch = None if self.watch.ended(self.search) else self.watch
        if self.search.best.fitness.item() < self.winner.best.fitness.item():
            self.winner = self.search

    def stop_reason(self) -> str | None:
        return "converged" if self.last and not self.watch else super().stop_reason()

    def error(self) -> float:
        return self.winner.error

    def outcome(self, run: Run) -> Outcome:
        outcome = self.winner.objective.outcome(self.winner.best)
        if self.last and np.isfinite(self.last.best.fitness.item()):
            outcome.solution = self.last.objective.outcome(self.last.best).solution
            outcome.by_size[-1] = outcome.by_size[-1]._replace(model=outcome.solution)
        outcome.notes.append(f"Restarts: {self.restarts}.")
        return outcome

    def _widen(self, run: Run) -> None:
        if wide := self.winner.objective.widened():
            best = self.winner.best
            start = Population.unscored(best.weights, best.mask).with_traits(**best.traits)
            parents = start.take(np.zeros(run.recipe.population, np.int64))
            self.last, self.watch = run.search(wide, parents), Watch(self.patience, self.tolerance)
