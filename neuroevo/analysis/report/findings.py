"""A study in sentences: who wins, and what a reader must know before believing it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sized

from neuroevo.analysis.report.contest import Contest
from neuroevo.analysis.report.runs import UNSET, TrackedRun
from neuroevo.analysis.report.statistics import LEVEL, Ranking, median
from neuroevo.analysis.report.study import Study

FEW_SEEDS = 10
# Budgets count as equal if the largest is at most this many times the smallest.
EQUAL_BUDGETS = 1.05


def headline(study: Study) -> str:
    """What was run."""
    runs = [run for entry in study.entries for run in entry.runs] + study.refused
    failed, finished = sum(run.failed for run in runs), sum(run.finished for run in runs)
    sweeps = (
        f"sweep {study.sweeps[0]}" if len(study.sweeps) == 1 else counted(study.sweeps, "sweep")
    )
    return (
        f"{counted(runs, 'run')} of {counted(study.algorithms, 'algorithm')} on "
        f"{counted(study.contests, 'problem')}, from {sweeps}: {finished:,} finished, "
        f"{failed:,} failed."
    )


def counted(things: Sized, noun: str) -> str:
    return f"{len(things):,} {noun}{'' if len(things) == 1 else 's'}"


def verdicts(study: Study) -> list[str]:
    """One sentence across the problems, and one for each."""
    rankings = [(f"By the medians on {len(study.ranked_problems)} problems", study.overall)]
    for contest in study.contests:
        race = "" if contest.race is None else ", by evaluations to the target"
        rankings.append((f"On {contest.problem}{race}", contest.ranking))
    return [f"{where}, {verdict(ranking)}" for where, ranking in rankings if ranking]


def verdict(ranking: Ranking) -> str:
    """Who ranks first, and whom it beats significantly."""
    best = min(ranking.mean_ranks.values())
    leader, *level = [name for name, rank in ranking.mean_ranks.items() if rank == best]
    if level:
        return f"{', '.join(level)} and {leader} share the first rank."
    beaten = ranking.beats(leader)
    rest = [name for name in ranking.mean_ranks if name != leader and name not in beaten]
    if not beaten:
        return f"{leader} ranks first, but its lead is not significant."
    if not rest:
        whom = beaten[0] if len(beaten) == 1 else "all others"
        return f"{leader} is significantly better than {whom}."
    return (
        f"{leader} ranks first. It is significantly better than {', '.join(beaten)}, "
        f"but not than {', '.join(rest)}."
    )


def caveats(study: Study) -> list[str]:
    """What was left out, and what weakens the comparison."""
    return [*_run_caveats(study), *_seed_caveats(study), *_budget_caveats(study), *_scope(study)]


def _listed(names: Iterable[str], most: int = 6) -> str:
    every = list(names)
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more


def _run_caveats(study: Study) -> Iterator[str]:
    runs = [run for entry in study.entries for run in entry.runs]
    if failed := [run for run in runs if run.failed]:
        yield (
            f"{counted(failed, 'run')} failed. A failed run ranks last and misses the target; "
            "medians and quartiles are of the finished runs."
        )
    if study.refused:
        labels = {f"{run.tag('algorithm')} on {run.tag('problem')}" for run in study.refused}
        yield (
            f"{counted(study.refused, 'run')} failed before starting, and so can have no rank: "
            f"{_listed(sorted(labels))}."
        )
    if unfinished := [run for run in runs if not run.finished and not run.failed]:
        yield (
            f"Left out as interrupted or still running: {counted(unfinished, 'run')}. "
            "Repeat the sweep with resume=true to finish it."
        )
    if study.repeated:
        yield f"A repeated seed is counted once, which sets aside {study.repeated:,} of the runs."


def _seed_caveats(study: Study) -> Iterator[str]:
    hopeless, few = [], []
    for contest in study.contests:
        if not contest.finished:
            continue
        counts = [len(trials) for trials in contest.scores.values()]
        if contest.ranking and not contest.ranking.decidable:
            hopeless.append(f"{contest.problem} ({min(counts)})")
        elif min(counts) < FEW_SEEDS:
            few.append(f"{contest.problem} ({min(counts)})")
    if hopeless:
        yield (
            f"Too few seeds on {_listed(hopeless)}: with so few, even a clean win may not be "
            f"significant at {LEVEL:.0%}. Use repeats=30."
        )
    if few:
        yield f"Too few seeds for firm medians on {_listed(few)}. Use repeats={FEW_SEEDS} or more."


def _budgets(contest: Contest) -> dict[str, float]:
    """Median evaluations of the runs that a limit on work stopped, not the clock or success."""

    def allowed(run: TrackedRun) -> float:
        limit = run.params.get("budget.evaluations", UNSET)
        # The last generation may not fit, which leaves a few evaluations of an equal budget.
        met = run.tag("stop_reason") == "evaluations" and limit != UNSET
        return float(limit) if met else run.metrics["evaluations"]

    limits, budgets = ("evaluations", "generations"), {}
    for entry in contest.entries:
        if cut_short := [run for run in entry.finished if run.tag("stop_reason") in limits]:
            budgets[entry.algorithm] = median(map(allowed, cut_short))
    return budgets


def _budget_caveats(study: Study) -> Iterator[str]:
    unequal = {}
    for contest in study.contests:
        spent = _budgets(contest)
        if spent and max(spent.values()) > EQUAL_BUDGETS * min(spent.values()):
            unequal[contest.problem] = spent
    if unequal:
        problem, spent = next(iter(unequal.items()))
        least, most = min(spent, key=spent.__getitem__), max(spent, key=spent.__getitem__)
        where = f"on {problem}, " if len(unequal) > 1 else ""
        yield (
            f"Unequal budgets on {_listed(unequal)}: {where}{most} spent {spent[most]:,.0f} "
            f"evaluations and {least} {spent[least]:,.0f}. Set budget.evaluations to level them."
        )


def _scope(study: Study) -> Iterator[str]:
    compared = [contest.problem for contest in study.contests if contest.ranking]
    if study.overall is None and len(study.contests) > 1 and len(study.algorithms) > 1:
        yield "There are no ranks across problems: they need two that every algorithm ran on."
    if study.overall and (rest := [name for name in compared if name not in study.ranked_problems]):
        yield f"Ranks across problems leave out {_listed(rest)}, where not every algorithm ran."
    if study.overall and not study.overall.decidable:
        yield (
            f"Too few problems ({len(study.ranked_problems)}) for a difference across problems "
            "to be significant. Go by the tests on each problem."
        )
    if trained := [each.problem for each in study.contests if each.metric.startswith("train_")]:
        yield f"Training errors are compared on {_listed(trained)}, which favours large models."
    if study.problem_settings:
        yield f"These settings change with the problem: {', '.join(study.problem_settings)}."
    if study.without_metric:
        yield f"Left out for lack of the chosen metric: {_listed(study.without_metric)}."
