"""The default strategy."""

from dataclasses import dataclass, field

from neuroevo import Outcome, Run, Search, Strategy, register


@register("single")
@dataclass
class Single(Strategy):
    """Run one search and return its best individual."""

    search: Search = field(init=False, repr=False)
    # Whether the evaluations that are left no longer pay for a generation.
    exhausted: bool = field(init=False, repr=False, default=False)

    def start(self, run: Run) -> None:
        run.meter.require_limit()
        self.search = run.search(run.task.objective())

    def step(self, run: Run) -> None:
        meter = run.meter
        spent, refusals = meter.counter.evaluations, meter.refusals
        self.search.step()
        self.exhausted = meter.refusals > refusals and meter.counter.evaluations == spent

    def stop_reason(self) -> str | None:
        return "evaluations" if self.exhausted else None

    def error(self) -> float:
        return self.search.error

    def outcome(self, run: Run) -> Outcome:
        best = self.search.best
        return Outcome(self.search.objective.solution(best.weights[0], best.mask[0]))
