import itertools
import math

import numpy as np
import pytest

from neuroevo.analysis.report.statistics import (
    compare_across_problems,
    compare_on_problem,
    holm,
    quartiles,
)

pytestmark = pytest.mark.filterwarnings("error")


def by_seed(values, first=0):
    return {str(seed): value for seed, value in enumerate(values, first)}


def plain_ranks(values):
    return [sum(v < x for v in values) + (sum(v == x for v in values) + 1) / 2 for x in values]


def share_won(first, second):
    return np.mean([(a < b) + (a == b) / 2 for a in first for b in second])


def test_holm_steps_down_and_never_decreases():
    # Sorted: .005 x 4, .01 x 3, .03 x 2, and .04 x 1 raised to the .06 before it.
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1.0, 1.0]


def test_friedman_matches_the_published_rounding_first_base_example():
    # Hollander and Wolfe (1973), p. 140: the times of 22 players by three methods, for which
    # the statistic is 11.14 with ties corrected for.
    times = """5.40 5.50 5.55  5.85 5.70 5.75  5.20 5.60 5.50  5.55 5.50 5.40  5.90 5.85 5.70
        5.45 5.55 5.60  5.40 5.40 5.35  5.45 5.50 5.35  5.25 5.15 5.00  5.85 5.80 5.70
        5.25 5.20 5.10  5.65 5.55 5.45  5.60 5.35 5.45  5.05 5.00 4.95  5.50 5.50 5.40
        5.45 5.55 5.50  5.55 5.55 5.35  5.45 5.50 5.55  5.50 5.45 5.25  5.65 5.60 5.40
        5.70 5.65 5.55  6.30 6.30 6.25"""
    columns = np.array(times.split(), dtype=float).reshape(22, 3).T
    ranking = compare_across_problems(dict(zip(["round", "narrow", "wide"], columns, strict=True)))
    assert ranking.omnibus.statistic == pytest.approx(11.143, abs=1e-3)
    assert ranking.omnibus.p == pytest.approx(0.003805, abs=1e-6)
    assert ranking.omnibus.effect == pytest.approx(11.143 / 44, abs=1e-4)
    assert ranking.mean_ranks == pytest.approx(
        {"wide": 32 / 22, "narrow": 47 / 22, "round": 53 / 22}
    )


def test_signed_rank_matches_the_published_depression_example():
    # Hollander and Wolfe (1973), p. 29: V = 40, and the one-sided p is 0.01953.
    before = [1.83, 0.50, 1.62, 2.48, 1.68, 1.88, 1.55, 3.06, 1.30]
    after = [0.878, 0.647, 0.598, 2.05, 1.06, 1.29, 1.06, 3.14, 1.29]
    ranking = compare_on_problem({"before": by_seed(before), "after": by_seed(after)})
    (pair,) = ranking.pairs
    assert ranking.omnibus is None
    assert (pair.ahead, pair.significant) == ("after", True)
    assert pair.p == pair.holm_p == pytest.approx(2 * 0.01953, abs=1e-5)
    assert pair.effect == pytest.approx(share_won(after, before))


def test_kruskal_wallis_matches_the_published_mucociliary_example():
    # Hollander and Wolfe (1973), p. 116: H = 0.771 and p = 0.68.
    samples = {
        "normal": [2.9, 3.0, 2.5, 2.6, 3.2],
        "obstructive": [3.8, 2.7, 4.0, 2.4],
        "asbestosis": [2.8, 3.4, 3.7, 2.2, 2.0],
    }
    ranking = compare_on_problem({name: by_seed(values) for name, values in samples.items()})
    assert ranking.omnibus.test == "Kruskal-Wallis"
    assert ranking.omnibus.statistic == pytest.approx(0.771, abs=1e-3)
    assert ranking.omnibus.p == pytest.approx(0.68, abs=1e-3)
    assert sum(ranking.mean_ranks.values()) == pytest.approx(1 + 2 + 3)


def test_signed_rank_with_failures_and_ties_equals_enumeration():
    first = [1, 2, 3, 4, math.inf, 6, 7, 2]
    second = [1.5, math.inf, math.inf, 3.75, math.inf, 9, 7, 4]
    differences = [b - a for a, b in zip(first, second, strict=True) if a != b]
    ranks = plain_ranks([abs(d) for d in differences])
    observed = abs(np.dot(np.sign(differences), ranks))
    flips = itertools.product([-1, 1], repeat=len(ranks))
    expected = np.mean([abs(np.dot(signs, ranks)) >= observed for signs in flips])
    (pair,) = compare_on_problem({"b": by_seed(second), "a": by_seed(first)}).pairs
    assert (pair.ahead, pair.p) == ("a", pytest.approx(expected))
    assert pair.effect == pytest.approx(share_won(first, second))


def test_other_seeds_get_the_rank_sum_test_which_equals_enumeration():
    first, second = [1.0, 2.0, 4.0, 7.0], [3.0, 5.0, 6.0, 8.0, math.inf]
    both = first + second
    observed = abs(share_won(first, second) - 0.5)
    splits = [(c, [v for v in both if v not in c]) for c in itertools.combinations(both, 4)]
    expected = np.mean([abs(share_won(*split) - 0.5) >= observed - 1e-12 for split in splits])
    ranking = compare_on_problem({"a": by_seed(first), "b": by_seed(second, 100)})
    assert (ranking.pair_test, ranking.pairs[0].p) == ("Mann-Whitney U", pytest.approx(expected))


def test_seeds_are_matched_by_number_not_by_order():
    values = np.arange(8.0) * 100
    later = dict(reversed(by_seed(values + np.arange(1, 9)).items()))
    assert compare_on_problem({"a": by_seed(values), "b": later}).pairs[0].p == 2 / 2**8


def test_the_units_of_a_problem_change_nothing_across_problems():
    a, b = np.ones(9), np.array([2.0] * 8 + [0.5])
    scale = np.array([1.0] * 8 + [1e9])
    plain = compare_across_problems({"a": a, "b": b})
    assert plain == compare_across_problems({"a": a * scale, "b": b * scale})
    assert plain.pairs[0].p == pytest.approx(2 * (1 + 9) / 2**9)
    assert plain.pairs[0].effect == pytest.approx(8 / 9)


@pytest.mark.parametrize("value", [0.0, math.inf])
@pytest.mark.parametrize("offset", [0, 10])
def test_all_ties_are_no_evidence(value, offset):
    ranking = compare_on_problem({n: by_seed([value] * 9, i * offset) for i, n in enumerate("abc")})
    assert ranking.omnibus.p == 1
    assert {(pair.holm_p, pair.effect, pair.significant) for pair in ranking.pairs} == {
        (1, 0.5, False)
    }


@pytest.mark.parametrize(("count", "decidable"), [(1, False), (6, False), (7, True)])
def test_decidable_means_that_a_clean_win_is_significant(count, decidable):
    steps = np.arange(1.0, count + 1)
    ranking = compare_on_problem({n: by_seed(steps * 10**i) for i, n in enumerate("abc")})
    assert ranking.decidable == decidable
    assert ranking.beats("a") == (["b", "c"] if decidable else [])


def test_equal_algorithms_are_rarely_told_apart():
    rng = np.random.default_rng(0)
    rankings = [
        compare_on_problem({name: by_seed(rng.lognormal(size=15)) for name in "abcd"})
        for _ in range(100)
    ]
    assert sum(any(pair.significant for pair in each.pairs) for each in rankings) <= 7


def test_quartiles_interpolate_and_survive_infinity():
    values = np.random.default_rng(0).normal(size=(10, 3))
    assert quartiles(values) == pytest.approx(np.percentile(values, [25, 50, 75], axis=0))
    assert quartiles(np.array([math.inf, -1.0, 3.0])).tolist() == [1.0, 3.0, math.inf]
    assert quartiles(np.array([math.inf, math.inf])).tolist() == [math.inf] * 3
