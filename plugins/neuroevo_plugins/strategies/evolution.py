"""From one task's linear models to its answer: islands, a last training on all rows, and a mean."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from neuroevo import (
    Floats,
    Model,
    Outcome,
    Population,
    Run,
    Search,
    SizedModel,
    T,
    ValidatedError,
    about_structure,
    join_models,
)
from neuroevo_plugins.strategies.islands import Islands, independent, trained

# The islands get this share of the work, and no new one starts in the last part of that.
EXPLORING, SETTLING = T("explore", 0.75), 0.85
# A fitness this low is rounding.
EXACT = 1e-14
# Evolution must beat the best linear model by this share of the RMSE, over the root of the number
# of independent errors. Less is the luck of many tries.
LUCK = T("luck", 0.3)
# With so many independent errors, the training error is a fair judge. Then, unless a mean does
# better, so many individuals evolve on all rows for the rest of the work.
PLENTY, POLISHED = T("polishne", 150), T("popfinal", 4)
# Of a long record's finalists, only so many are trained on all rows.
MOST_WIDENED = 3
# A mean may fit the training rows worse than its best member by this share of the MSE, over the
# root of the independent errors. A member must lower the members' average MSE by this share.
TOLERANCE, WORTH_A_MEMBER = T("tol", 6.0), T("worthmean", 0.01)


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
            self.answer = _with_model(self.answer, _model(self.polish, self.polish.best))
            limit = 1 + T("final", 0.6) * self.objective.folds.is_partial
            if share >= limit or hurry >= 1 or self.polish.best.fitness.item() < EXACT:
                self.polish = None
        elif progress < 1 and self.islands.searches[-1].best.fitness.item() > EXACT:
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
        # One that cannot be trained on all rows, or not within the budget, stays as it is.
        models = [
            wide.solution(own.weights[place], own.mask[place])
            for place in range(len(pool))
            for own in [final if np.isfinite(final.fitness[place]) else pool]
        ]
        mses = final.traits["validation"][:-1]
        # Held-out errors of different folds compare poorly, so the error on all rows has a say.
        merits = (
            mses * np.maximum(pool.fitness[:-1], mses)
            if np.isfinite(mses).any()
            else pool.fitness[:-1]
        )
        order = merits.argsort(kind="stable")
        search, lead = finalists[order[0]]
        count = independent(self.objective, lead)
        self.answer = self._linear_outcome(models[-1])
        found = search.objective.outcome(lead)
        number = islands.searches.index(search) % len(islands.folds)
        scores = found.scores | self._baselines([number])
        is_better = scores["validation_rmse"] <= min(scores.values())
        if not (is_better and islands.gains().mean() > LUCK / math.sqrt(count)):
            return
        self.answer = _with_model(
            replace(found, scores=scores, linear=models[-1]), models[order[0]]
        )
        limit = max(
            mses[order[0]] * (1 + TOLERANCE / math.sqrt(count)), lead.traits["validation"][0]
        )
        members = (
            _members(wide, [models[i] for i in order], mses[order], limit) if self.average else []
        )
        if len(members) > 1:
            self.answer = _with_mean(self.answer, members)
        elif may_polish and count > PLENTY and np.isfinite(mses[order[0]]):
            self.polish = run.search(wide, final.take(np.resize(order[:2], POLISHED)))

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


def _model(search: Search, individual: Population) -> Model:
    model: Model = search.objective.solution(individual.weights[0], individual.mask[0])
    return model


def _with_model(outcome: Outcome, model: Model) -> Outcome:
    """With its model trained further. That keeps the validation error that it had before."""
    smaller = [
        each for each in outcome.by_size[:-1] if each.model.n_parameters < model.n_parameters
    ]
    by_size = [*smaller, SizedModel(model, outcome.by_size[-1].rmse)]
    return replace(outcome, solution=model, by_size=by_size, notes=about_structure(model))


def _mean(models: list[Model]) -> Model:
    share = np.eye(len(models[0].output_names)) / len(models)
    return join_models(models, [share] * len(models), models[0])


def _members(wide: ValidatedError, models: list[Model], mses: Floats, limit: float) -> list[Model]:
    """The first model, and each further one that makes their mean better and not too large."""
    chosen = [0]
    for place in range(1, len(models)):
        trial = [*chosen, place]
        if mses[place] < 1.3 * limit:
            mean = _mean([models[i] for i in trial])
            needed = min(limit, mses[trial].mean() * (1 - WORTH_A_MEMBER))
            if (
                mean.n_parameters <= wide.most_parameters
                and wide.verdict_on(mean).validation < needed
            ):
                chosen = trial
    return [models[i] for i in chosen]


def _with_mean(outcome: Outcome, members: list[Model]) -> Outcome:
    mean, single = _mean(members), outcome.by_size[-1]
    smaller = [each for each in outcome.by_size if each.model.n_parameters < mean.n_parameters]
    notes = about_structure(mean)
    if mean.n_nodes:
        notes.append(
            f"The model is the mean of {len(members)} networks. strategy.average=false returns one "
            f"of them, of about {single.model.n_parameters} parameters."
        )
    return replace(
        outcome, solution=mean, by_size=[*smaller, SizedModel(mean, single.rmse)], notes=notes
    )
