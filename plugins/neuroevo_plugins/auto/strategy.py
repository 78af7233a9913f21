"""The default strategy: sets of lags compete for a fixed amount of work."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from neuroevo import NetworkTask, Outcome, Run, Strategy, register, require
from neuroevo_plugins.auto.arena import Arena
from neuroevo_plugins.auto.candidate import Candidate
from neuroevo_plugins.auto.choice import chosen_stages
from neuroevo_plugins.auto.finish import Answer, Finisher, hasty_answer
from neuroevo_plugins.auto.lags import allowed_regressors, lag_sets
from neuroevo_plugins.auto.outcome import outcome_of
from neuroevo_plugins.auto.splits import BLOCK_ROWS, split_rows
from neuroevo_plugins.auto.stage import Fold, Member, Stage
from neuroevo_plugins.auto.track import Track
from neuroevo_plugins.auto.trainer import EXACT, BudgetSpentError, Trainer
from neuroevo_plugins.auto.work import affordable_weights

# The search's work on 1,000 rows, in the unit of work.py, and the power of the rows it grows with.
SERIES_WORK, TABLE_WORK, WORK_POWER = 4.1, 2.9, 0.45
# Training the chosen networks on all rows may take about this share more.
FINISHING = 0.6
MOST_WEIGHTS = 1500
# A track whose error is e times another's gets e ** (-1 / EVENNESS) of its work.
EVENNESS = 0.15
# A track that has not grown yet is hoped to beat the best score by this much.
HOPE = 0.1
# A track that has just beaten it by this much goes on at once, so that good models come early.
LEAP = 0.1
# The share of a user's budget after which the search gives way to the last training.
SEARCH_SHARE = 0.75
# A free run in training restarts at least this often, or the model would not learn to start from
# noisy measurements.
RESTARTS, SHORTEST_HORIZON = 8, 32


@register("auto")
@dataclass
class Auto(Strategy):
    """Search lags, connections, activations and size, and choose by cross-validation."""

    effort: float = 1.0  # multiplies the work allowed
    average: bool = True  # whether the model may be the mean of several networks

    trainer: Trainer = field(init=False, repr=False)
    rng: np.random.Generator = field(init=False, repr=False)
    finisher: Finisher = field(init=False, repr=False)
    allowance: float = field(init=False, default=math.inf)
    tracks: list[Track] = field(init=False, repr=False, default_factory=list)
    # Best first. The training mean is always among them.
    stages: list[Stage] = field(init=False, repr=False, default_factory=list)
    leaping: Track | None = field(init=False, repr=False, default=None)
    answer: Answer | None = field(init=False, repr=False, default=None)
    reason: str | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        require(0 < self.effort < math.inf, f"effort must be positive, not {self.effort}.")

    def start(self, run: Run) -> None:
        task = run.task
        require(isinstance(task, NetworkTask), "auto builds networks from data. Use algorithm=de.")
        assert isinstance(task, NetworkTask)
        data, self.rng = task.data, run.spawn_rng()
        allowed = allowed_regressors(data)
        rows = data.complete_rows(allowed)
        work = self.effort * (SERIES_WORK if data.dynamics else TABLE_WORK)
        self.allowance = work * max(0.5, len(rows) / 1000) ** WORK_POWER
        affordable = affordable_weights(FINISHING * self.allowance, len(rows) * data.n_outputs)
        limit = (1 + FINISHING) * self.allowance
        self.trainer = Trainer(run, task, limit, min(MOST_WEIGHTS, affordable))
        horizon, judged = _horizons(task, len(rows))
        self.finisher = Finisher(self.trainer, rows, horizon, judged)
        splits = split_rows(data, rows, self.rng)
        searched = np.union1d(*splits[0])
        for regressors in lag_sets(data, allowed, searched):
            whole = Arena.whitened(task, regressors, searched, min(horizon, BLOCK_ROWS))
            folds = [
                Fold(replace(whole, rows=fitted), whole.design(held_out, judged))
                for fitted, held_out in splits
            ]
            self.tracks.append(Track(folds))
        mean = Candidate.constant(self.tracks[0].folds[0].arena)
        self.stages = [Stage([Member(mean, -data.targets[s.held_out], True) for s in splits])]

    def step(self, run: Run) -> None:
        try:
            # Networks that diverge are expected, and score infinity.
            with np.errstate(all="ignore"):
                if track := self._next_track(run):
                    stage = track.advance(self.trainer, self.rng, run.meter.generations)
                    leaps = stage is not None and stage.score < self.stages[0].score - LEAP
                    self.leaping = track if leaps else None
                    if stage:
                        self.stages = sorted([*self.stages, stage], key=lambda each: each.score)
                    return
                self.answer = self.finisher.answer(chosen_stages(self.stages), self.average)
        except BudgetSpentError:
            self.reason = _fullest_limit(run)[0]
        else:
            limit, share = _fullest_limit(run)
            self.reason = limit if share >= SEARCH_SHARE else "work"

    def stop_reason(self) -> str | None:
        return self.reason

    def progress(self) -> float:
        return 1.0 if self.reason else min(0.99, SEARCH_SHARE * self.trainer.work / self.allowance)

    def error(self) -> float:
        return self.trainer.task.data.rmse(self.stages[0].mse)

    def outcome(self, run: Run) -> Outcome:
        return outcome_of(self.stages, self.answer or hasty_answer(self.stages[0], self.average))

    def _next_track(self, run: Run) -> Track | None:
        """None when the search is over."""
        meter, left = run.meter, self.allowance - self.trainer.work
        last_step = meter.generations + 1 == meter.budget.generations
        spent = _fullest_limit(run)[1] >= SEARCH_SHARE or last_step or left <= 0
        if (spent and len(self.stages) > 1) or self.stages[0].mse < (10 * EXACT) ** 2:
            return None
        open_tracks = [t for t in self.tracks if not t.exhausted and 1.5 * t.last_work < left]
        if self.leaping in open_tracks:
            return self.leaping
        fresh = [track for track in open_tracks if not track.work]
        # The linear models come first, unless they are so many and large that they take too long.
        if fresh and (self.trainer.work < self.allowance / 4 or fresh == open_tracks):
            return fresh[0]
        open_tracks = [track for track in open_tracks if track.work]
        best, best_linear = self.stages[0].score, min(track.linear_score for track in self.tracks)

        def priority(track: Track) -> float:
            # Until it has grown, only a track's linear model says how good its lags are.
            hoped = best + min(1.0, track.linear_score - best_linear) / 2 - HOPE
            score = track.score if track.families else min(track.score, hoped)
            return score + EVENNESS * math.log(track.work + track.last_work)

        return min(open_tracks, key=priority, default=None)


def _fullest_limit(run: Run) -> tuple[str, float]:
    """The limit of the user's budget that is nearest, and the share of it that is spent."""
    return max(run.meter.shares().items(), key=lambda item: item[1], default=("work", 0.0))


def _horizons(task: NetworkTask, n_rows: int) -> tuple[int, int]:
    """Of the free run that is trained on, and of the one that judges."""
    # With no input, a free run only decays or drifts out of phase.
    error = task.settings.error or ("free_run" if task.data.n_inputs else "one_step")
    if task.data.dynamics is None or error == "one_step":
        return 1, 1
    if given := task.settings.horizon:
        return given, given
    return max(SHORTEST_HORIZON, n_rows // RESTARTS), n_rows
