"""The default strategy: lineages compete for a fixed amount of work."""

from __future__ import annotations

import contextlib
import math
import os
from dataclasses import dataclass, field, replace

import numpy as np

from neuroevo import NetworkTask, Outcome, Run, SizedModel, Strategy, register, require
from neuroevo_plugins.auto.arena import Arena, Rows
from neuroevo_plugins.auto.averaging import average
from neuroevo_plugins.auto.candidate import Candidate
from neuroevo_plugins.auto.lags import allowed_regressors, lag_sets
from neuroevo_plugins.auto.lineage import Lineage
from neuroevo_plugins.auto.pruning import on_plain_lags, prune
from neuroevo_plugins.auto.stability import stays_bounded
from neuroevo_plugins.auto.trainer import EXACT, BudgetSpentError, T, Trainer

SEARCH_ROWS = int(T("SROWS", 8000))
PATIENCE_POWER = T("KAPPA", 0.3)


@register("auto")
@dataclass
class Auto(Strategy):
    """Search lags, connections, activations and size, and choose by validation."""

    effort: float = 1.0  # multiplies the work allowed

    def __post_init__(self) -> None:
        require(0 < self.effort < math.inf, f"effort must be positive, not {self.effort}.")

    def start(self, run: Run) -> None:
        task = run.task
        require(isinstance(task, NetworkTask), "auto builds networks from data. Use algorithm=de.")
        data = task.data
        self.trainer, self.rng = Trainer(run, task), run.spawn_rng()
        allowed = allowed_regressors(data)
        self.all_rows = data.complete_rows(allowed)
        n = len(self.all_rows)
        self.allowance = self.effort * T("ALLOW", 4.0) * max(0.5, n / 1000) ** 0.58
        runs_free = data.dynamics and (task.settings.error or ("free_run" if data.n_inputs else "")) == "free_run"
        self.horizon = (task.settings.horizon or n) if runs_free else 1
        self.subset = n > 1.5 * SEARCH_ROWS
        rows = Rows.choose(data, self.all_rows, SEARCH_ROWS if self.subset else n, min(self.horizon, int(T("HOR", 1000))), self.rng)
        self.arenas = [Arena.whitened(data, each, rows) for each in lag_sets(data, allowed, rows.rows)]
        self.activations = task.network.activations
        self.lineages = [Lineage(arena, self.activations[:1], linear_first=True) for arena in self.arenas]
        if T("TYPES", 0):
            self.lineages = [Lineage(arena, self.activations, g, sh, (g, sh) == (9, 0)) for arena in self.arenas[:6] for g, sh in ((9, 0), (9, 1), (0, 0), (0, 1), (1, 2))]
        self.restarts = 0
        self.found = []
        self.phase = "search"
        self.best = None
        self.step(run)

    def note(self, candidate):
        if candidate is None or not math.isfinite(candidate.score):
            return False
        ok = stays_bounded(self.trainer, candidate)
        if hook := globals().get("HOOK"):
            hook(self, candidate, ok)
        if ok:
            self.found.append(candidate)
            if self.best is None or candidate.score < self.best.score:
                self.best = candidate
        return ok

    def step(self, run: Run) -> None:
        with contextlib.suppress(BudgetSpentError, np.linalg.LinAlgError), np.errstate(all="ignore"):
            getattr(self, "_" + self.phase)(run)

    def _advance(self, lineage):
        before = self.trainer.work
        self.cur = self.lineages.index(lineage)
        self.typ = (lineage.grow, lineage.short)
        try:
            candidate = lineage.advance(self.trainer, self.rng)
            if self.note(candidate):
                lineage.accept(candidate)
        finally:
            lineage.work += self.trainer.work - before

    def _search(self, run):
        share = self.trainer.work / self.allowance
        exact = self.best is not None and self.best.validation_mse < (10 * EXACT) ** 2
        growing = [each for each in self.lineages if not each.finished and each.steps < T("MAXSTEPS", 99)]
        if (len(growing) < 2 or self.phase == "search" and sum(e.finished for e in self.lineages) > self.restarts) and self.restarts < T("RESTARTS", 8):
            self.restarts += 1
            by_arena = {}
            for each in sorted(self.lineages, key=lambda each: each.score):
                by_arena.setdefault(each.arena, each)
            arenas = list(by_arena)
            arena = arenas[(self.restarts - 1) // 2 % min(3, len(arenas))]
            acts = self.activations if self.restarts % 3 else self.activations[:1]
            growing.append(Lineage(arena, acts))
            self.lineages.append(growing[-1])
        if exact or not growing or share > (0.55 if self.subset else 0.9):
            self.phase = "promote" if self.subset or self.horizon > self.arenas[0].rows.horizon * 1.5 else "prune"
            return
        lineage = min(growing, key=lambda each: (min(each.steps, T("MINSTEPS", 2)), each.score + PATIENCE_POWER * math.log(each.work + 1e-9)))
        self._advance(lineage)

    def _promote(self, run):
        data = self.trainer.task.data
        n = len(self.all_rows)
        rows = Rows.choose(data, self.all_rows, n, min(self.horizon, int(T("FHOR", 16000))), self.rng)
        top = sorted((e for e in self.lineages if e.best), key=lambda e: e.score)[:3]
        top = [e for e in top if e.score < top[0].score + 0.3]
        self.lineages = [Lineage(replace(e.arena, rows=rows), e.activations, latest=e.best) for e in top]
        self.searched, self.best = self.best, None
        self.phase = "finish"
        self._finish(run)

    def _finish(self, run):
        growing = [each for each in self.lineages if not each.finished and each.steps < T("MAXSTEPS", 99)]
        if not growing or (self.best and self.trainer.work / self.allowance > 0.85):
            self.phase = "prune"
            self.best = self.best or self.searched
            return
        self._advance(min(growing, key=lambda each: (min(each.steps, 1), each.score + PATIENCE_POWER * math.log(each.work + 1e-9))))

    def _prune(self, run):
        self.phase = "average"
        start = self.best
        candidate = on_plain_lags(start)
        while self.trainer.work < 1.1 * self.allowance and T("PRUNE", 1):
            smaller = prune(self.trainer, candidate, T("THRESH", 2.0))
            if smaller is None:
                break
            candidate = self.trainer.validate(self.trainer.climb(smaller, 3, smaller.rung, smaller.rung))
            if not self.note(candidate) or candidate.score > start.score + 0.01:
                break
            self.best = candidate

    def _average(self, run):
        self.phase = "done"
        if self.trainer.task.data.dynamics is None and self.best.n_nonlinear:
            ranked = sorted((e.best for e in self.lineages if e.best), key=lambda c: c.score)
            mean = average(self.trainer, ranked)
            if self.note(mean):
                self.best = mean

    def stop_reason(self):
        return "work" if self.phase == "done" else None

    def progress(self):
        return self.trainer.work / self.allowance

    def error(self) -> float:
        best = self.best or getattr(self, "searched", None)
        return self.trainer.task.data.rmse(best.validation_mse if best else 1.0)

    def outcome(self, run: Run) -> Outcome:
        best = self.best or getattr(self, "searched", None) or Candidate.linear(self.arenas[0])
        return Outcome(best.model)
