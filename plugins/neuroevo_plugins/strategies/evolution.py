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
    T,
    ValidatedError,
    about_structure,
)
from neuroevo_plugins.strategies.finishing import (
    members_of_mean,
    ranked,
    with_mean,
    with_model,
    without_idle_inputs,
)
from neuroevo_plugins.strategies.islands import Islands, independent, trained

# The islands get this share of the work, and no new one starts in the last part of that.
EXPLORING, SETTLING = T("explore", 0.8), 0.85
# A validation error this low is rounding.
EXACT = 1e-14
# Evolution must beat the best linear model by this share of the RMSE, over the root of the number
# of independent errors. Less is the luck of many tries.
LUCK = T("luck", 0.3)
# With so many independent errors, the training error is a fair judge. Then, unless a mean does
# better, so many individuals evolve on all rows for the rest of the work.
PLENTY, POLISHED = T("polishne", 150), T("popfinal", 4)
# Of a long record's finalists, only so many are trained on all rows.
MOST_WIDENED, WORSE = 3, 1.1
# A mean may fit the training rows worse than its best member by this share of the MSE, over the
# root of the number of independent errors.
TOLERANCE = T("tol", 10.0)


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
        run.meter.own_progress = progress = max(share / EXPLORING, hurry)
        if self.polish and self.answer:
            self.polish.step()
            self.answer = with_model(self.answer, _model(self.polish, self.polish.best))
            limit = 1 + T("final", 0.6) * self.objective.folds.is_partial
            if share >= limit or hurry >= 1 or _is_exact(self.polish):
                wide, self.polish = self.islands.objective_of(self.polish), None
                self.answer = with_model(
                    self.answer, without_idle_inputs(wide, self.answer.solution)
                )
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
        islands, wide = self.islands, self.objective.widened()
        finalists = islands.finalists()
        if self.objective.folds.is_partial:
            finalists = sorted(finalists, key=lambda each: each[1].fitness.item())[:MOST_WIDENED]
        linear = islands.folds[0].founders.take([int(islands.linear_fitness().argmin())])
        pool = Population.concatenate([*(each for _, each in finalists), linear])
        final = trained(run, wide, pool)
        # One that cannot be trained on all rows, or gets worse for it, stays as it is.
        before = run.search(
            wide, Population.unscored(pool.weights, pool.mask).with_traits(**pool.traits)
        ).parents
        worse = np.flatnonzero(~(final.fitness < WORSE * before.fitness))
        final = final.with_rows(worse, before.take(worse))
        models = [wide.solution(*each) for each in zip(final.weights, final.mask, strict=True)]
        mses, order = final.traits["validation"], ranked(wide, pool, final)
        self.answer = self._linear_outcome(models[-1])
        if not len(order):
            return
        search, lead = finalists[order[0]]
        count = independent(self.objective, lead)
        found = search.objective.outcome(lead)
        number = islands.searches.index(search) % len(islands.folds)
        scores = found.scores | self._baselines([number])
        is_better = scores["validation_rmse"] <= min(scores.values())
        if not (is_better and islands.gains().mean() > LUCK / math.sqrt(count)):
            return
        self.answer = with_model(replace(found, scores=scores, linear=models[-1]), models[order[0]])
        limit = max(
            mses[order[0]] * (1 + TOLERANCE / math.sqrt(count)),
            T("lv", 1) * lead.traits["validation"][0],
        )
        members = (
            members_of_mean(wide, [models[i] for i in order], mses[order], limit)
            if self.average and not wide.network.states
            else []
        )
        if len(members) > 1:
            self.answer = with_mean(wide, self.answer, members)
        elif may_polish and count > PLENTY and np.isfinite(mses[order[0]]):
            self.polish = run.search(wide, final.take(np.resize(order[:2], POLISHED)))
        else:
            self.answer = with_model(self.answer, without_idle_inputs(wide, self.answer.solution))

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
        blank = self.objective.genome.blank()
        mean = self.objective.holding(None).solution(blank.weights[0], blank.mask[0])
        by_size = [SizedModel(mean, scores["validation_mean_rmse"])]
        if model.regressors and scores["validation_linear_rmse"] < scores["validation_mean_rmse"]:
            by_size.append(SizedModel(model, scores["validation_linear_rmse"]))
        elif not model.regressors:
            by_size = [SizedModel(model, scores["validation_mean_rmse"])]
        answer, scores["validation_rmse"] = by_size[-1]
        return Outcome(answer, by_size, "validation", about_structure(answer), scores, model)


def _is_exact(search: Search) -> bool:
    return bool(search.best.traits["validation"][0] < EXACT)


def _model(search: Search, individual: Population) -> Model:
    model: Model = search.objective.solution(individual.weights[0], individual.mask[0])
    return model
