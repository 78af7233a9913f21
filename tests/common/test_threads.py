import multiprocessing
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from neuroevo import NeuroevoError, use_threads
from neuroevo.common.threads import parallel_map, single_threaded_blas, threads_for

LONG = 1.0  # seconds of work, which pay for any number of threads


def on_two_threads_at_once(function):
    """`function` of 0 and 1, which only finishes if both run at the same time."""
    barrier = threading.Barrier(2, timeout=30)

    def meet(item):
        barrier.wait()
        return function(item)

    with use_threads(2):
        return parallel_map(meet, [0, 1], LONG)


def test_results_keep_their_order():
    with use_threads(4):
        assert parallel_map(str, range(500), LONG) == [str(item) for item in range(500)]


@pytest.mark.parametrize(("count", "seconds"), [(1, LONG), (4, 1e-6)])
def test_one_thread_or_short_work_stays_with_the_caller(count, seconds):
    with use_threads(count):
        used = parallel_map(lambda _: threading.get_ident(), range(50), seconds)
    assert set(used) == {threading.get_ident()}


def test_work_within_work_takes_no_more_threads():
    assert on_two_threads_at_once(lambda _: threads_for(LONG)) == [1, 1]


def test_an_error_on_another_thread_reaches_the_caller():
    caller = threading.get_ident()
    with pytest.raises(ZeroDivisionError):
        on_two_threads_at_once(lambda _: 1 / (threading.get_ident() == caller))


def test_the_limit_ends_with_its_block():
    with use_threads(3):
        with use_threads(None):
            assert threads_for(LONG) == 3
        with use_threads(5):
            assert threads_for(LONG) == 5
        assert threads_for(LONG) == 3


def test_no_threads_is_refused():
    with pytest.raises(NeuroevoError, match="threads"), use_threads(0):
        pass


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_after_threads_gets_threads_of_its_own():
    on_two_threads_at_once(str)
    child = multiprocessing.get_context("fork").Process(target=on_two_threads_at_once, args=(str,))
    child.start()
    child.join()
    assert child.exitcode == 0


def test_blas_has_one_thread_until_the_last_fit_ends():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with single_threaded_blas:  # loads SciPy's
        pass
    with threadpool_limits(2, "blas"):
        with single_threaded_blas:
            with single_threaded_blas:
                assert counts() == {1}
            assert counts() == {1}
        assert counts() == {2}
