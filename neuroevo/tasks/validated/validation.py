"""How well a network would do on rows that it has not seen."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.tasks.training_data import TrainingData
from neuroevo.tasks.validated.folds import Folds
from neuroevo.tasks.validated.phenotype import Phenotype
from neuroevo.tasks.validated.prior import EXACT
from neuroevo.tasks.validated.trials import Trials

# Validation is noisy and has also chosen the structure, so a larger model must be clearly better.
# These are shares of the RMSE: for each doubling of the size, on a table and on a series,
DOUBLING_CHARGE = (0.003, 0.01)
# for having nonlinear units, and more of that over the number of rows,
NONLINEAR_CHARGE, FEW_ROWS_CHARGE = 0.01, 15
# for each parameter over the number of independent errors, with and without held-out rows,
HELD_OUT_CHARGE, FITTED_CHARGE = 1.0, 1.5
# for each column that a table's model reads, over that number,
COLUMN_CHARGE = 5
# and for units that turn back, over the root of that number.
TURNING_CHARGE = 1.0
FEWEST_JUDGED = 8  # independent errors
# The fitness grows with these powers of how much worse the held-out rows are than the fitted
# ones, and the short runs than the long ones.
GAP_POWER, START_POWER = 0.1, 0.4
# The order of the autoregression that whitens the errors, and Akaike's charge for a parameter.
WHITENING_ORDER, AKAIKE = 2, 2
# A record with about so many independent values needs no whitening to be judged.
TELLING = 250
STEPS_A_MEMORY = 30  # errors are whitened at about so many steps to the outputs' memory


class Verdict(NamedTuple):
    """Errors are mean squares of the standardised outputs."""

    fitness: float
    validation: float
    size: float  # the model's parameters
    memory: float  # how many of its errors say as much as one independent error
    # The whitened errors' variance on all rows, with Akaike's charge. It is 1 for a table.
    surprise: float
    by_output: Floats  # the held-out error of each


FAILED = Verdict(math.inf, math.inf, math.inf, 1.0, math.inf, np.full(1, np.inf))


class Judge:
    """Judges networks on the held-out rows of these folds or, if there are none, on all."""

    def __init__(self, data: TrainingData, folds: Folds, slowness: float) -> None:
        """`slowness` is the `memory` of the outputs themselves."""
        self.folds, self.n_values = folds, len(folds.rows) * data.n_outputs
        # The whitened errors count for more, from 0 to 1, the less a free run can tell.
        self.whitening = bool(data.dynamics) / (1 + (len(folds.rows) / slowness / TELLING) ** 4)
        # Finer steps of a slow signal show only the sensor's noise.
        self.block = max(1, int(min(slowness, len(folds.rows) / 5) / STEPS_A_MEMORY))
        self.trials = Trials(data, folds) if folds.longest > 1 else None

    @np.errstate(all="ignore")  # networks that diverge are expected
    def verdict(self, network: Phenotype, is_nonlinear: bool) -> Verdict:
        folds = self.folds
        errors, held = network.errors(folds.longest)
        squares = np.einsum("ij,ij->i", errors, errors) / errors.shape[1]
        # The long runs pass through each row once, and the short ones follow them.
        errors, held = errors[: len(folds.rows)], held[: len(folds.rows)]
        squares, short = squares[: len(held)], squares[len(held) :]
        if held.all() or not math.isfinite(squares.sum() + short.sum()):
            return FAILED
        judged = held if held.any() else ~held
        fitted, mse = (max(float(squares[own].mean()), EXACT**2) for own in (~held, judged))
        # Held-out rows that do better than the fitted ones are half luck.
        validation = max(mse, math.sqrt(mse * fitted))
        if self.trials and network.design.feeds_back:
            validation *= self.trials.fragility(network, validation)
        if len(short):
            validation *= max(1.0, short.mean() / max(squares.mean(), EXACT**2)) ** START_POWER
        if folds.stretches:
            remembered = max(memory(errors[~held]), memory(errors[held]) if held.any() else 1.0)
        else:
            remembered = _design_effect(errors, folds.groups)
        independent = max(self.n_values / remembered, FEWEST_JUDGED)
        # States can be mixed in any way, so that many of their weights say nothing.
        freedom = len(network.free) - network.layout.n_states**2
        charge = DOUBLING_CHARGE[folds.stretches is not None] * math.log2(network.size)
        charge += is_nonlinear * (NONLINEAR_CHARGE + FEW_ROWS_CHARGE / self.n_values)
        charge += (folds.stretches is None) * COLUMN_CHARGE * network.layout.n_inputs / independent
        charge += network.layout.turns_back.any() * TURNING_CHARGE / math.sqrt(independent)
        charge += (
            freedom
            / independent
            * (HELD_OUT_CHARGE / math.sqrt(independent) if held.any() else FITTED_CHARGE)
        )
        fitness = validation * max(1.0, mse / fitted) ** GAP_POWER * math.exp(2 * min(charge, 100))
        surprise = 1.0
        if folds.stretches:
            # A slow disturbance leaves few independent errors, which a search soon fits by luck.
            # Whitened, they are many, and only what the inputs really explain lowers them.
            follows = network.follows(folds.longest)[: len(held)]
            surprise = max(whitened(*_in_blocks(errors, follows, self.block)), EXACT**2)
            surprise *= math.exp(min(AKAIKE * freedom * self.block / self.n_values, 50))
            fitness *= np.float64(surprise / fitness) ** (self.whitening / 2)
        if not fitness < math.inf:
            return FAILED
        by_output = np.mean(errors[judged] ** 2, axis=0)
        return Verdict(fitness, validation, network.size, remembered, surprise, by_output)


def _design_effect(errors: Floats, groups: Ints | None) -> float:
    """How many errors of a table say as much as one, where those of a group are alike."""
    if groups is None:
        return 1.0
    sums = sum(np.sum(np.bincount(groups, own) ** 2) for own in errors.T)
    return max(1.0, float(sums / (np.vdot(errors, errors) + 1e-300)))


def memory(errors: Floats) -> float:
    """How many errors of a series, which are correlated, say as much as one independent error."""
    errors = errors[: 1 << 13]
    spectrum = np.fft.rfft(errors, 1 << (len(errors) * 5 // 4).bit_length(), axis=0)
    power = (spectrum.real**2 + spectrum.imag**2).sum(axis=1)
    covariance = np.fft.irfft(power)[: 1 + len(errors) // 10]
    if not 0 < covariance[0] < np.inf:
        return 1.0
    # White noise alone would add 2 / n for each lag.
    total = 2 * np.sum((covariance / covariance[0]) ** 2) - 1
    return max(1.0, float(total / (1 + 2 * (len(covariance) - 1) / errors.size)))


def _in_blocks(errors: Floats, follows: Bools, size: int) -> tuple[Floats, Bools]:
    """The means of blocks of errors, and whether each block goes on from the one before."""
    if size == 1:
        return errors, follows
    count = len(errors) // size
    whole = follows[: count * size].reshape(count, size).all(axis=1)
    means = errors[: count * size].reshape(count, size, -1).mean(axis=1)
    return means, whole & np.roll(whole, 1)


def whitened(errors: Floats, follows: Bools) -> float:
    """The mean square of what the errors' own past cannot predict, by Burg's method.

    `follows` marks the errors that come one step after the one before.
    """
    forward = backward = errors.T
    usable = np.ones(len(errors), np.bool_)
    for order in range(1, WHITENING_ORDER + 1):
        usable = usable[:-1] & follows[order:]
        forward, backward = forward[:, 1:] * usable, backward[:, :-1] * usable
        power = np.vecdot(forward, forward) + np.vecdot(backward, backward) + 1e-300
        reflection = (2 * np.vecdot(forward, backward) / power)[:, None]
        forward, backward = forward - reflection * backward, backward - reflection * forward
    count = np.count_nonzero(usable) * len(forward)
    return float(np.vdot(forward, forward) / count if count else np.mean(errors**2))
