"""The last steps to an answer: training on all rows, a mean, and no input that does nothing."""

import math
from dataclasses import replace

import numpy as np

from neuroevo import (
    Floats,
    Ints,
    Model,
    Outcome,
    Population,
    Run,
    SizedModel,
    ValidatedError,
    about_structure,
    join_models,
)
from neuroevo_plugins.strategies.islands import trained

# A training on more rows is undone if it multiplies the fitness by more than this.
WORSE = 1.1
# A mean may fit the training rows worse than its best member by this share of the MSE, over the
# root of the number of independent errors.
TOLERANCE = 5.0
# A mean must lie this share below its members' average MSE, and each member must add this to that.
WORTH_A_MEAN, WORTH_A_MEMBER = 0.02, 0.003
# Where the errors are white and no larger on held-out rows, one network is near the noise, and a
# mean must gain this much more.
AT_THE_NOISE = 0.1
# Where a free run tells little, finalists rank by their whitened errors, times these powers of
# their free runs' errors and of their sizes.
FREE_RUN_SAY, SIZE_SAY = 0.24, 0.12
CLOSE = 1.8  # a factor on that product
# An input is idle if the MSE rises without it by less than this many values' worth, or this many
# for each weight on it, and by less than this share.
IDLE, IDLE_WEIGHT, MOST_IDLE = 12, 3, 0.05


def models(objective: ValidatedError, individuals: Population) -> list[Model]:
    pairs = zip(individuals.weights, individuals.mask, strict=True)
    return [objective.solution(weights, mask) for weights, mask in pairs]


def retrained(run: Run, wide: ValidatedError, individuals: Population) -> Population:
    """On that objective's rows. One that gets worse for it stays as it is."""
    before, after = wide.judge(individuals, run.meter), trained(run, wide, individuals)
    worse = np.flatnonzero(~(after.fitness < WORSE * before.fitness))
    return after.with_rows(worse, before.take(worse))


@np.errstate(invalid="ignore")  # all may have failed
def ranked(objective: ValidatedError, held: Population, final: Population) -> Ints:
    """The places of the best finalist and of those close to it, in order.

    They were judged on `held`-out rows, and then trained on all to be the `final` ones.
    """
    # Held-out errors of different folds compare poorly, so the error on all rows has a say.
    mses = final.traits["validation"]
    mses = np.sqrt(mses * np.maximum(held.traits["validation"], mses))
    merits = _merits(objective, final.with_traits(validation=mses), SIZE_SAY)
    order: Ints = np.lexsort((held.fitness, merits))
    return order.compress(~((merits[order] / merits.min()) ** objective.whitening > CLOSE))


def beats(objective: ValidatedError, network: Population, linear: Population) -> bool:
    """Whether all the rows bear a network out, whose held-out error may be good by luck."""
    own, rival = (_merits(objective, each, SIZE_SAY / 2).item() for each in (network, linear))
    return not own > rival


def _merits(objective: ValidatedError, individuals: Population, size_say: float) -> Floats:
    traits, whitening = individuals.traits, objective.whitening
    whitened = (traits["surprise"] * traits["size"] ** size_say) ** whitening
    return np.asarray(whitened * traits["validation"] ** (1 - whitening + FREE_RUN_SAY))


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
    wide: ValidatedError, final: Population, count: float, validation: float
) -> Population:
    """The first, and each further one that makes their mean better and not too large.

    `count` is the number of independent errors, and `validation` the first one's held-out MSE.
    """
    each, mses = models(wide, final), final.traits["validation"]
    limit = max(mses[0] * (1 + TOLERANCE / math.sqrt(count)), validation)
    chosen, share = [0], 1.0
    for place in range(1, len(final)):
        trial = [*chosen, place]
        if mses[place] < 2 * limit and final.traits["size"][trial].sum() < 2 * wide.most_parameters:
            mean = _mean([each[i] for i in trial])
            if mean.n_parameters <= wide.most_parameters:
                mse = wide.verdict_on(mean).validation
                if mse < min(limit, mses[trial].mean() * (share - WORTH_A_MEMBER)):
                    chosen, share = trial, mse / mses[trial].mean()
    noisiness = min(1.0, mses[0] / validation) / final.traits["memory"][0]
    worth = WORTH_A_MEAN + AT_THE_NOISE * noisiness**2
    return final.take(chosen if share < 1 - worth else [0])


def concluded(run: Run, wide: ValidatedError, outcome: Outcome, members: Population) -> Outcome:
    """With the mean of these individuals as its model, after their last training on all rows."""
    if wide.folds.is_partial or len(members) == 1:
        members = retrained(run, wide.widened(), members)
    single, *others = models(wide, members)
    if not others:
        return with_model(outcome, without_idle_inputs(wide, single))
    outcome, mean = with_model(outcome, single), without_idle_inputs(wide, _mean([single, *others]))
    smaller = [each for each in outcome.by_size if each.model.n_parameters < mean.n_parameters]
    notes = about_structure(mean)
    if mean.n_nodes:
        notes.append(
            f"The model is the mean of {len(members)} networks. strategy.average=false returns one "
            f"of them, of about {single.n_parameters} parameters."
        )
    by_size = [*smaller, SizedModel(mean, outcome.by_size[-1].rmse)]
    return replace(outcome, solution=mean, by_size=by_size, notes=notes)
