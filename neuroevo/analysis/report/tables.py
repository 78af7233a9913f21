"""A study as tables of plain values, which `formats` writes out."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from neuroevo.analysis.report.contest import Contest, Entry
from neuroevo.analysis.report.runs import TrackedRun
from neuroevo.analysis.report.statistics import LEVEL, Ranking, median, quartiles
from neuroevo.analysis.report.study import Study

ALL_PROBLEMS = "(across problems)"
BETTER, WORSE = "*", "†"


class Marked(NamedTuple):
    """A figure to take in at a glance, and so with fewer digits."""

    value: float
    mark: str = ""
    bold: bool = False


Cell = str | int | float | Marked | None
Row = dict[str, Cell]


@dataclass(frozen=True)
class ReportTable:
    """Rows that share their keys, which are the column headings."""

    name: str  # of its files
    caption: str
    rows: list[Row]
    keys: tuple[str, ...] = ("problem", "algorithm")  # the columns that name a row
    legend: str = ""  # what its marks mean
    records: list[Row] | None = None  # what the CSV file holds, if not the rows

    @property
    def columns(self) -> list[str]:
        """Those that hold anything."""
        return [key for key in self.rows[0] if any(row[key] is not None for row in self.rows)]

    @property
    def text_columns(self) -> set[str]:
        """Those that hold names, not numbers."""
        return {key for row in self.rows for key, cell in row.items() if isinstance(cell, str)}

    def only(self, columns: Sequence[str]) -> ReportTable:
        return replace(self, rows=[{key: row[key] for key in columns} for row in self.rows])

    def about(self, problem: str) -> ReportTable:
        """The rows of one problem, without the column that names it."""
        rows = [row | {"problem": None} for row in self.rows if row["problem"] == problem]
        return replace(self, rows=rows)


def all_tables(study: Study) -> list[ReportTable]:
    """The tables that need no curves. Some may have no rows."""
    makers = (results, summary, reach, ranks, omnibus, pairwise, failures)
    return [make(study) for make in makers]


def _entries(study: Study) -> Iterator[tuple[Contest, Entry, Row]]:
    for contest in study.contests:
        for entry in contest.entries:
            yield contest, entry, {"problem": contest.problem, "algorithm": entry.algorithm}


def _rankings(study: Study) -> Iterator[tuple[Row, Ranking]]:
    if study.overall:
        yield {"problem": ALL_PROBLEMS, "metric": _across(study)}, study.overall
    for contest in study.contests:
        if contest.ranking:
            yield {"problem": contest.problem, "metric": contest.ranked_by}, contest.ranking


def _across(study: Study) -> str:
    """What ranks the algorithms on all problems."""
    metrics = {contest.ranked_by for contest in study.contests if contest.ranking}
    return metrics.pop() if len(metrics) == 1 else "each problem's own"


def _count(value: float | None) -> int | None:
    return None if value is None else round(value)


def results(study: Study) -> ReportTable:
    """The main table: problems by algorithms."""
    rows: list[Row] = []
    blank: Row = dict.fromkeys(study.algorithms)
    for contest in study.contests:
        if contest.finished:
            metric, cells = _results_on(contest)
            rows.append({"problem": contest.problem, "metric": metric, **blank, **cells})
    if study.overall:
        mean_ranks = study.overall.mean_ranks
        cells = _marked(mean_ranks, mean_ranks, study.overall)
        rows.append({"problem": "all", "metric": "mean rank", **blank, **cells})
    records: list[Row] = [
        {key: cell.value if isinstance(cell, Marked) else cell for key, cell in row.items()}
        for row in rows
    ]
    caption = "Medians, in which a failed run counts as infinite; lower is better."
    legend = (
        f"Bold: the best, or tied with it. {BETTER}: significantly better than all others. "
        f"{WORSE}: significantly worse than the best (at {LEVEL:.0%}, with Holm's correction)."
    )
    return ReportTable("results", caption, rows, ("problem",), legend, records)


def _results_on(contest: Contest) -> tuple[str, dict[str, Marked]]:
    metric, costs, errors = contest.described, {}, {}
    for entry in contest.entries:
        if own := entry.results(contest.metric):
            cost = median(entry.evaluations_to_target.get(trial, math.inf) for trial in own)
            costs[entry.algorithm] = round(cost) if math.isfinite(cost) else cost
            errors[entry.algorithm] = median(own.values())
    figures = errors
    # In a race where most runs of every algorithm missed the target, their errors decide.
    if contest.race is not None and math.isfinite(min(costs.values())):
        metric, figures = contest.ranked_by, costs
    order = costs if figures is costs else contest.medians()
    return metric, _marked(figures, order, contest.ranking)


def _marked(
    figures: Mapping[str, float], order: Mapping[str, float], ranking: Ranking | None
) -> dict[str, Marked]:
    if ranking is None:
        return {name: Marked(value) for name, value in figures.items()}
    best = {name for name, value in order.items() if value == min(order.values())}
    marks = {name: WORSE for name in figures if best & set(ranking.beaten_by(name))}
    marks |= {name: BETTER for name in figures if len(ranking.beats(name)) == len(figures) - 1}
    return {name: Marked(each, marks.get(name, ""), name in best) for name, each in figures.items()}


def summary(study: Study) -> ReportTable:
    rows = []
    for contest, entry, names in _entries(study):
        values = entry.values(contest.metric)
        low, middle, high = quartiles(values).tolist() if len(values) else (None,) * 3
        ranks = contest.ranking.mean_ranks if contest.ranking else {}
        figures: Row = {
            "metric": contest.metric or None,
            "finished": len(entry.finished),
            "failed": len(entry.failed),
            "median": middle,
            "q1": low,
            "q3": high,
            "best": min(values.tolist(), default=None),
            "worst": max(values.tolist(), default=None),
            "mean rank": ranks.get(entry.algorithm),
            "parameters": _count(entry.median("n_parameters")),
            "evaluations": _count(entry.median("evaluations")),
            "seconds": entry.median("seconds"),
            "at target": None if contest.race is None else len(entry.evaluations_to_target),
        }
        rows.append(names | figures)
    caption = (
        "Results over the finished runs; lower is better. q1 and q3 are the quartiles. "
        "Parameters, evaluations and seconds are medians."
    )
    return ReportTable("summary", caption, rows)


def reach(study: Study) -> ReportTable:
    rows = []
    for contest, entry, names in _entries(study):
        if (target := contest.target) and (runs := len(entry.finished) + len(entry.failed)):
            reached = target.reached(entry)
            goal: Row = {"metric": target.metric, "target": target.value, "set by": target.origin}
            rows.append(names | goal | {"reached": reached, "runs": runs, "share": reached / runs})
    return ReportTable("targets", "The share of runs that reach the target.", rows)


def ranks(study: Study) -> ReportTable:
    rows: list[Row] = []
    on_each = [contest.ranking for contest in study.contests if contest.ranking]
    overall = study.overall.mean_ranks if study.overall else {}
    for name in overall or study.algorithms:
        if met := [ranking for ranking in on_each if name in ranking.mean_ranks]:
            wins = sum(len(ranking.beats(name)) for ranking in met)
            losses = sum(len(ranking.beaten_by(name)) for ranking in met)
            undecided = sum(len(ranking.mean_ranks) - 1 for ranking in met) - wins - losses
            rank = met[0].mean_ranks[name] if len(study.contests) == 1 else overall.get(name)
            tally: Row = {"wins": wins, "undecided": undecided, "losses": losses}
            rows.append({"algorithm": name, "metric": _across(study), "mean rank": rank} | tally)
    rows.sort(key=lambda row: row["mean rank"] or 0)
    caption = (
        "Mean ranks, where 1 is best. Wins and losses count the significant pairwise tests on "
        "each problem."
    )
    return ReportTable("ranks", caption, rows)


def omnibus(study: Study) -> ReportTable:
    rows: list[Row] = [
        names
        | {
            "test": test.test,
            "statistic": float(test.statistic),
            "df": len(ranking.mean_ranks) - 1,
            "p": float(test.p),
            "effect size": float(test.effect),
        }
        for names, ranking in _rankings(study)
        if (test := ranking.omnibus)
    ]
    caption = (
        "Whether the algorithms differ at all, by the chi-squared approximation. The effect size "
        "is Kendall's W for Friedman and epsilon squared for Kruskal-Wallis."
    )
    return ReportTable("omnibus", caption, rows)


def pairwise(study: Study) -> ReportTable:
    rows: list[Row] = [
        names
        | {
            "ahead": pair.ahead,
            "behind": pair.behind,
            "test": ranking.pair_test,
            "p": pair.p,
            "Holm p": pair.holm_p,
            "effect size A": pair.effect,
            "significant": "yes" if pair.significant else "no",
        }
        for names, ranking in _rankings(study)
        for pair in ranking.pairs
    ]
    caption = (
        f"Two-sided tests at {LEVEL:.0%}, with Holm's correction over the pairs of each problem. "
        "A is the chance that the algorithm ahead does better (Vargha and Delaney)."
    )
    return ReportTable("pairwise", caption, rows, ("problem", "ahead", "behind"))


def failures(study: Study) -> ReportTable:
    counts = Counter(
        (contest.problem, entry.algorithm, run.tag("failure"))
        for contest, entry, _ in _entries(study)
        for run in entry.failed
    )
    counts.update((r.tag("problem"), r.tag("algorithm"), r.tag("failure")) for r in study.refused)
    rows: list[Row] = [
        {"problem": problem, "algorithm": algorithm, "runs": count, "reason": reason}
        for (problem, algorithm, reason), count in counts.items()
    ]
    return ReportTable("failures", "The runs that failed, and why.", rows)


def sweeps(runs: Sequence[TrackedRun]) -> ReportTable:
    by_sweep = defaultdict(list)
    for run in runs:
        for sweep in run.sweeps:
            by_sweep[sweep].append(run)
    rows: list[Row] = [
        {
            "sweep": sweep,
            "runs": len(own),
            "algorithms": ", ".join(sorted({run.tag("algorithm") for run in own})),
            "problems": ", ".join(sorted({run.tag("problem") for run in own})),
        }
        for sweep, own in sorted(by_sweep.items())
    ]
    return ReportTable("sweeps", "The sweeps, oldest first.", rows)
