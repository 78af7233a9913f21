"""From the chosen stages to models that have seen every training row."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from neuroevo import Ints
from neuroevo_plugins.auto.averaging import average
from neuroevo_plugins.auto.candidate import Candidate
from neuroevo_plugins.auto.pruning import pruned
from neuroevo_plugins.auto.stability import stays_bounded
from neuroevo_plugins.auto.stage import Stage, joint_errors, log_rmse, mean_square
from neuroevo_plugins.auto.trainer import EXACT, Trainer

ROUNDS = 4
# Members are averaged if they disagree by this share of their validation MSE, which is about what
# averaging takes off it.
WORTH_A_MEAN = 0.08
# A member is left out if its MSE over all rows is so many times the best one's, or the median
# one's where errors are doubtful: FAILED before the last training, and the others after it.
FAILED, FAR_OFF, BEATEN = 25.0, 4.0, 1.5
# A run drifts, as an integrator's does, if its MSE is this many times that with restarts.
DRIFT = 2.0


class Answer(NamedTuple):
    """One pruned network, and a mean of several if that is better."""

    single: Candidate
    single_mse: float  # in validation, as is the next
    mean_mse: float
    mean: Candidate | None
    n_averaged: int
    complete: bool = True


def hasty_answer(stage: Stage, may_average: bool) -> Answer:
    """For a search that was cut short. Together the members have seen every row."""
    first, count = stage.usable[0], len(stage.usable)
    mean = average(stage.usable) if count > 1 and may_average and stage.nonlinear else None
    mean = mean if mean and stays_bounded(mean) else None
    return Answer(first, stage.mse, stage.mse, mean, count, complete=False)


@dataclass(frozen=True)
class Finisher:
    """Trains on all `rows` up to `horizon`, and compares networks over the horizon `judged`."""

    trainer: Trainer
    rows: Ints
    horizon: int
    judged: int

    def answer(self, stages: list[Stage], may_average: bool) -> Answer:
        if not stages[0].usable[0].mask.any() and not stages[0].nonlinear:  # the training mean
            return hasty_answer(stages[0], may_average)._replace(complete=True)
        members = [(stage, candidate) for stage in stages for candidate in stage.usable]
        errors = [
            self.trainer.errors(each, each.arena.design(self.rows, self.judged))
            for _, each in members
        ]
        before = np.array([max(mean_square(each), EXACT**2) for each in errors])
        standard = np.median if stages[0].doubtful else np.min
        sound = [i for i in before.argsort(kind="stable") if before[i] <= FAILED * standard(before)]
        held_out = joint_errors(stages)
        spread = float(np.mean(np.var([errors[i] for i in sound], axis=0)))
        disagree = spread > WORTH_A_MEAN * math.exp(2 * log_rmse(held_out))
        chosen = sound if stages[0].nonlinear and disagree else sound[:1]
        refitted = [self._refitted(members[chosen[0]][1])]
        refitted += [self._refitted(members[i][1]) for i in chosen[1:] if not self.trainer.tired]

        after = np.array([self._mse(each) for each in refitted])
        if len(stages[0].members) == 1 and not stages[0].doubtful:
            # With so many rows that one fold was enough, the training error is a fair judge.
            limit, needed = BEATEN * after.min(), (1 - WORTH_A_MEAN) * after.min()
        else:
            # With fewer, the closest fit is seldom the best.
            limit = needed = FAR_OFF * max(float(standard(after)), before.min())
        kept = [each for each, mse in zip(refitted, after, strict=True) if mse <= limit]
        mean = average(kept) if may_average and len(kept) > 1 else None
        # The mean of the one-step maps need not run as well as the mean of the runs.
        if mean and not (self._mse(mean) <= needed and stays_bounded(mean)):
            mean = None
        best = int(after.argmin())
        return Answer(
            pruned(self.trainer, refitted[best]),
            members[chosen[best]][0].mse,
            mean_square(np.concatenate(held_out)),
            mean,
            len(kept),
        )

    def _refitted(self, member: Candidate) -> Candidate:
        """The member trained on all rows, or as it was if that makes it clearly worse."""
        trainer, brief = self.trainer, member.arena.brief
        horizon = member.arena.horizon if brief else self.horizon
        arena = replace(member.arena, rows=self.rows, horizon=horizon)
        best = trial = replace(member, arena=arena)
        lowest, designs = self._mse(best), arena.ladder[len(member.arena.ladder) - 1 :]
        with contextlib.suppress(np.linalg.LinAlgError):
            while True:
                trial = trainer.climb(trial, designs, ROUNDS)
                mse = self._mse(trial)
                if mse <= 1.1 * lowest and stays_bounded(trial):
                    best, lowest = trial, mse
                longest = brief or arena.horizon >= self.judged
                if longest or mse < DRIFT * trainer.mse(trial, designs[-1]):
                    break
                arena = replace(arena, horizon=min(self.judged, 3 * arena.horizon))
                trial, designs = replace(trial, arena=arena), arena.ladder[-1:]
        return best

    def _mse(self, candidate: Candidate) -> float:
        return self.trainer.mse(candidate, candidate.arena.design(self.rows, self.judged))
