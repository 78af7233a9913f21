"""Timing two sides fairly, and the rows of the tables."""

import math
import os
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

HEADER = "| Work | Ours | Beside | Ratio |\n|---|---|---|---|"


class Options(NamedTuple):
    seed: int
    tiny: bool
    released: str | None  # an interpreter that has the released version

    def rows(self, count: int) -> int:
        return min(count, 150) if self.tiny else count

    def cases(self, cases: list) -> list:
        return cases[-1:] if self.tiny else cases


def timed(call: Callable) -> tuple[float, object]:
    """On one core it is CPU time, which other processes disturb less."""
    clock = time.process_time if len(os.sched_getaffinity(0)) == 1 else time.perf_counter
    started = clock()
    result = call()
    return clock() - started, result


def race(*calls: Callable, seconds: float = 0.1, rounds: int = 3) -> list[float]:
    """The median time of each call, once it has been run before.

    The calls take turns, so that a change in the machine's speed falls on all alike.
    """
    times = [[] for _ in calls]
    for _ in range(rounds):
        for call, own in zip(calls, times, strict=True):
            if sum(own) > 10 * seconds:  # so slow a call varies little
                continue
            end = time.perf_counter() + seconds / rounds
            own.append(timed(call)[0])
            while time.perf_counter() < end:
                own.append(timed(call)[0])
    return [float(np.median(own)) for own in times]


def geometric_mean(ratios: list[float]) -> float:
    return math.prod(ratios) ** (1 / len(ratios))


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def row(work: str, ours: str, beside: str = "", ratio: str = "") -> str:
    return f"| {work} | {ours} | {beside} | {ratio} |"


def faster(work: str, peer: str, *pairs: list[float]) -> str:
    """From our seconds and the peer's in each case. The ratio is how many times faster we are."""
    ours, theirs = (" / ".join(map(duration, side)) for side in zip(*pairs, strict=True))
    ratios = " / ".join(f"{other / own:.1f}x" for own, other in pairs)
    return row(work, ours, f"{peer}: {theirs}", ratios)
