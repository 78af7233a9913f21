"""Runs sorted by problem and algorithm, and compared."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuroevo.analysis.report import statistics, variants
from neuroevo.analysis.report.runs import UNSET, TrackedRun
from neuroevo.analysis.report.statistics import Ranking
from neuroevo.common.arrays import Floats
from neuroevo.common.errors import require, unknown_name

# A problem is judged by the first of these that its runs have.
DEFAULT_METRICS = ("best_value", "test_rmse", "cv_rmse", "train_rmse")


@dataclass(frozen=True)
class Entry:
    """One algorithm on one problem, with one run a seed."""

    algorithm: str
    runs: list[TrackedRun]

    @cached_property
    def finished(self) -> list[TrackedRun]:
        return [run for run in self.runs if run.finished]

    @cached_property
    def failed(self) -> list[TrackedRun]:
        return [run for run in self.runs if run.failed]

    def values(self, metric: str) -> Floats:
        """Of the finished runs. One that lacks the metric had no finite value of it."""
        return np.array([run.metrics.get(metric, math.inf) for run in self.finished])

    def median(self, metric: str) -> float | None:
        """Over the finished runs, if any of them has the metric."""
        if not any(metric in run.metrics for run in self.finished):
            return None
        return float(statistics.quartiles(self.values(metric))[1])

    def results(self, metric: str) -> dict[str, float]:
        """By seed. A failed run comes last, or an algorithm could win by crashing on hard seeds."""
        found = zip((run.seed for run in self.finished), self.values(metric).tolist(), strict=True)
        return dict(found) | {run.seed: math.inf for run in self.failed}


@dataclass(frozen=True)
class Target:
    """A value to reach or go below."""

    metric: str
    value: float
    origin: str

    def reached(self, entry: Entry) -> int:
        """How many of the entry's runs got there."""
        if self.origin == "budget.target":
            return sum(run.tag("stop_reason") == "target" for run in entry.finished)
        return int((entry.values(self.metric) <= self.value).sum())


@dataclass(frozen=True)
class Contest:
    """All algorithms on one problem."""

    problem: str
    metric: str
    entries: list[Entry]  # best first
    ranking: Ranking | None  # needs two algorithms and a finished run
    target: Target | None


@dataclass(frozen=True)
class Study:
    """Everything that a report shows."""

    sweeps: list[str]
    contests: list[Contest]
    overall: Ranking | None  # needs two problems that all algorithms ran on
    ranked_problems: list[str]  # the problems behind `overall`
    refused: list[TrackedRun]  # they belong to no entry, as their settings are unknown
    repeated: int  # runs set aside since their seed ran again
    problem_settings: list[str]  # settings that change with the problem
    without_metric: list[str]  # problems left out since they lack the chosen metric

    @property
    def entries(self) -> list[Entry]:
        return [entry for contest in self.contests for entry in contest.entries]

    @cached_property
    def algorithms(self) -> list[str]:
        return sorted({entry.algorithm for entry in self.entries})


def build_study(
    runs: Sequence[TrackedRun],
    metric: str | None = None,
    targets: Mapping[str | None, float] | None = None,
) -> Study:
    """`runs` come oldest first. `targets` are by problem, and under None for all the others."""
    targets = targets or {}
    sweeps = sorted({run.tag("sweep") for run in runs})
    refused, runs = [run for run in runs if run.refused], [run for run in runs if not run.refused]
    problem_names = variants.problem_names(runs)
    algorithm_names, problem_settings = variants.algorithm_names(runs)
    _check_choices(runs, metric, targets, problem_names)
    grouped: dict[variants.Variant, dict[str, dict[str, TrackedRun]]] = defaultdict(dict)
    # Of the runs of one seed, the last that got furthest stands.
    for run in sorted(runs, key=lambda run: (run.finished, run.failed)):
        algorithm = algorithm_names[variants.algorithm_variant(run)]
        grouped[variants.problem_variant(run)].setdefault(algorithm, {})[run.seed] = run
    kept = sum(len(seeds) for problem in grouped.values() for seeds in problem.values())
    contests, without_metric = [], []
    for variant in sorted(grouped, key=problem_names.__getitem__):
        name = problem_names[variant]
        entries = [Entry(a, list(seeds.values())) for a, seeds in sorted(grouped[variant].items())]
        known = {key for entry in entries for run in entry.finished for key in run.metrics}
        if metric and known and metric not in known:
            without_metric.append(name)
            continue
        judged_by = metric or next((key for key in DEFAULT_METRICS if key in known), "")
        asked = targets.get(name, targets.get(variant.label, targets.get(None)))
        contests.append(_contest(name, judged_by, entries, asked))
    return Study(
        sweeps,
        contests,
        *_overall(contests),
        refused,
        len(runs) - kept,
        problem_settings,
        without_metric,
    )


def _check_choices(
    runs: Sequence[TrackedRun],
    metric: str | None,
    targets: Mapping[str | None, float],
    problem_names: Mapping[variants.Variant, str],
) -> None:
    require(
        not (metric or "").endswith((".r2", ".fit_percent")),
        f"Lower must be better, and for {metric} it is not. Use the rmse beside it, which ranks "
        "the runs alike.",
    )
    metrics = {key for run in runs for key in run.metrics}
    if metric is not None and metric not in metrics:
        raise unknown_name("metric", metric, sorted(metrics))
    problems = {name for variant, own in problem_names.items() for name in (variant.label, own)}
    for name in targets.keys() - {None, *problems}:
        raise unknown_name("problem", name, sorted(problems))


def _contest(problem: str, metric: str, entries: list[Entry], asked: float | None) -> Contest:
    if not any(entry.finished for entry in entries):
        return Contest(problem, metric, entries, None, None)
    samples = {entry.algorithm: found for entry in entries if (found := entry.results(metric))}
    ranking = statistics.compare_on_problem(samples) if len(samples) > 1 else None
    ranks = ranking.mean_ranks if ranking else dict.fromkeys(samples, 1.0)
    entries = sorted(entries, key=lambda entry: ranks.get(entry.algorithm, math.inf))
    return Contest(problem, metric, entries, ranking, _target(metric, entries, asked))


def _target(metric: str, entries: list[Entry], asked: float | None) -> Target | None:
    if asked is not None:
        return Target(metric, asked, "--target")
    own = {run.params.get("budget.target", UNSET) for entry in entries for run in entry.finished}
    if len(own) == 1 and own != {UNSET}:
        return Target("best_error", float(own.pop()), "budget.target")
    medians = [median for entry in entries if (median := entry.median(metric)) is not None]
    best = min(medians, default=math.inf)
    return Target(metric, best, "the best median") if math.isfinite(best) else None


def _overall(contests: Sequence[Contest]) -> tuple[Ranking | None, list[str]]:
    """Rank by medians, on the problems that every algorithm ran on."""
    medians = {
        contest.problem: {
            entry.algorithm: float(statistics.quartiles(np.array(list(found.values())))[1])
            for entry in contest.entries
            if (found := entry.results(contest.metric))
        }
        for contest in contests
        if any(entry.finished for entry in contest.entries)
    }
    algorithms = sorted({name for row in medians.values() for name in row})
    complete = [problem for problem, row in medians.items() if len(row) == len(algorithms)]
    if len(algorithms) < 2 or len(complete) < 2:
        return None, []
    columns = {name: [medians[problem][name] for problem in complete] for name in algorithms}
    return statistics.compare_across_problems(columns), complete
