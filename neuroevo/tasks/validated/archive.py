"""The individuals that a search has met and that its answer draws on."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from neuroevo.network.model import Model
from neuroevo.search.population import Population
from neuroevo.search.strategy import Outcome, SizedModel
from neuroevo.tasks.front import Front

if TYPE_CHECKING:
    from neuroevo.tasks.validated.objective import ValidatedError

# The fittest of so many lineages are kept.
_LINEAGES = 16


class Archive:
    """The front of error against size, the best linear model, and the best of each lineage."""

    def __init__(self) -> None:
        self.front: Front[Population] = Front()  # by size and validation error
        self.linear: Population | None = None  # the fittest without nonlinear units
        self.lowest = math.inf  # the lowest validation MSE
        self.mean_mse = math.inf  # the mean's validation MSE
        self.lineages: dict[float, Population] = {}  # the best of each, the fittest first

    def offer(self, objective: ValidatedError, scored: Population) -> None:
        """Keep what is worth keeping of these."""
        traits, units = scored.traits, objective.layout.switches(scored.mask).units
        for place in np.flatnonzero(np.isfinite(scored.fitness)).tolist():
            mse, taken = traits["validation"][place], partial(scored.take, [place])
            self.front.offer(int(traits["size"][place]), mse, taken)
            self.lowest = min(self.lowest, mse)
            if not units[place].any():
                self.mean_mse = min(self.mean_mse, mse)
            if not units[place, objective.n_linear :].any() and (
                self.linear is None or scored.fitness[place] < self.linear.fitness[0]
            ):
                self.linear = taken()
            lineage = float(np.nan_to_num(traits["lineage"][place]))
            if (
                lineage not in self.lineages
                or scored.fitness[place] < self.lineages[lineage].fitness[0]
            ):
                self.lineages[lineage] = taken()
        self.lineages = dict(
            sorted(self.lineages.items(), key=lambda item: item[1].fitness[0])[:_LINEAGES]
        )
        self.front.forget_beaten()

    def outcome(self, objective: ValidatedError, best: Population) -> Outcome:
        """That individual's model, with the smaller ones and the baselines."""

        def sized(individual: Population) -> SizedModel:
            model = objective.solution(individual.weights[0], individual.mask[0])
            return SizedModel(model, objective.data.rmse(individual.traits["validation"][0]))

        answer = sized(best)
        smaller = [
            sized(each)
            for _, each in self.front.members()
            if each.traits["size"][0] < best.traits["size"][0]
        ]
        outcome = Outcome(
            answer.model, [*smaller, answer], "validation", about_structure(answer.model)
        )
        outcome.scores["validation_rmse"] = answer.rmse
        if self.linear:
            outcome.linear, outcome.scores["validation_linear_rmse"] = sized(self.linear)
        if self.mean_mse < math.inf:
            outcome.scores["validation_mean_rmse"] = objective.data.rmse(self.mean_mse)
        return outcome


def about_structure(model: Model) -> list[str]:
    """Sentences on a structure that the search chose."""
    if not model.regressors:
        return ["Nothing that was tried did better than the mean, so the model is a constant."]
    notes = []
    if set(model.layout.activations) == {"linear"}:
        notes.append("No network did clearly better than a linear model, so the model is linear.")
    if model.dynamic and model.reads:
        lags: dict[str, list[str]] = {}
        for signal, lag in model.reads:
            lags.setdefault((model.input_names + model.output_names)[signal], []).append(str(lag))
        listed = [f"{name} at {', '.join(own)}" for name, own in lags.items()]
        notes.append(f"Lags: {'; '.join(listed)}.")
    return notes
