import itertools

import numpy as np
import pytest
from neuroevo_plugins.weights.lshade import SuccessHistory
from scipy import stats

from neuroevo import minimize
from tests.searching import (
    Recorded,
    function_run,
    random_rows,
    rosenbrock,
    rows_of,
    search_with,
    sphere,
)


def test_it_solves_rosenbrock_and_rastrigin():
    def rastrigin(x):
        return (x**2 + 10 * (1 - np.cos(2 * np.pi * x))).sum(axis=1)

    for function in (rosenbrock, rastrigin):
        assert minimize(function, [(-5, 5)] * 6, "lshade", batched=True, seed=0).fun < 1e-8


def test_trials_move_towards_a_best_row_plus_a_difference_that_may_use_the_archive():
    mutation = SuccessHistory()
    search = search_with(random_rows(5, 4), mutation=mutation)
    x = search.parents.weights
    mutation.archive = random_rows(6, 4, seed=2).weights
    pool, best = np.vstack([x, mutation.archive]), np.argsort(sphere(x))[:2]
    trials = mutation.mutate(search.parents, search).weights
    subtracted = []
    for row, (trial, factor) in enumerate(zip(trials, mutation.pending[1], strict=True)):
        changed = trial != x[row]
        subtracted += [
            b
            for p, a, b in itertools.product(best, range(5), range(11))
            if len({row, a, b}) == 3
            and np.allclose(
                (x[row] + factor * (x[p] - x[row] + x[a] - pool[b]) - trial)[changed], 0
            )
        ][:1]
        assert changed.any()
    assert len(subtracted) == 5
    assert max(subtracted) >= 5


def test_the_memory_takes_the_lehmer_means_of_successes_weighted_by_gain():
    mutation = SuccessHistory()
    search = search_with(rows_of([[1], [2], [3], [4]], [5, 5, 5, np.inf]), mutation=mutation)
    mutation.pending = search.parents, np.array([0.2, 0.8, 1, 1]), np.array([0.1, 0.5, 1, 1])
    mutation.observe(rows_of(np.zeros((4, 1)), [4, 2, 5, 0]), search)
    expected = [(0.04 + 3 * 0.64) / (0.2 + 3 * 0.8), (0.01 + 3 * 0.25) / (0.1 + 3 * 0.5)]
    np.testing.assert_allclose(mutation.means, [expected] + [[0.5, 0.5]] * 5)
    assert mutation.archive.tolist() == [[1], [2]]


def test_factors_are_cauchy_draws_repeated_until_positive_and_capped_at_one():
    mutation = SuccessHistory()
    search = search_with(random_rows(3000, 1), mutation=mutation)
    mutation.mutate(search.parents, search)
    plain = stats.cauchy(0.5, 0.1).rvs(4000, random_state=0)
    assert stats.ks_2samp(mutation.pending[1], np.minimum(plain[plain > 0], 1)).pvalue > 0.01


@pytest.mark.parametrize("budget", [{"evaluations": 3000}, {"generations": 60}])
def test_the_population_shrinks_in_step_with_the_budget(budget):
    run, sizes = function_run("lshade", **budget), []
    run.advance([lambda run: sizes.append((run.progress, len(run.strategy.search.parents)))])
    for progress, size in sizes[1:]:
        assert size == pytest.approx(100 - 96 * progress, abs=2.2)


def test_the_population_shrinks_under_a_limit_in_seconds():
    def ageing(points):
        run.meter._started -= 20
        return sphere(points)

    function = Recorded(ageing)
    run = function_run("lshade", function, seconds=1000)
    assert run.advance() == "seconds"
    assert len(function.batches[-1]) < 10


def test_the_population_stays_large_enough_for_a_swapped_mutation():
    run = function_run("lshade", evaluations=2000, operators={"mutation": "de_rand_2"})
    run.advance()
    assert len(run.strategy.search.parents) == 6
