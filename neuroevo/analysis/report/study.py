"""Runs sorted by problem and algorithm, and compared."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from natsort import natsorted

from neuroevo.analysis.report import statistics, variants
from neuroevo.analysis.report.contest import Contest, Entry, build_contest
from neuroevo.analysis.report.runs import TrackedRun
from neuroevo.analysis.report.statistics import Ranking
from neuroevo.common.errors import require, unknown_name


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
        return natsorted({entry.algorithm for entry in self.entries})


def build_study(
    runs: Sequence[TrackedRun],
    metric: str | None = None,
    targets: Mapping[str | None, float] | None = None,
) -> Study:
    """`runs` come oldest first. `targets` are by problem, and under None for all the others."""
    targets = targets or {}
    sweeps = sorted({run.tag("sweep") for run in runs})
    refused, runs = [run for run in runs if run.refused], [run for run in runs if not run.refused]
    runs = variants.pool_instances(runs)
    problem_names = variants.problem_names(runs)
    algorithm_names, problem_settings = variants.algorithm_names(runs)
    _check_choices(runs, metric, targets, problem_names)
    grouped: dict[variants.Variant, dict[str, dict[str, TrackedRun]]] = defaultdict(dict)
    # Of the runs of one seed, the last that got furthest stands.
    for run in sorted(runs, key=lambda run: (run.finished, run.failed)):
        algorithm = algorithm_names[variants.algorithm_variant(run)]
        grouped[variants.problem_variant(run)].setdefault(algorithm, {})[run.trial] = run
    kept = sum(len(seeds) for problem in grouped.values() for seeds in problem.values())
    contests, without_metric = [], []
    for variant in natsorted(grouped, key=problem_names.__getitem__):
        name = problem_names[variant]
        entries = [
            Entry(a, list(seeds.values())) for a, seeds in natsorted(grouped[variant].items())
        ]
        known = {key for entry in entries for run in entry.finished for key in run.metrics}
        if metric and known and metric not in known:
            without_metric.append(name)
            continue
        asked = targets.get(name, targets.get(variant.label, targets.get(None)))
        contests.append(build_contest(name, entries, metric, asked))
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


def _overall(contests: Sequence[Contest]) -> tuple[Ranking | None, list[str]]:
    """Rank by medians, on the problems that every algorithm ran on."""
    medians = {contest.problem: contest.medians() for contest in contests if contest.finished}
    algorithms = natsorted({name for row in medians.values() for name in row})
    complete = [problem for problem, row in medians.items() if len(row) == len(algorithms)]
    if len(algorithms) < 2 or len(complete) < 2:
        return None, []
    columns = {name: [medians[problem][name] for problem in complete] for name in algorithms}
    return statistics.compare_across_problems(columns), complete
