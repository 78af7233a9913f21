"""The default strategy."""

from dataclasses import dataclass, field

from neuroevo import Outcome, Run, Search, Strategy, register


@register("single")
@dataclass
class Single(Strategy):
    """Run one search and return its best candidate."""

    search: Search = field(init=False, repr=False)

    def start(self, run: Run) -> None:
        self.search = run.search(run.task.objective())

    def step(self, run: Run) -> None:
        self.search.step()

    def error(self) -> float:
        return self.search.error

    def outcome(self, run: Run) -> Outcome:
        best = self.search.best
        return Outcome(self.search.objective.solution(best.weights[0], best.mask[0]))
