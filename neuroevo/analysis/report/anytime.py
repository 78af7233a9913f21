"""How soon targets are reached: the expected running time, and the ECDF of running times.

Both are as the COCO platform defines them, and count evaluations.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from neuroevo.analysis.curve import Curve
from neuroevo.analysis.report.contest import Contest
from neuroevo.analysis.report.study import Study
from neuroevo.common.arrays import Floats

# COCO's targets: five a decade for the ECDF, and some of them for tables.
_N_TARGETS = 51
_BBOB_TARGETS = 10.0 ** (np.arange(10, -41, -1) / 5)
_BBOB_TABLE_TARGETS = (1e1, 1e0, 1e-1, 1e-2, 1e-3, 1e-5, 1e-7, 1e-8)

Curves = Mapping[str, Curve]


class Attempts(NamedTuple):
    """The runs of one algorithm on one problem."""

    hits: Floats  # runs x targets: the evaluations until each was reached, or infinity
    spent: Floats  # the evaluations of each whole run

    def expected_running_times(self) -> Floats:
        """For each target, all evaluations made before reaching it, over the runs that did."""
        successes = np.isfinite(self.hits).sum(axis=0)
        total = np.minimum(self.hits, self.spent[:, None]).sum(axis=0)
        return np.where(successes > 0, total / np.maximum(successes, 1), np.inf)

    def ecdf(self, budgets: Floats) -> Floats:
        """For each budget, the share of all pairs of a run and a target that are done by then."""
        return np.searchsorted(np.sort(self.hits, axis=None), budgets, "right") / self.hits.size


class Profile(NamedTuple):
    """The ECDFs of all algorithms on one problem, or on several that weigh the same."""

    name: str
    metric: str
    targets: Floats  # the easiest first
    problems: list[dict[str, Attempts]]

    @property
    def algorithms(self) -> list[str]:
        return list(self.problems[0])

    @property
    def longest(self) -> float:
        """The evaluations of the longest run."""
        return max(float(own.spent.max()) for each in self.problems for own in each.values())

    def ecdf(self, algorithm: str, budgets: Floats) -> Floats:
        shares: Floats = np.mean([each[algorithm].ecdf(budgets) for each in self.problems], axis=0)
        return shares


def trials(contest: Contest, curves: Curves, targets: Floats) -> dict[str, Attempts]:
    """By algorithm. A failed run reaches nothing, at the cost of the problem's longest run."""
    known = _curves(contest, curves)
    longest = max((curve.evaluations[-1] for own in known.values() for curve in own), default=0.0)
    found = {}
    for entry in contest.entries:
        own, failed = known[entry.algorithm], len(entry.failed)
        if own or (failed and longest and not entry.finished):
            hits = [_hits(curve, targets) for curve in own]
            hits += [np.full(len(targets), np.inf)] * failed
            spent = [curve.evaluations[-1] for curve in own] + [longest] * failed
            found[entry.algorithm] = Attempts(np.array(hits), np.array(spent))
    return found


def table_targets(contest: Contest, curves: Curves) -> Floats:
    """The targets whose expected running time is given, the easiest first."""
    chosen = list(_BBOB_TABLE_TARGETS) if contest.bbob_dimensions else []
    if (target := contest.target) and target.chosen and target.metric == contest.searched:
        chosen.append(target.value)
    if contest.race is not None:
        chosen.append(contest.race)
    if not chosen:
        ends = [[curve.error.min() for curve in own] for own in _curves(contest, curves).values()]
        best = min((float(np.median(each)) for each in ends if each), default=math.inf)
        chosen.append(best + contest.searched_precision)
    return np.unique([each for each in chosen if math.isfinite(each)])[::-1]


def profile(contest: Contest, curves: Curves) -> Profile | None:
    """Of one problem, if any of its runs has a curve."""
    every = [curve for own in _curves(contest, curves).values() for curve in own]
    errors = [finite for curve in every if len(finite := curve.error[np.isfinite(curve.error)])]
    if not errors:
        return None
    targets = _BBOB_TARGETS if contest.bbob_dimensions else _targets_between(contest, errors)
    return Profile(contest.problem, contest.searched, targets, [trials(contest, curves, targets)])


def suite_profiles(study: Study, curves: Curves) -> Iterator[Profile]:
    """For each dimension, over the BBOB functions that every algorithm ran on."""
    by_dimensions = defaultdict(list)
    for contest in study.contests:
        if contest.bbob_dimensions:
            by_dimensions[contest.bbob_dimensions].append(trials(contest, curves, _BBOB_TARGETS))
    for dimensions, functions in sorted(by_dimensions.items()):
        algorithms = {name for each in functions for name in each}
        complete = [each for each in functions if each and each.keys() == algorithms]
        if len(complete) > 1:
            name = f"bbob:{len(complete)} functions, d{dimensions}"
            yield Profile(name, "best_value", _BBOB_TARGETS, complete)


def _curves(contest: Contest, curves: Curves) -> dict[str, list[Curve]]:
    return {
        entry.algorithm: [curves[run.run_id] for run in entry.finished if run.run_id in curves]
        for entry in contest.entries
    }


def _hits(curve: Curve, targets: Floats) -> Floats:
    first = np.searchsorted(-np.minimum.accumulate(curve.error), -targets)
    hits: Floats = np.append(curve.evaluations, np.inf)[first]
    return hits


def _targets_between(contest: Contest, errors: list[Floats]) -> Floats:
    """Where the optimum is unknown: from the median start down to the best that any run found."""
    start = float(np.median([each[0] for each in errors]))
    best = min(float(each.min()) for each in errors) + contest.searched_precision
    if best > 0:
        return np.geomspace(max(start, best), best, _N_TARGETS)
    return best + max(start - best, 0) * np.geomspace(1, 1e-10, _N_TARGETS)
