"""Sharing work among threads without changing its result.

Callers cut work into pieces that do not depend on the number of threads, and combine the
pieces in order.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
import numpy as np

from neuroevo.common.arrays import Ints
from neuroevo.common.settings import check_range

Item = TypeVar("Item")
Result = TypeVar("Result")

# Waking a thread takes some tens of microseconds.
_WORTH_A_THREAD = 200e-6

# numba's figure is the cores that the process may use, or NUMBA_NUM_THREADS. joblib sets that
# variable to each worker's share.
_allowed = contextvars.ContextVar("threads", default=int(numba.config.NUMBA_NUM_THREADS))

_NO_COUNT = np.zeros(0, np.int64)
_in_python = contextvars.ContextVar("in_python", default=_NO_COUNT)


def in_python() -> Ints:
    """For a kernel: a count of this job's threads that are not in one. Empty for a lone thread."""
    return _in_python.get()


@contextlib.contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Within this block, use at most `count` threads. None changes nothing."""
    check_range("threads", count, 1)
    token = _allowed.set(count or _allowed.get())
    try:
        yield
    finally:
        _allowed.reset(token)


def threads_for(seconds: float) -> int:
    """How many threads pay for work that would take one thread about that long."""
    if seconds < _WORTH_A_THREAD:
        return 1
    return min(_allowed.get(), int(2 * seconds / _WORTH_A_THREAD))


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], seconds: float
) -> list[Result]:
    """`[function(item) for item in items]`, on threads if `seconds` of work pay for them."""
    helpers = min(threads_for(seconds), len(items)) - 1
    if helpers < 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    # Each thread takes the next item when it is free, so a busy core holds nobody up for long.
    waiting = list(reversed(range(len(items))))

    count = np.zeros(1, np.int64)

    def work() -> None:
        _allowed.set(1)
        _in_python.set(count)
        count[0] += 1
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                results[index] = function(items[index])
        finally:
            count[0] -= 1

    pool = _pool(os.getpid(), _allowed.get() - 1)
    futures = [pool.submit(contextvars.copy_context().run, work) for _ in range(helpers)]
    try:
        contextvars.copy_context().run(work)
    finally:
        waiting.clear()
        for future in futures:
            if not future.cancel():
                future.result()
    return results


@functools.cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    """A forked child has another id, and so gets threads of its own."""
    return ThreadPoolExecutor(size, thread_name_prefix="neuroevo")


class _SingleThreadedBlas:
    """BLAS rounds differently on more threads. The limit holds while any fit is running."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None

    @functools.cached_property
    def _controller(self) -> Any:
        import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


single_threaded_blas = _SingleThreadedBlas()
