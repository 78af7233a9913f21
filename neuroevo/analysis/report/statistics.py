"""Quantiles, ranks and tests. Lower values are better, and infinity is the worst of all."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neuroevo.common.arrays import Floats

LEVEL = 0.05


class Omnibus(NamedTuple):
    """Whether three or more algorithms differ at all."""

    test: str
    statistic: float
    p: float
    effect: float  # Kendall's W for Friedman's test, epsilon squared for Kruskal and Wallis's


class Pair(NamedTuple):
    """Two algorithms, the one that is ahead first."""

    ahead: str
    behind: str
    p: float
    holm_p: float
    effect: float  # Vargha and Delaney's A: the chance that `ahead` is better, a tie counting half
    significant: bool


@dataclass(frozen=True)
class Ranking:
    """A comparison of two or more algorithms."""

    mean_ranks: dict[str, float]  # best first
    omnibus: Omnibus | None  # two algorithms need none
    pair_test: str
    pairs: list[Pair]
    # Whether the samples are large enough that the clearest possible outcome is significant.
    decidable: bool

    def beaten_by(self, name: str) -> list[str]:
        """The algorithms that are significantly better than this one."""
        return [pair.ahead for pair in self.pairs if pair.significant and pair.behind == name]

    def beats(self, name: str) -> list[str]:
        """The algorithms that are significantly worse than this one."""
        return [pair.behind for pair in self.pairs if pair.significant and pair.ahead == name]


def quartiles(values: Floats) -> Floats:
    """The lower quartile, median and upper quartile along the first axis."""
    shares = [0.25, 0.5, 0.75]
    # NumPy interpolates NaN beside an infinity, so those are set aside and put back.
    ordered = np.sort(values, axis=0)
    infinite = np.isposinf(ordered)
    largest = np.max(ordered, axis=0, where=~infinite, initial=-np.finfo(float).max)
    between = np.quantile(np.where(infinite, largest, ordered), shares, axis=0)
    upper_neighbours = np.ceil(np.multiply(shares, len(ordered) - 1)).astype(int)
    return np.where(infinite[upper_neighbours], np.inf, between)


def median(values: Iterable[float]) -> float:
    return float(quartiles(np.fromiter(values, float))[1])


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment of one family of p-values, in their own order."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(1.0, np.maximum.accumulate(scaled))
    return [float(p) for p in adjusted]


def with_ties(values: Floats, precision: float) -> Floats:
    """The values, where each one within `precision` of the next lower is made equal to it."""
    ordered = np.unique(values)
    leaders = ordered[np.append(True, ordered[1:] > ordered[:-1] + precision)]
    return np.take(leaders, np.searchsorted(leaders, values, "right") - 1)


def compare_on_problem(
    samples: Mapping[str, Mapping[str, float]], precision: float = 0.0
) -> Ranking:
    """Compare algorithms by their results, given by seed. Gaps up to `precision` are ties.

    Runs of one seed share their random start, so with the same seeds throughout each seed is a
    block. Otherwise the samples are taken as independent.
    """
    seeds = next(iter(samples.values())).keys()
    if all(sample.keys() == seeds for sample in samples.values()):
        blocks = np.array([[each[seed] for each in samples.values()] for seed in seeds])
        tied = np.apply_along_axis(with_ties, 1, blocks, precision)
        columns = dict(zip(samples, tied.T, strict=True))
        effect = partial(_superiority, precision=precision)
        return _in_blocks(columns, "Wilcoxon signed-rank", _signed_rank, effect)
    joint = np.array([value for each in samples.values() for value in each.values()])
    ends = np.cumsum([len(each) for each in samples.values()])[:-1]
    return _independent(
        dict(zip(samples, np.split(with_ties(joint, precision), ends), strict=True))
    )


def compare_across_problems(medians: Mapping[str, Sequence[float]]) -> Ranking:
    """Compare algorithms by one result a problem.

    Pairs get the sign test, since differences on two problems are not in the same units.
    """
    columns = {name: np.array(values) for name, values in medians.items()}
    return _in_blocks(columns, "sign", _sign, _share_won)


def _stats() -> Any:
    from scipy import stats  # slow to load, and a sweep of one algorithm never needs it

    return stats


class PairResult(NamedTuple):
    """Of a two-sided test of two samples."""

    p: float
    lead: float  # positive if the test favours the first sample


PairTest = Callable[[Floats, Floats], PairResult]
EffectSize = Callable[[Floats, Floats], float]


def _in_blocks(
    columns: Mapping[str, Floats], pair_test: str, test: PairTest, effect_of: EffectSize
) -> Ranking:
    ranks = _stats().rankdata(np.column_stack(list(columns.values())), axis=1)
    blocks, count = ranks.shape
    omnibus = None
    if count > 2:
        statistic, p = _stats().friedmanchisquare(*ranks.T) if np.ptp(ranks) else (0.0, 1.0)
        omnibus = Omnibus("Friedman", statistic, p, statistic / (blocks * (count - 1)))
    mean_ranks = dict(zip(columns, ranks.mean(axis=0).tolist(), strict=True))
    return _ranking(columns, mean_ranks, omnibus, pair_test, test, effect_of, 2 * 0.5**blocks)


def _independent(samples: Mapping[str, Floats]) -> Ranking:
    sizes = [len(sample) for sample in samples.values()]
    joint = _stats().rankdata(np.concatenate(list(samples.values())))
    ranks = dict(zip(samples, np.split(joint, np.cumsum(sizes)[:-1]), strict=True))
    omnibus = None
    if len(samples) > 2:
        statistic, p = _stats().kruskal(*ranks.values()) if np.ptp(joint) else (0.0, 1.0)
        omnibus = Omnibus("Kruskal-Wallis", statistic, p, statistic / (len(joint) - 1))
    # On the scale of ranks within blocks: 1 is the best place, and the last is their number.
    mean_ranks = {
        name: 0.5 + sum(_superiority(other, own) for other in ranks.values())
        for name, own in ranks.items()
    }
    fewest, next_fewest = sorted(sizes)[:2]
    smallest_p = 2 / math.comb(fewest + next_fewest, fewest)
    return _ranking(
        ranks, mean_ranks, omnibus, "Mann-Whitney U", _rank_sum, _superiority, smallest_p
    )


def _ranking(
    samples: Mapping[str, Floats],
    mean_ranks: dict[str, float],
    omnibus: Omnibus | None,
    pair_test: str,
    test: PairTest,
    effect_of: EffectSize,
    smallest_p: float,
) -> Ranking:
    order = sorted(mean_ranks, key=mean_ranks.__getitem__)
    names = list(itertools.combinations(order, 2))
    outcomes = [test(samples[first], samples[second]) for first, second in names]
    holm_p = holm([outcome.p for outcome in outcomes])
    differ = omnibus is None or omnibus.p < LEVEL
    pairs = []
    for (first, second), (p, lead), adjusted in zip(names, outcomes, holm_p, strict=True):
        # The direction is the test's own, which mean ranks over all algorithms need not share.
        ahead, behind = (first, second) if lead >= 0 else (second, first)
        effect = effect_of(samples[ahead], samples[behind])
        pairs.append(Pair(ahead, behind, p, adjusted, effect, bool(differ and adjusted < LEVEL)))
    ordered = {name: mean_ranks[name] for name in order}
    return Ranking(ordered, omnibus, pair_test, pairs, smallest_p * len(pairs) < LEVEL)


def _signed_rank(first: Floats, second: Floats) -> PairResult:
    unequal = first != second
    if not unequal.any():
        return PairResult(1.0, 0.0)
    differences = second[unequal] - first[unequal]
    # The test sees only signs and ranks, and those stay finite where a run failed.
    signed = np.sign(differences) * _stats().rankdata(np.abs(differences))
    p = _stats().wilcoxon(signed).pvalue if len(signed) > 1 else 1.0
    return PairResult(float(p), signed.sum())


def _sign(first: Floats, second: Floats) -> PairResult:
    wins, losses = int((first < second).sum()), int((first > second).sum())
    p = _stats().binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
    return PairResult(float(p), wins - losses)


def _rank_sum(first: Floats, second: Floats) -> PairResult:
    if not np.ptp(np.concatenate([first, second])):
        return PairResult(1.0, 0.0)
    p = _stats().mannwhitneyu(first, second).pvalue
    return PairResult(float(p), _superiority(first, second) - 0.5)


def _share_won(first: Floats, second: Floats) -> float:
    return float(np.mean((first < second) + 0.5 * (first == second)))


def _superiority(first: Floats, second: Floats, precision: float = 0.0) -> float:
    """The share won of all pairings of a value of `first` with one of `second`."""
    ordered = np.sort(first)
    won = np.searchsorted(ordered, second - precision, "left")
    won_or_tied = np.searchsorted(ordered, second + precision, "right")
    return float((won + won_or_tied).mean() / (2 * len(first)))
