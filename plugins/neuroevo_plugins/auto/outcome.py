"""What `auto` hands back: the model, the smaller ones on offer, and how they were chosen."""

from __future__ import annotations

import math

from neuroevo import Model, Outcome, SizedModel
from neuroevo_plugins.auto.finish import Answer
from neuroevo_plugins.auto.stage import Stage


def outcome_of(ranked: list[Stage], answer: Answer) -> Outcome:
    data = answer.single.arena.data
    finished = [SizedModel(answer.single.model, data.rmse(answer.single_mse))]
    if answer.mean:
        finished.append(SizedModel(answer.mean.model, data.rmse(answer.mean_mse)))
    stages, returned = [stage for stage in ranked if math.isfinite(stage.score)], finished[-1]
    searched = [SizedModel(stage.usable[0].model, data.rmse(stage.mse)) for stage in stages]

    if len(ranked) == 1 and not answer.complete:
        return Outcome(returned.model, notes=["The search ended before any fit: this is the mean."])
    linear = min(stage.mse for stage in stages if not stage.nonlinear)
    mean = min(stages, key=lambda stage: len(stage.usable[0].free)).mse
    notes = [
        f"Validation RMSE within the training data: {returned.rmse:.4g} "
        f"(best linear model {data.rmse(linear):.4g}, mean {data.rmse(mean):.4g}).",
        *_about(returned.model),
    ]
    if not answer.complete:
        notes.append("The search was cut short, before its last training on all rows.")
    if answer.mean:
        notes.append(
            f"The model is the mean of {answer.n_averaged} networks. strategy.average=false "
            f"returns one of them, with {finished[0].model.n_parameters} parameters."
        )
    return Outcome(returned.model, _front(finished, searched), "validation", notes)


def _front(kept: list[SizedModel], others: list[SizedModel]) -> list[SizedModel]:
    """Those `kept`, and each smaller model that beats all that are smaller still."""
    front, lowest = {}, math.inf
    smallest = kept[0].model.n_parameters
    for sized in sorted(others, key=lambda each: (each.model.n_parameters, each.rmse)):
        if sized.model.n_parameters < smallest and sized.rmse < lowest:
            front[sized.model.n_parameters], lowest = sized, sized.rmse
    front |= {sized.model.n_parameters: sized for sized in kept}
    return [front[size] for size in sorted(front)]


def _about(model: Model) -> list[str]:
    if not model.regressors:
        return ["Nothing that was tried did better than the mean, so the model is a constant."]
    notes = []
    if set(model.layout.activations) == {"linear"}:
        notes.append("No network did clearly better than a linear model, so the model is linear.")
    if model.dynamic:
        lags: dict[str, list[str]] = {}
        for signal, lag in model.regressors:
            lags.setdefault((model.input_names + model.output_names)[signal], []).append(str(lag))
        listed = [f"{name} at {', '.join(own)}" for name, own in lags.items()]
        notes.append(f"Lags: {'; '.join(listed)}.")
    return notes
