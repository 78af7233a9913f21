"""Networks of one size, each trained without one fold and judged on it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neuroevo import Design, Floats
from neuroevo_plugins.auto.arena import Arena
from neuroevo_plugins.auto.candidate import Candidate
from neuroevo_plugins.auto.stability import stays_bounded
from neuroevo_plugins.auto.trainer import EXACT, Trainer, independent_count

# Validation is noisy, so a larger model must be clearly better. Its score is charged for each
# doubling of its weights, and for being nonlinear: a fixed part, and a part divided by the rows.
DOUBLING_CHARGE, NONLINEAR_CHARGE, FEW_ROWS_CHARGE = 0.007, 0.01, 15
FEW_INDEPENDENT = 100


class Fold(NamedTuple):
    """Where one member of a stage is trained, and the error that judges it."""

    arena: Arena
    held_out: Design


class Member(NamedTuple):
    """A trained network, judged."""

    candidate: Candidate
    errors: Floats  # on its held-out rows
    bounded: bool


@dataclass(frozen=True, eq=False)
class Stage:
    """A member for each fold."""

    members: list[Member]
    family: int = -1  # stages that grew from one another share this number

    @classmethod
    def judged(
        cls, trainer: Trainer, folds: list[Fold], candidates: list[Candidate], family: int
    ) -> Stage:
        members = [
            Member(each, trainer.errors(each, fold.held_out), stays_bounded(each))
            for fold, each in zip(folds, candidates, strict=True)
        ]
        return cls(members, family)

    @cached_property
    def mse(self) -> float:
        """The cross-validated error."""
        return mean_square(np.concatenate(joint_errors([self])))

    @cached_property
    def usable(self) -> list[Candidate]:
        return [member.candidate for member in self.members if member.bounded]

    @property
    def nonlinear(self) -> bool:
        return any(member.candidate.n_nonlinear for member in self.members)

    @cached_property
    def doubtful(self) -> bool:
        """Whether the held-out errors are slow drifts, too few to rank networks by."""
        errors = np.concatenate(joint_errors([self]))
        few = min(FEW_INDEPENDENT, errors.size / 5)
        return bool(self.usable[0].arena.data.dynamics) and independent_count(errors) < few

    @property
    def charge(self) -> float:
        """What the score adds for size, and for members that may diverge."""
        first = self.members[0].candidate
        nonlinear = self.nonlinear * (NONLINEAR_CHARGE + FEW_ROWS_CHARGE / len(first.arena.rows))
        unbounded = math.log(len(self.members) / len(self.usable)) / 2
        return DOUBLING_CHARGE * math.log2(len(first.free)) + nonlinear + unbounded

    @cached_property
    def score(self) -> float:
        """Lower is better. A difference of 0.01 is one per cent of the error."""
        return joint_score([self]) if self.usable else math.inf


def mean_square(errors: Floats) -> float:
    """Infinity for a run that diverged."""
    mse = float(np.mean(errors**2))
    return mse if math.isfinite(mse) else math.inf


def log_rmse(folds: Iterable[Floats]) -> float:
    """The mean logarithm of the folds' RMSE, which one hard fold cannot dominate."""
    return float(np.mean([math.log(max(mean_square(each), EXACT**2)) for each in folds])) / 2


def joint_errors(stages: Sequence[Stage]) -> list[Floats]:
    """For each fold, the held-out errors of the mean of these stages' members."""
    by_fold = zip(*(stage.members for stage in stages), strict=True)
    return [np.mean([member.errors for member in members], axis=0) for members in by_fold]


def joint_score(stages: Sequence[Stage]) -> float:
    return log_rmse(joint_errors(stages)) + max(stage.charge for stage in stages)
