"""The last steps to an answer: a mean of several models, and no input that does nothing."""

from dataclasses import replace

import numpy as np

from neuroevo import (
    Floats,
    Ints,
    Model,
    Outcome,
    Population,
    SizedModel,
    T,
    ValidatedError,
    about_structure,
    join_models,
)

# A mean must lie this share below its members' average MSE, and each member must add this to that.
WORTH_A_MEAN, WORTH_A_MEMBER = T("wm", 0.05), T("worthmean", 0.003)
# Finalists of a series rank by their whitened errors, and these powers of their free runs' errors
# and their sizes.
FREE_RUN_SAY, SIZE_SAY = T("frs", 0.12), T("ss", 0.12)
# An input is idle if the MSE rises without it by less than this many values' worth, or this many
# for each weight on it, and by less than this share.
IDLE, IDLE_WEIGHT, MOST_IDLE = 12, T("iw", 3), T("mi", 0.05)


@np.errstate(all="ignore")  # one that failed on all rows comes last
def ranked(wide: ValidatedError, held: Population, final: Population) -> Ints:
    """The places of the finalists that beat the linear model, which is the last; the best first.

    They were judged on `held`-out rows, and then trained on all to be the `final` ones.
    """
    mses, surprises = final.traits["validation"], final.traits["surprise"]
    # The log-likelihood by which each beats the linear model, in whitened errors and free run.
    evidence = np.log(surprises[-1] / surprises) + np.log(mses[-1] / mses) / final.traits[
        "memory"
    ] * T("gw", 1)
    # Held-out errors of different folds compare poorly, so the error on all rows has a say.
    merits = np.log(mses * np.maximum(held.traits["validation"], mses))
    if wide.data.dynamics:
        merits = FREE_RUN_SAY * merits + np.log(surprises * final.traits["size"] ** SIZE_SAY)
    order = np.lexsort((held.fitness[:-1], merits[:-1]))
    return order[~(evidence[order] < T("gate", 0) / wide.n_values)]


def with_model(outcome: Outcome, model: Model) -> Outcome:
    """With its model trained further. That keeps the validation error that it had before."""
    smaller = [
        each for each in outcome.by_size[:-1] if each.model.n_parameters < model.n_parameters
    ]
    by_size = [*smaller, SizedModel(model, outcome.by_size[-1].rmse)]
    return replace(outcome, solution=model, by_size=by_size, notes=about_structure(model))


def without_idle_inputs(wide: ValidatedError, model: Model) -> Model:
    """Each input or lag of one goes if the model does as well with the input at its mean."""
    layout, weights, mask = model.layout, model.weights, model.mask.copy()

    def mse(weights: Floats) -> float:
        """With every input still read, so that empty cells leave the same rows."""
        return float(wide.verdict_on(replace(model, weights=weights)).by_output.mean())

    present, readers = mse(weights), layout.switches(mask).connections.sum(axis=0)
    for column, (signal, _) in enumerate(model.regressors):
        if signal < len(model.input_names):
            trial = weights.copy()
            share = min(max(IDLE, IDLE_WEIGHT * readers[column]) / wide.n_values, MOST_IDLE)
            layout.split(trial).inputs[:, column] = 0.0
            if (error := mse(trial)) <= present * (1 + share) < np.inf:
                weights, present = trial, error
                layout.switches(mask).connections[:, column] = False
    return replace(model, weights=weights, mask=mask).pruned()


def _mean(models: list[Model]) -> Model:
    share = np.eye(len(models[0].output_names)) / len(models)
    return join_models(models, [share] * len(models), models[0])


def members_of_mean(
    wide: ValidatedError, models: list[Model], mses: Floats, limit: float
) -> list[Model]:
    """The first model, and each further one that makes their mean better and not too large."""
    chosen, share = [0], 1.0
    for place in range(1, len(models)):
        trial = [*chosen, place]
        if mses[place] < T("pre", 2.0) * limit:
            mean = _mean([models[i] for i in trial])
            if mean.n_parameters <= wide.most_parameters:
                mse = wide.verdict_on(mean).validation
                if mse < min(limit, mses[trial].mean() * (share - WORTH_A_MEMBER)):
                    chosen, share = trial, mse / mses[trial].mean()
    return [models[i] for i in chosen] if share < 1 - WORTH_A_MEAN else models[:1]


def with_mean(wide: ValidatedError, outcome: Outcome, members: list[Model]) -> Outcome:
    mean, single = without_idle_inputs(wide, _mean(members)), outcome.by_size[-1]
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
