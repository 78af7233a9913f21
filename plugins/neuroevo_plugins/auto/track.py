"""One set of lags: its linear model, then one family after another."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from neuroevo_plugins.auto.candidate import Candidate
from neuroevo_plugins.auto.family import Family
from neuroevo_plugins.auto.stage import Fold, Stage
from neuroevo_plugins.auto.styles import STYLES, Style
from neuroevo_plugins.auto.trainer import Trainer

MOST_FAMILIES = 24


@dataclass(eq=False)
class Track:
    """Tracks compete for the work."""

    folds: list[Fold]
    work: float = 0.0
    last_work: float = 0.0  # of one step
    linear_score: float = math.inf
    score: float = math.inf
    exhausted: bool = False
    families: list[tuple[Style, Family]] = field(init=False, default_factory=list)
    # The linear members, fitted one step ahead and fitted on the error that counts.
    _one_step: list[Candidate] = field(init=False, default_factory=list)
    _linear: list[Candidate] = field(init=False, default_factory=list)

    def advance(self, trainer: Trainer, rng: np.random.Generator, number: int) -> Stage | None:
        """The next stage, if there is one. `number` tells a new family from all others."""
        before, stage = trainer.work, None
        try:
            stage = self._grow(trainer, rng, number) if self._linear else self._fit(trainer, number)
        except np.linalg.LinAlgError:  # a member's run or its Jacobian overflowed
            self.exhausted = not self._linear
        self.last_work = trainer.work - before
        self.work += self.last_work
        self.score = min(self.score, stage.score if stage else math.inf)
        return stage

    def _fit(self, trainer: Trainer, number: int) -> Stage:
        arenas = [fold.arena for fold in self.folds]
        self._one_step = [trainer.train(Candidate.linear(a), a.ladder[0], 1) for a in arenas]
        self._linear = [
            trainer.climb(each, each.arena.ladder[1:] or each.arena.ladder, 3)
            for each in self._one_step
        ]
        stage = Stage.judged(trainer, self.folds, self._linear, number)
        self.linear_score = stage.score
        return stage

    def _grow(self, trainer: Trainer, rng: np.random.Generator, number: int) -> Stage | None:
        network = trainer.task.network
        if not self.families or not self.families[-1][1].new_units(trainer):
            style = min(STYLES, key=self._turn)
            linear = self._one_step if style.one_step_units else self._linear
            start = [style.applied_to(each) for each in linear]
            activations = network.activations if style.mixed else network.activations[:1]
            family = Family(number, self.folds, activations, style.one_step_units, start)
            self.families.append((style, family))
        family = self.families[-1][1]
        count = family.new_units(trainer)
        self.exhausted = not count or len(self.families) > MOST_FAMILIES
        return None if self.exhausted else family.advance(trainer, count, rng)

    def _turn(self, style: Style) -> float:
        """Lowest for a style not yet tried, then for one that did well and was tried seldom."""
        scores = [family.score for used, family in self.families if used == style]
        return min(scores) + 0.3 * math.log(len(scores)) if scores else -math.inf
