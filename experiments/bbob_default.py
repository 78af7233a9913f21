"""The default of `minimize` beside pycma with IPOP restarts, on the BBOB suite.

    python -m experiments.bbob_default

It exits with 1 if our gap is the larger in any cell, or our own time more than half of pycma's.
"""

from __future__ import annotations

import argparse
import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

import cma
import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from neuroevo import Floats, minimize
from neuroevo.tasks.function_problems import BBOB_BOUNDS, BBOB_FUNCTIONS, BBOB_PRECISION, Bbob

BUDGETS = (50, 200, 2000)  # evaluations a variable
FUNCTIONS = range(1, BBOB_FUNCTIONS + 1)
# The default was tuned on instances from 101 on.
INSTANCES = range(1, 11)
# One function from each of the suite's five groups.
TIMED_FUNCTIONS = (3, 8, 12, 17, 23)


@dataclass
class Watched:
    """A batched function that keeps its values and the processor time that they took."""

    problem: Bbob
    values: list[float] = field(default_factory=list)
    seconds: float = 0.0

    def __call__(self, points: Floats) -> list[float]:
        started = time.process_time()
        values = self.problem(np.asarray(points)).tolist()
        self.values += values
        self.seconds += time.process_time() - started
        return values


Method = Callable[[Watched, int, int], None]


def ours(function: Watched, evaluations: int, seed: int) -> None:
    bounds = [BBOB_BOUNDS] * function.problem.dimensions
    minimize(
        function, bounds, batched=True, seed=seed, evaluations=evaluations, target=BBOB_PRECISION
    )


def pycma(function: Watched, evaluations: int, seed: int) -> None:
    """Its manual's IPOP, from the centre and then from random points, as usual on this suite."""
    rng, size = np.random.default_rng(seed), function.problem.dimensions
    options = {"bounds": list(BBOB_BOUNDS), "maxfevals": evaluations, "ftarget": BBOB_PRECISION}
    cma.fmin2(
        None,
        lambda: rng.uniform(-4, 4, size) if function.values else np.zeros(size),
        2.0,
        options | {"seed": seed, "verbose": -9},
        restarts=9,
        incpopsize=2,
        parallel_objective=function,
    )


def values_of(method: Method, function: int, instance: int, size: int, budget: int) -> Floats:
    """The gap of each point that a method tried, in order."""
    watched = Watched(Bbob(function=function, instance=instance, dimensions=size))
    method(watched, budget * size, 100 * instance + function)
    return np.array(watched.values[: budget * size])


def pycma_gaps(function: int, instance: int, size: int) -> list[float]:
    """For each budget. pycma does not plan by its budget, so one run serves for all."""
    values = values_of(pycma, function, instance, size, max(BUDGETS))
    return [values[: budget * size].min() for budget in BUDGETS]


def own_microseconds(method: Method, size: int, budget: int) -> float:
    """Processor time for each evaluation, less that of the function."""
    gc.collect()  # or one side would pay for the other's garbage
    seconds = evaluations = 0.0
    for function in TIMED_FUNCTIONS:
        watched = Watched(Bbob(function=function, dimensions=size))
        watched.problem(np.zeros((1, size)))  # so that building it is not timed
        started = time.process_time()
        method(watched, budget * size, function)
        seconds += time.process_time() - started - watched.seconds
        evaluations += len(watched.values)
    return 1e6 * seconds / evaluations


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimensions", type=int, nargs="+", default=[5, 10, 20])
    parser.add_argument("--instances", type=int, nargs="+", default=INSTANCES)
    parser.add_argument("--cache", help="a folder in which to keep pycma's gaps")
    arguments = parser.parse_args()
    cached_gaps = joblib.Memory(arguments.cache, verbose=0).cache(pycma_gaps)
    runs, failed = list(product(FUNCTIONS, arguments.instances)), False
    for method in (ours, pycma):  # imports and compiles
        values_of(method, 3, 1, 5, 2000)
    print(
        "| Variables | Evaluations a variable | Gap, ours / pycma's | Over instances "
        "| Functions better | Worse | Own time, ours / pycma's |\n" + "|---" * 7 + "|"
    )
    for size, (column, budget) in product(arguments.dimensions, enumerate(BUDGETS)):
        own = [values_of(ours, *run, size, budget).min() for run in runs]
        peer = [cached_gaps(*run, size)[column] for run in runs]
        own_logs, peer_logs = np.log(np.maximum([own, peer], BBOB_PRECISION))
        logs = (own_logs - peer_logs).reshape(BBOB_FUNCTIONS, -1)
        ratio, by_instance, by_function = (np.exp(logs.mean(axis)) for axis in (None, 0, 1))
        worse = ", ".join(f"f{each}" for each in np.flatnonzero(by_function > 2) + 1)
        share = own_microseconds(ours, size, budget) / own_microseconds(pycma, size, budget)
        failed |= ratio > 1 or share > 0.5
        print(
            f"| {size} | {budget:,} | {ratio:.2g} | {by_instance.min():.2g} to "
            f"{by_instance.max():.2g} | {(by_function < 0.5).sum()} | {worse or 'none'} "
            f"| {share:.2f} |",
            flush=True,
        )
    return int(failed)


if __name__ == "__main__":
    with threadpool_limits(1):
        raise SystemExit(main())
