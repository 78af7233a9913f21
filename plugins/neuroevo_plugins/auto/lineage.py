"""One network's growth, from a linear model onwards."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from neuroevo_plugins.auto.arena import Arena
from neuroevo_plugins.auto.candidate import Candidate
from neuroevo_plugins.auto.growth import add_units
from neuroevo_plugins.auto.trainer import EXACT, T, Trainer

ROUNDS = int(T("ROUNDS", 8))
# Growth ends after this many steps in a row that lower the score by less than WORTH_A_STEP.
PATIENCE, WORTH_A_STEP = int(T("PATIENCE", 3)), 0.01
MOST_WEIGHTS = 1500


@dataclass(eq=False)
class Lineage:
    """Each step adds units, trains and validates."""

    arena: Arena
    activations: tuple[str, ...]
    # The first units are trained one step ahead. That finds a strong nonlinearity, of which a
    # linear free run shows nothing, but noise in the outputs misleads it.
    grow: int = 9
    short: int = 0
    linear_first: bool = False
    latest: Candidate | None = None
    best: Candidate | None = None
    steps: int = 0
    failures: int = 0
    work: float = 0.0

    @property
    def score(self) -> float:
        return self.best.score if self.best else math.inf

    @property
    def finished(self) -> bool:
        exact = self.best is not None and self.best.validation_mse < (10 * EXACT) ** 2
        return exact or self.failures >= PATIENCE

    def advance(self, trainer: Trainer, rng: np.random.Generator) -> Candidate | None:
        """The next candidate, validated; None if growth has no room."""
        self.steps += 1
        self.failures += 1  # until `accept` says otherwise
        latest, ladder = self.latest, self.arena.ladder
        top = len(ladder) - 1
        last = max(min(1, top), top - self.short)
        grow = min(self.grow, last)
        if latest is None:
            self.latest = trainer.train(Candidate.linear(self.arena), ladder[0], 1)
            if self.linear_first:
                return trainer.validate(trainer.climb(self.latest, 3, 1, top))
            latest = self.latest
        if latest.arena is not self.arena:
            self.latest = trainer.climb(self._moved(latest), ROUNDS, latest.rung, last)
            self.grow = last
            return trainer.validate(self.latest)
        if not (count := self._new_units(latest, trainer.task.network.nodes)):
            self.failures = PATIENCE
            return None
        if not latest.n_nonlinear and top:
            candidate = latest
            for _ in range(min(2, trainer.task.network.nodes)):
                candidate = add_units(trainer, candidate, ladder[0], 1, self.activations, rng)
                candidate = trainer.train(candidate, ladder[0], 2)
            self.latest = trainer.climb(candidate, ROUNDS if grow == last else 3, 1, grow)
        else:
            candidate = add_units(trainer, latest, ladder[grow], count, self.activations, rng)
            self.latest = trainer.climb(candidate, ROUNDS if grow == last else 3, grow, grow)
        return trainer.validate(self.latest if grow == last else trainer.climb(self.latest, ROUNDS, grow + 1, last))

    def accept(self, candidate: Candidate) -> None:
        """Note a candidate that is fit to return."""
        if candidate.score < self.score - WORTH_A_STEP:
            self.failures = 0
        if candidate.score < self.score:
            self.best = candidate

    def _moved(self, candidate: Candidate) -> Candidate:
        from dataclasses import replace
        return replace(candidate, arena=self.arena)

    def _new_units(self, latest: Candidate, most_units: int) -> int:
        """About a third more units, within the limits on size."""
        layout = latest.layout
        most_weights = min(MOST_WEIGHTS, len(self.arena.rows.rows) * layout.n_outputs)
        room = (most_weights - len(latest.free)) // (layout.unit_size - 1)
        return max(0, min(1 + latest.n_nonlinear // 3, room, most_units - latest.n_nonlinear))
