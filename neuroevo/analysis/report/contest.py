"""The algorithms on one problem, and what ranks them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neuroevo.analysis.report import statistics
from neuroevo.analysis.report.runs import UNSET, TrackedRun
from neuroevo.analysis.report.statistics import Ranking
from neuroevo.common.arrays import Floats

_OWN_TARGET, _BEST_MEDIAN = "budget.target", "the best median"


@dataclass(frozen=True)
class Entry:
    """One algorithm on one problem, with one run a trial: a seed, on one instance."""

    algorithm: str
    runs: list[TrackedRun]

    @cached_property
    def finished(self) -> list[TrackedRun]:
        return [run for run in self.runs if run.finished]

    @cached_property
    def failed(self) -> list[TrackedRun]:
        return [run for run in self.runs if run.failed]

    @cached_property
    def evaluations_to_target(self) -> dict[str, float]:
        """By trial, of the runs that stopped at their target."""
        stopped = [run for run in self.finished if run.tag("stop_reason") == "target"]
        return {run.trial: run.metrics["evaluations"] for run in stopped}

    def values(self, metric: str) -> Floats:
        """Of the finished runs. One that lacks the metric had no finite value of it."""
        return np.array([run.metrics.get(metric, math.inf) for run in self.finished])

    def median(self, metric: str) -> float | None:
        """Over the finished runs, if any of them has the metric."""
        if not any(metric in run.metrics for run in self.finished):
            return None
        return statistics.median(self.values(metric))

    def results(self, metric: str) -> dict[str, float]:
        """By trial. A failed run comes last, or an algorithm could win by crashing."""
        found = zip((run.trial for run in self.finished), self.values(metric).tolist(), strict=True)
        return dict(found) | {run.trial: math.inf for run in self.failed}


@dataclass(frozen=True)
class Target:
    """A value to reach or go below."""

    metric: str
    value: float
    origin: str

    @property
    def chosen(self) -> bool:
        """Whether the user set it."""
        return self.origin != _BEST_MEDIAN

    def reached(self, entry: Entry) -> int:
        """How many of the entry's runs got there."""
        if self.origin == _OWN_TARGET:
            return len(entry.evaluations_to_target)
        return int((entry.values(self.metric) <= self.value).sum())


@dataclass(frozen=True)
class Contest:
    """All algorithms on one problem."""

    problem: str
    metric: str
    entries: list[Entry]  # best first
    judged_by: str = ""  # the problem's own metric, which `metric` is unless the user chose one
    own_precision: float = 0.0  # of that metric
    race: float | None = None  # the target that runs stopped at, if they rank by how soon
    ranking: Ranking | None = None  # needs two algorithms and a finished run
    target: Target | None = None

    @cached_property
    def finished(self) -> list[TrackedRun]:
        return [run for entry in self.entries for run in entry.finished]

    @property
    def searched(self) -> str:
        """The metric that the search saw, and its curves hold."""
        return "best_value" if self.judged_by == "best_value" else "best_error"

    @property
    def precision(self) -> float:
        """The gap in `metric` up to which two runs tie."""
        return self._precision_of(self.metric)

    @property
    def searched_precision(self) -> float:
        return self._precision_of(self.searched)

    @property
    def bbob_dimensions(self) -> int | None:
        found = self.entries[0].runs[0].bbob
        return int(found["dimensions"]) if found else None

    @property
    def described(self) -> str:
        """The metric, and for a dynamic model which prediction it scores if its name does not."""
        role, _, error = self.metric.partition("_")
        dynamic = any(f"{role}_free_run_rmse" in run.metrics for run in self.finished)
        one_step = dynamic and error in ("rmse", "mse", "nrmse")
        return f"{self.metric}, one step ahead" if one_step else self.metric

    @property
    def ranked_by(self) -> str:
        if self.race is None:
            return self.described
        return f"evaluations to {self.searched} {self.race:g}"

    @cached_property
    def scores(self) -> dict[str, dict[str, float]]:
        """What ranks each algorithm's trials: the metric, or in a race the place."""
        results = {e.algorithm: own for e in self.entries if (own := e.results(self.metric))}
        if self.race is None:
            return results
        # Those that reached the target come first, and how far they overshot it means nothing.
        costs = {entry.algorithm: entry.evaluations_to_target for entry in self.entries}
        trials = [(name, trial) for name, own in results.items() for trial in own]
        cost = np.array([costs[name].get(trial, math.inf) for name, trial in trials])
        errors = np.array([results[name][trial] for name, trial in trials])
        missed = np.where(np.isinf(cost), statistics.with_ties(errors, self.precision), 0.0)
        order = list(zip(cost.tolist(), missed.tolist(), strict=True))
        places = {each: float(place) for place, each in enumerate(sorted(order))}
        scores: dict[str, dict[str, float]] = {name: {} for name in results}
        for (name, trial), each in zip(trials, order, strict=True):
            scores[name][trial] = places[each]
        return scores

    @property
    def score_precision(self) -> float:
        return self.precision if self.race is None else 0.0

    def medians(self) -> dict[str, float]:
        """Of the scores, equal where they tie. Failed runs count."""
        found = np.array([statistics.median(own.values()) for own in self.scores.values()])
        tied = statistics.with_ties(found, self.score_precision)
        return dict(zip(self.scores, tied.tolist(), strict=True))

    def _precision_of(self, metric: str) -> float:
        return self.own_precision if metric == self.judged_by else 0.0


def build_contest(
    problem: str, entries: list[Entry], metric: str | None, asked: float | None
) -> Contest:
    """Rank the entries. `metric` and the target `asked` are the user's choices, if any."""
    finished = [run for entry in entries for run in entry.finished]
    if not finished:
        return Contest(problem, metric or "", entries)
    latest = max(finished, key=lambda run: run.started)
    judged_by, precision = latest.tag("judged_by"), float(latest.tag("precision"))
    contest = Contest(problem, metric or judged_by, entries, judged_by, precision)
    targets = {run.params.get(_OWN_TARGET, UNSET) for run in finished}
    shared = float(targets.pop()) if len(targets) == 1 and targets != {UNSET} else None
    if metric in (None, contest.searched) and any(e.evaluations_to_target for e in entries):
        contest = replace(contest, race=shared)
    ranking = None
    if len(contest.scores) > 1:
        ranking = statistics.compare_on_problem(contest.scores, contest.score_precision)
    ranks = ranking.mean_ranks if ranking else dict.fromkeys(contest.scores, 1.0)
    entries = sorted(entries, key=lambda entry: ranks.get(entry.algorithm, math.inf))
    target = _target(contest, asked, shared)
    return replace(contest, entries=entries, ranking=ranking, target=target)


def _target(contest: Contest, asked: float | None, shared: float | None) -> Target | None:
    if asked is not None:
        return Target(contest.metric, asked, "--target")
    if shared is not None:
        return Target(contest.searched, shared, _OWN_TARGET)
    medians = [entry.median(contest.metric) for entry in contest.entries]
    best = min((each for each in medians if each is not None), default=math.inf) + contest.precision
    return Target(contest.metric, best, _BEST_MEDIAN) if math.isfinite(best) else None
