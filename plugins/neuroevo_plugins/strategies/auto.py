"""The default strategy: a fixed amount of evolution, for each output and for all together."""

import math
from dataclasses import dataclass, field

import numpy as np

from neuroevo import (
    Front,
    Model,
    NetworkTask,
    Outcome,
    Run,
    SizedModel,
    Strategy,
    ValidatedError,
    about_structure,
    join_models,
    register,
    require,
)
from neuroevo_plugins.strategies.evolution import CUT_SHORT, Evolution

# The work on 1,000 rows, about in nanoseconds of one core, and the power of the rows it grows with.
WORK, WORK_POWER = 2.0 * 1e9, 0.45
# Several outputs share this many times the work, but each search gets at least this much of it.
SEVERAL, LEAST_SHARE = 1.1, 0.2
# The share of a user's budget after which the search gives way to the last training.
SEARCH_SHARE = 0.75
# One network for all outputs must beat those for each in the mean, and lose little on any.
BETTER, NO_WORSE = 0.9, 1.2


@register("auto")
@dataclass
class Auto(Strategy):
    """Evolve structures from linear models, then train the best on all rows and average them."""

    effort: float = 1.0  # multiplies the work allowed
    average: bool = True  # whether the model may be the mean of several networks

    # One for each output if there are several, and last the one for all.
    evolutions: list[Evolution] = field(init=False, repr=False, default_factory=list)
    lowest: float = field(init=False, repr=False, default=math.inf)
    reason: str | None = field(init=False, repr=False, default=None)

    def __post_init__(self) -> None:
        require(0 < self.effort < math.inf, f"effort must be positive, not {self.effort}.")

    def start(self, run: Run) -> None:
        task, objective = run.task, run.task.objective()
        require(
            isinstance(objective, ValidatedError),
            "auto builds networks from data, and needs objective.folds. For a function, use "
            "algorithm=portfolio.",
        )
        assert isinstance(objective, ValidatedError) and isinstance(task, NetworkTask)
        work = self.effort * WORK * max(0.5, objective.folds.n_available / 1000) ** WORK_POWER
        objectives = [objective]
        if objective.data.n_outputs > 1 and not task.network.states:
            outputs = range(objective.data.n_outputs)
            objectives = [
                *(ValidatedError(task.for_output(output)) for output in outputs),
                objective,
            ]
            work *= max(SEVERAL / len(objectives), LEAST_SHARE)
        evolutions = [Evolution(each, work, self.average) for each in objectives]
        for evolution in evolutions:
            evolution.start(run)
        self.evolutions = evolutions
        self._note_error()

    def step(self, run: Run) -> None:
        waiting = [each for each in self.evolutions if not each.is_over]
        limit, spent = max(
            run.meter.shares().items(), key=lambda item: item[1], default=("work", 0.0)
        )
        left = (run.meter.budget.generations or math.inf) - run.meter.generations
        turn = 1 - (len(waiting) - 1) / len(self.evolutions)
        hurry = 1.0 if left <= len(waiting) else spent / (SEARCH_SHARE * turn)
        waiting[0].step(run, hurry)
        self._note_error()
        if self.evolutions[-1].is_over:
            self.reason = limit if hurry >= 1 else "work"

    def stop_reason(self) -> str | None:
        return self.reason

    def progress(self) -> float:
        done = [
            1.0 if e.is_over else min(0.95, 0.8 * e.work / e.allowance) for e in self.evolutions
        ]
        return sum(done) / len(done)

    def error(self) -> float:
        return self.lowest

    def outcome(self, run: Run) -> Outcome:
        *singles, together = self.evolutions
        if not singles:
            return together.outcome()
        ratios = _held_out_errors(together) / np.concatenate(list(map(_held_out_errors, singles)))
        if np.log(ratios).mean() < math.log(BETTER) and ratios.max() < NO_WORSE:
            return together.outcome()
        return _side_by_side(singles, together)

    def _note_error(self) -> None:
        *singles, together = self.evolutions
        mse = min(together.mse, float(np.mean([each.mse for each in singles or [together]])))
        self.lowest = min(self.lowest, together.objective.data.rmse(mse))


def _held_out_errors(evolution: Evolution) -> np.ndarray:
    """Of each output under the first island's best, for which all held out the same rows."""
    best, objective = evolution.islands.searches[0].best, evolution.objective
    verdict = objective.verdict_on(objective.solution(best.weights[0], best.mask[0]))
    return np.asarray((verdict.by_output + 1e-16) * verdict.fitness / verdict.validation)


def _side_by_side(singles: list[Evolution], together: Evolution) -> Outcome:
    """One model from those of each output."""
    outcomes, like, data = (
        [each.outcome() for each in singles],
        together.outcome().solution,
        together.objective.data,
    )

    def joined(models: list[Model]) -> Model:
        return join_models(models, list(np.eye(len(models))[:, None]), like)

    def pooled(errors: list[float]) -> float:
        return data.rmse(float(np.mean((np.array(errors) / data.output_scales) ** 2)))

    front: Front[Model] = Front()
    for place in range(max(len(each.by_size) for each in outcomes)):
        parts = [each.by_size[min(place, len(each.by_size) - 1)] for each in outcomes]
        model, rmse = joined([each.model for each in parts]), pooled([each.rmse for each in parts])
        front.offer(model.n_parameters, rmse, lambda model=model: model)  # type: ignore[misc]
    by_size = [
        SizedModel(m, error) for error, m in front.members() if m.n_parameters < model.n_parameters
    ]
    keys = set.intersection(*(set(each.scores) for each in outcomes))
    scores = {key: pooled([each.scores[key] for each in outcomes]) for key in sorted(keys)}
    notes = [*about_structure(model), "Each output has a network of its own."]
    notes += [CUT_SHORT] * any(each.answer is None for each in singles)
    linear = joined([each.linear for each in outcomes])
    return Outcome(model, [*by_size, SizedModel(model, rmse)], "validation", notes, scores, linear)
