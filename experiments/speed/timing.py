"""Timing two sides fairly, and the rows of the tables."""

import math
import os
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

HEADER = "| Work | Case | Ours | Beside | Figure | Must | Verdict |\n" + "|---" * 7 + "|"
MISSED = "**missed**"


class Options(NamedTuple):
    seed: int
    tiny: bool
    sysidentpy: str | None

    def rows(self, count: int) -> int:
        return min(count, 150) if self.tiny else count

    def cases(self, cases: list) -> list:
        return cases[-1:] if self.tiny else cases

    def odd(self, *ranges: tuple[int, int]) -> list[int]:
        """An odd number from each range, the same throughout one run."""
        rng = np.random.default_rng([self.seed, *np.ravel(ranges)])
        return [int(rng.integers(*each)) | 1 for each in ranges]


def one_core() -> bool:
    return len(os.sched_getaffinity(0)) == 1


def timed(call: Callable) -> tuple[float, object]:
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def _await_idle_threads() -> None:
    """A BLAS's threads spin for a while after a call, on the cores that the next side needs."""
    for _ in range(0 if one_core() else 100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def on_each_blas(call: Callable) -> list:
    """Its results with BLAS on one thread and on all. Either may be a peer's best form."""
    results = []
    for threads in {1, len(os.sched_getaffinity(0))}:
        with threadpool_limits(threads, "blas"):
            results.append(call())
        _await_idle_threads()
    return results


def race(*calls: Callable, seconds: float = 0.1, rounds: int = 3) -> list[float]:
    """The median time of each call, once it has been run before.

    The calls take turns, so that a change in the machine's speed falls on all alike.
    """
    times = [[] for _ in calls]
    for _ in range(rounds):
        for call, own in zip(calls, times, strict=True):
            if sum(own) > 10 * seconds:  # so slow a call varies little
                continue
            _await_idle_threads()
            end = time.perf_counter() + seconds / rounds
            own.append(timed(call)[0])
            while time.perf_counter() < end:
                own.append(timed(call)[0])
    return [float(np.median(own)) for own in times]


def geometric_mean(ratios: list[float]) -> float:
    return math.prod(ratios) ** (1 / len(ratios))


def duration(seconds: float) -> str:
    if seconds == math.inf:
        return "never"
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def row(work, case, ours="", beside="", figure="", must="", met: bool | None = None) -> str:
    verdict = "" if met is None else "met" if met else MISSED
    return f"| {work} | {case} | {ours} | {beside} | {figure} | {must} | {verdict} |"


def faster(work, case, ours: float, peer: str, theirs: float, must: float | None) -> str:
    """The figure is how many times faster we are."""
    target = () if must is None else (f"≥ {must:g}x", theirs / ours >= must)
    beside = f"{peer}: {duration(theirs)}"
    return row(work, case, duration(ours), beside, f"{theirs / ours:.2f}x", *target)


def slower(work, case, ours: float, usual: float, most: float | None) -> str:
    """The figure is how many times longer than usual we take."""
    ratio = ours / usual
    target = () if most is None else (f"≤ {most:g}x", ratio <= most)
    return row(work, case, duration(ours), duration(usual), f"{ratio:.2f}x", *target)


def mean_row(work: str, ratios: list[float], must: float) -> str:
    mean = geometric_mean(ratios)
    return row(work, "geometric mean", "", "", f"{mean:.2f}x", f"≥ {must:g}x", mean >= must)
