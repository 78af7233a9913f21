"""The whole default fit, on plants that are drawn afresh for each run."""

import pickle
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import signal

from experiments import peers
from experiments.speed.timing import Options, duration, faster, geometric_mean, row

WARMUP, TEST_ROWS = 50, 2_000
# The rows of each size, and how many plants have it.
SIZES = ((500, 3), (2_000, 3), (10_000, 1), (100_000, 1))
SHAPES = (np.tanh, lambda x: np.maximum(x, -0.3), lambda x: x + 0.3 * x**2)


class Result(NamedTuple):
    seconds: float
    error: float  # the free run's test RMSE, over the output's standard deviation
    megabytes: float = 0.0  # the most that its process has held


def drawn_case(options: Options, rows: int, number: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Training and test records of a resonance, a static curve and a lag, with 2% of noise."""
    rng, rows = np.random.default_rng([options.seed, rows, number]), options.rows(rows)
    radius, angle, lag = rng.uniform([0.7, 0.15, 0.3], [0.95, 0.8, 0.9])
    shape, length = SHAPES[(options.seed + number) % len(SHAPES)], rows + TEST_ROWS
    u = np.repeat(rng.uniform(-1, 1, length), rng.integers(1, 9, length))[:length]
    inner = signal.lfilter([0, 1], [1, -2 * radius * np.cos(angle), radius**2], u)
    y = signal.lfilter([1], [1, -lag], shape(inner / inner.std()))
    y = y / y.std() + 0.02 * rng.standard_normal(length)
    return [(u[part, None], y[part, None]) for part in (slice(rows), slice(rows, None))]


def _error(run: np.ndarray, case: list) -> float:
    y = case[1][1]
    return float(np.sqrt(np.mean((run - y)[WARMUP:] ** 2)) / y.std())


def _fits(python: str, cases: list, threads: int = 2) -> list[Result]:
    answer = subprocess.run(
        [python, "-P", Path(__file__).with_name("timed_fits.py")],
        input=pickle.dumps((cases, WARMUP, threads)),
        stdout=subprocess.PIPE,
        check=True,
    )
    found = zip(pickle.loads(answer.stdout), cases, strict=True)
    return [Result(seconds, _error(run, case), peak) for (seconds, run, peak), case in found]


def _compared(work: str, ours: list[Result], peer: str, theirs: list[Result]) -> str:
    def cell(results: list[Result]) -> tuple[float, str]:
        seconds, error, _ = map(geometric_mean, zip(*results, strict=True))
        return seconds, f"{duration(seconds)}, error {error:.3g}"

    own, text = cell(ours)
    if not theirs:
        return row(work, text)
    other, beside = cell(theirs)
    return row(work, text, f"{peer}: {beside}", f"{other / own:.1f}x")


def _plants(count: int) -> str:
    return f"{count} plant{'s' * (count > 1)}"


def default_fit(options: Options):
    sizes = options.cases(SIZES)
    cases = [drawn_case(options, rows, number) for rows, count in sizes for number in range(count)]
    ours, first = _fits(sys.executable, cases), 0
    theirs = _fits(options.released, cases) if options.released else []
    for rows, count in sizes:
        own, first = slice(first, first + count), first + count
        work = f"The default fit, {options.rows(rows):,} rows, {_plants(count)}"
        yield _compared(work, ours[own], "0.1.0", theirs[own])
    beside = f"0.1.0: {theirs[-1].megabytes:.0f} MB" if theirs else ""
    yield row("Peak memory of that last fit", f"{ours[-1].megabytes:.0f} MB", beside)


def jax_sysid(options: Options):
    cases, theirs = options.cases([drawn_case(options, 1_000, n) for n in range(3)]), []
    for case in cases:
        found = peers.fit_jax_sysid(case[:1], case[1:], WARMUP)
        theirs.append(Result(found.seconds, _error(found.free_runs[0], case)))
    work = f"The default fit, {options.rows(1_000):,} rows, {_plants(len(cases))}"
    yield _compared(work, _fits(sys.executable, cases), "jax-sysid", theirs)


def threads(options: Options):
    cases = options.cases([drawn_case(options, 1_000, number) for number in range(3)])
    two, one = (_fits(sys.executable, cases, count) for count in (2, 1))
    assert [each.error for each in two] == [each.error for each in one]
    pair = [geometric_mean([each.seconds for each in side]) for side in (two, one)]
    yield faster(f"The default fit, {options.rows(1_000):,} rows, two threads", "one thread", pair)
