"""The tables that come from the runs' curves. Their CSV files have a row for each figure."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from neuroevo.analysis.report import anytime
from neuroevo.analysis.report.study import Study
from neuroevo.analysis.report.tables import Marked, ReportTable, Row


def expected_running_times(study: Study, curves: anytime.Curves) -> ReportTable:
    rows: list[Row] = []
    records: list[Row] = []
    for contest in study.contests:
        targets = anytime.table_targets(contest, curves)
        trials = anytime.trials(contest, curves, targets)
        times = {name: own.expected_running_times().tolist() for name, own in trials.items()}
        for at, target in enumerate(targets.tolist() if trials else []):
            names: Row = {"problem": contest.problem, "metric": contest.searched, "target": target}
            row = names | dict.fromkeys(study.algorithms)
            least = min(each[at] for each in times.values())
            for name, own in trials.items():
                time, reached = times[name][at], int(np.isfinite(own.hits[:, at]).sum())
                runs = len(own.spent)
                share = f" ({reached}/{runs})" if 0 < reached < runs else ""
                row[name] = Marked(round(time), share, time == least) if reached else math.inf
                counts: Row = {"algorithm": name, "ert": time, "reached": reached, "runs": runs}
                records.append(names | counts)
            rows.append(row)
    caption = "The expected running time (ERT) in evaluations, until the search reaches a target."
    legend = (
        "Bold: the shortest. In brackets: the runs that reach the target, unless all or none do."
    )
    return ReportTable("ert", caption, rows, ("problem", "target"), legend, records)


def ecdfs(study: Study, profiles: Iterable[anytime.Profile]) -> ReportTable:
    rows: list[Row] = []
    records: list[Row] = []
    for profile in profiles:
        steps = np.outer(10.0 ** np.arange(1, 16), (1, 2, 5)).ravel()
        budgets = np.append(steps[steps < profile.longest], profile.longest)
        shares = {name: profile.ecdf(name, budgets).tolist() for name in profile.algorithms}
        for at, budget in enumerate(budgets.astype(int).tolist()):
            names: Row = {"problem": profile.name, "metric": profile.metric, "evaluations": budget}
            found = {name: own[at] for name, own in shares.items()}
            rows.append(names | {name: found.get(name) for name in study.algorithms})
            records += [names | {"algorithm": name, "share": found[name]} for name in found]
    caption = "The anytime ECDF: the share of all pairs of a run and a target that are reached."
    return ReportTable("ecdf", caption, rows, ("problem", "evaluations"), records=records)
