"""Networks that grow side by side, each without one fold, from a linear model onwards."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from neuroevo_plugins.auto.candidate import Candidate
from neuroevo_plugins.auto.growth import add_units
from neuroevo_plugins.auto.stage import Fold, Stage
from neuroevo_plugins.auto.trainer import Trainer

ROUNDS = 5
# Growth ends after so many stages in a row that lower the score by less than WORTH_A_STAGE.
PATIENCE, WORTH_A_STAGE = 2, 0.01
# It goes on while the training error falls this fast, unless the score has risen as much.
STILL_LEARNING = 0.25


@dataclass(eq=False)
class Family:
    """Each step adds units to every member, trains it and judges it."""

    number: int
    folds: list[Fold]
    activations: tuple[str, ...]
    # This many units are first trained one step ahead. That finds a strong nonlinearity, of which
    # a linear free run shows nothing, but noise in the outputs misleads it.
    one_step_units: int
    latest: list[Candidate]
    score: float = field(init=False, default=math.inf)
    _log_noise: float = field(init=False, default=-math.inf)
    _failures: int = field(init=False, default=0)

    def new_units(self, trainer: Trainer) -> int:
        """Two to start with, then about half as many again; none when growth has ended."""
        first = self.latest[0]
        if self._failures >= PATIENCE:
            return 0
        layout, units = first.layout, first.n_nonlinear
        most_weights = min(trainer.most_weights, len(first.arena.rows) * layout.n_outputs * 3 // 2)
        room = (most_weights - max(len(each.free) for each in self.latest)) // layout.unit_size
        return max(0, min((units + 1) // 2 or 2, room, trainer.task.network.nodes - units))

    def advance(self, trainer: Trainer, count: int, rng: np.random.Generator) -> Stage:
        self._failures += 1  # stands if a member cannot be trained
        grown = [self._grown(trainer, each, count, rng) for each in self.latest]
        self.latest = [stem for stem, _ in grown]
        stage = Stage.judged(trainer, self.folds, [finished for _, finished in grown], self.number)
        log_noise = float(np.mean([np.log(each.uncertainty) for each in self.latest])) / 2
        learning = log_noise < self._log_noise - STILL_LEARNING
        if stage.score < self.score + (STILL_LEARNING if learning else -WORTH_A_STAGE):
            self._failures = 0
        self.score, self._log_noise = min(self.score, stage.score), log_noise
        return stage

    def _grown(
        self, trainer: Trainer, candidate: Candidate, count: int, rng: np.random.Generator
    ) -> tuple[Candidate, Candidate]:
        """The network that grows on, and the same one trained on the error that counts."""
        one_step, *longer = ladder = candidate.arena.ladder
        if not longer or candidate.n_nonlinear >= self.one_step_units:
            candidate = add_units(trainer, candidate, ladder[-1], count, self.activations, rng)
            candidate = trainer.train(candidate, ladder[-1], ROUNDS)
            return candidate, candidate
        # The first units matter most, so each is chosen when the one before has settled.
        for added in [count] if candidate.n_nonlinear else [1] * count:
            candidate = add_units(trainer, candidate, one_step, added, self.activations, rng)
            candidate = trainer.train(candidate, one_step, 2)
        finished = trainer.climb(candidate, longer, ROUNDS)
        return candidate if candidate.n_nonlinear < self.one_step_units else finished, finished
