"""Ways to grow a network. No one way suits all data, so validation picks among them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from neuroevo_plugins.auto.candidate import Candidate

# Restarting this often from measured outputs makes a model that their noise does not upset.
BRIEF_HORIZON = 3


class Style(NamedTuple):
    mixed: bool = True  # all activations are on offer, not only the first
    one_step_units: int = 2  # see `Family`
    boldness: float = 1  # see `Candidate`
    aligned: bool = False  # see `Prior`
    brief: bool = False

    def applied_to(self, linear: Candidate) -> Candidate:
        arena, prior = linear.arena, replace(linear.prior, aligned=self.aligned)
        if self.brief and arena.horizon > BRIEF_HORIZON:
            arena = replace(arena, horizon=BRIEF_HORIZON, brief=True)
        return replace(linear, arena=arena, prior=prior, boldness=self.boldness)


STYLES = (
    Style(mixed=False),
    Style(aligned=True),
    Style(mixed=False, one_step_units=0),
    Style(brief=True),
    Style(one_step_units=8, boldness=100, aligned=True),
    Style(one_step_units=0),
    Style(boldness=10, aligned=True),
)
