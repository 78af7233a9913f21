"""From one task's linear models to its answer: islands, a last training on all rows, and a mean."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from neuroevo import (
    Model,
    Outcome,
    Population,
    Run,
    Search,
    SizedModel,
    ValidatedError,
    about_structure,
)
from neuroevo_plugins.strategies.finishing import (
    beats,
    concluded,
    members_of_mean,
    models,
    ranked,
    retrained,
    with_model,
)
from neuroevo_plugins.strategies.islands import Islands, independent

# The islands get the first share of the work, or the second if they see only some rows of a record
# that is rich enough to be evolved on further.
EXPLORING = (0.8, 0.55)
SETTLING = 0.85  # no new island starts after this part of their share
LEAST_WORK = 0.3  # the share that is spent even if the errors look like noise
# A validation error this low is rounding.
EXACT = 1e-14
# Evolution must beat the best linear model by this share of the RMSE, over the root of the number
# of independent errors. Less is the luck of many tries.
LUCK = 0.2
# With so many independent errors, the training error is a fair judge. Then, unless a mean does
# better, so many individuals evolve on all rows for the rest of the work.
PLENTY, POLISHED = 150, 4
# A long record's finalists go on as far as they cost no more than one network of this size, and
# with at most so many rows until the end.
WIDENED_SIZE, WIDER_ROWS = 450, 14_000

CUT_SHORT = "The search was cut short, before its last training on all rows."


@dataclass
class Evolution:
    """Advances by one generation at a time, until it has its `answer`."""

    objective: ValidatedError
    allowance: float  # of work
    average: bool
    work: float = 0.0
    islands: Islands = field(init=False)
    polish: Search | None = None
    answer: Outcome | None = None

    def start(self, run: Run) -> None:
        before, self.islands = run.meter.counter.work, Islands(self.objective)
        self.islands.found(run)
        # The linear models cost the same at any effort, and must leave some of it to evolve.
        self.work += min(run.meter.counter.work - before, self.allowance / 3)

    @property
    def mse(self) -> float:
        """The lowest validation error of an island's best."""
        return min(float(s.best.traits["validation"][0]) for s in self.islands.searches)

    @property
    def is_over(self) -> bool:
        return self.answer is not None and self.polish is None

    def step(self, run: Run, hurry: float) -> None:
        """`hurry` is the share spent of what the user's budget leaves for this search."""
        before, share = run.meter.counter.work, self.work / self.allowance
        exploring = EXPLORING[self.objective.folds.is_partial and self.objective.whitening < 0.5]
        run.meter.own_progress = progress = max(share / exploring, hurry)
        if self.polish and self.answer:
            self.polish.step()
            wide, best = self.islands.objective_of(self.polish), self.polish.best
            self.answer = with_model(self.answer, *models(wide, best))
            if share >= 1 or hurry >= 1 or _is_exact(self.polish):
                self.answer, self.polish = concluded(run, wide, self.answer, best), None
        elif share > LEAST_WORK and self.islands.is_at_the_noise:
            self._finish(run, may_polish=False)
        elif progress < 1 and not _is_exact(self.islands.searches[-1]):
            self.islands.step(run, may_settle=progress < SETTLING)
        else:
            self._finish(run, may_polish=hurry < 1)
        self.work += run.meter.counter.work - before

    def outcome(self) -> Outcome:
        """The answer, or what there is so far."""
        if self.answer:
            return self.answer
        search = self.islands.searches[int(self.islands.gains().argmax())]
        outcome = search.objective.outcome(search.best)
        outcome.notes.append(CUT_SHORT)
        return outcome

    def _finish(self, run: Run, may_polish: bool) -> None:
        islands, wide = self.islands, self.objective.holding(None, WIDER_ROWS)
        finalists, is_partial = islands.finalists(), self.objective.folds.is_partial
        if is_partial:
            costs = np.cumsum([each.traits["size"][0] ** 2 for _, each in finalists])
            finalists = finalists[: max(2, int(np.searchsorted(costs, WIDENED_SIZE**2)))]
        pool = Population.concatenate([each for _, each in finalists])
        final = retrained(run, wide, pool)
        order = ranked(self.objective, pool, final)
        linear = islands.folds[0].founders.take([int(islands.linear_fitness().argmin())])
        linear = retrained(run, wide, linear)
        is_credible = beats(self.objective, final.take(order[:1]), linear)
        self.answer = self._linear_outcome(*models(wide, retrained(run, wide.widened(), linear)))

        search, lead = finalists[order[0]]
        found, count = search.objective.outcome(lead), independent(self.objective, lead)
        fold = islands.searches.index(search) % len(islands.folds)
        scores = found.scores | self._baselines([fold])
        is_better = is_credible and scores["validation_rmse"] <= min(scores.values())
        if not (is_better and islands.gains().mean() > LUCK / math.sqrt(count)):
            return
        final, found = final.take(order), replace(found, scores=scores, linear=self.answer.linear)
        # A mean would have more states than the user asked for.
        may_average = self.average and not wide.network.states
        members = (
            members_of_mean(wide, final, count, lead.traits["validation"][0])
            if may_average
            else final.take([0])
        )
        if len(members) == 1 and may_polish and count > PLENTY and np.isfinite(members.fitness[0]):
            self.answer = with_model(found, *models(wide, members))
            size = max(POLISHED, *(slot.operator.min_population for slot in run.recipe.slots))
            self.polish = run.search(wide, final.take(np.arange(size) % min(2, len(final))))
        else:
            self.answer = concluded(run, wide, found, members)

    def _baselines(self, numbers: list[int]) -> dict[str, float]:
        """The errors of the best linear model and of the mean, on these folds."""
        islands = self.islands
        mses = np.mean([islands.folds[i].founders.traits["validation"] for i in numbers], axis=0)
        places = {"linear": islands.linear_fitness().argmin(), "mean": 0}
        return {
            f"validation_{name}_rmse": self.objective.data.rmse(mses[i])
            for name, i in places.items()
        }

    def _linear_outcome(self, model: Model) -> Outcome:
        scores = self._baselines(list(range(len(self.islands.folds))))
        blank = self.objective.blank()
        mean = self.objective.solution(blank.weights[0], blank.mask[0])
        by_size = [SizedModel(mean, scores["validation_mean_rmse"])]
        if model.regressors and scores["validation_linear_rmse"] < scores["validation_mean_rmse"]:
            by_size.append(SizedModel(model, scores["validation_linear_rmse"]))
        elif not model.regressors:
            by_size = [SizedModel(model, scores["validation_mean_rmse"])]
        answer, scores["validation_rmse"] = by_size[-1]
        return Outcome(answer, by_size, "validation", about_structure(answer), scores, model)


def _is_exact(search: Search) -> bool:
    return bool(search.best.traits["validation"][0] < EXACT)
