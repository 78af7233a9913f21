"""A study as tables of plain values, which `formats` writes out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from neuroevo.analysis.report.runs import TrackedRun
from neuroevo.analysis.report.statistics import LEVEL, Ranking, quartiles
from neuroevo.analysis.report.study import Contest, Entry, Study

Cell = str | int | float | None
Row = dict[str, Cell]
ALL_PROBLEMS = "(across problems)"


@dataclass(frozen=True)
class ReportTable:
    """Rows that share their keys, which are the column headings."""

    name: str  # of its files
    caption: str
    rows: list[Row]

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
    """Every table. Some may have no rows."""
    makers = (summary, reach, ranks, omnibus, pairwise, failures)
    return [make(study) for make in makers]


def _entries(study: Study) -> Iterator[tuple[Contest, Entry, Row]]:
    for contest in study.contests:
        for entry in contest.entries:
            yield contest, entry, {"problem": contest.problem, "algorithm": entry.algorithm}


def _rankings(study: Study) -> Iterator[tuple[str, Ranking]]:
    named = [(ALL_PROBLEMS, study.overall), *((c.problem, c.ranking) for c in study.contests)]
    return ((problem, ranking) for problem, ranking in named if ranking)


def _count(median: float | None) -> int | None:
    return None if median is None else round(median)


def summary(study: Study) -> ReportTable:
    rows = []
    for contest, entry, names in _entries(study):
        values = entry.values(contest.metric)
        low, median, high = quartiles(values).tolist() if len(values) else (None,) * 3
        ranks = contest.ranking.mean_ranks if contest.ranking else {}
        figures: Row = {
            "metric": contest.metric or None,
            "finished": len(entry.finished),
            "failed": len(entry.failed),
            "median": median,
            "q1": low,
            "q3": high,
            "best": min(values.tolist(), default=None),
            "worst": max(values.tolist(), default=None),
            "mean rank": ranks.get(entry.algorithm),
            "parameters": _count(entry.median("n_parameters")),
            "evaluations": _count(entry.median("evaluations")),
            "seconds": entry.median("seconds"),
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
            rows.append({"algorithm": name, "mean rank": rank} | tally)
    rows.sort(key=lambda row: row["mean rank"] or 0)
    caption = (
        "Mean ranks, where 1 is best. Wins and losses count the significant pairwise tests on "
        "each problem."
    )
    return ReportTable("ranks", caption, rows)


def omnibus(study: Study) -> ReportTable:
    rows: list[Row] = [
        {
            "problem": problem,
            "test": test.test,
            "statistic": float(test.statistic),
            "df": len(ranking.mean_ranks) - 1,
            "p": float(test.p),
            "effect size": float(test.effect),
        }
        for problem, ranking in _rankings(study)
        if (test := ranking.omnibus)
    ]
    caption = (
        "Whether the algorithms differ at all, by the chi-squared approximation. The effect size "
        "is Kendall's W for Friedman and epsilon squared for Kruskal-Wallis."
    )
    return ReportTable("omnibus", caption, rows)


def pairwise(study: Study) -> ReportTable:
    rows: list[Row] = [
        {
            "problem": problem,
            "ahead": pair.ahead,
            "behind": pair.behind,
            "test": ranking.pair_test,
            "p": pair.p,
            "Holm p": pair.holm_p,
            "effect size A": pair.effect,
            "significant": "yes" if pair.significant else "no",
        }
        for problem, ranking in _rankings(study)
        for pair in ranking.pairs
    ]
    caption = (
        f"Two-sided tests at {LEVEL:.0%}, with Holm's correction over the pairs of each problem. "
        "A is the chance that the algorithm ahead does better (Vargha and Delaney)."
    )
    return ReportTable("pairwise", caption, rows)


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
