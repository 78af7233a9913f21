"""Ourselves under other conditions: two threads, a busy neighbour, ten times the size."""

import functools
import subprocess
import sys
import tracemalloc

from experiments.speed.timing import Options, faster, race, row, slower
from experiments.speed.workloads import LARGE, MEDIUM, SMALL, Size, series, table
from neuroevo import NarxRegressor, use_threads


def _fit(options: Options, algorithm: str, size: Size, generations: int):
    x, y = table(options.rows(size.rows), size.inputs)
    call = functools.partial(size.regressor(algorithm, generations).fit, x, y)
    call()
    return call


def _fits(options: Options, size: Size, generations: int) -> dict:
    """Calls that have been run once, by their description."""
    lags = size.inputs // 2
    narx = NarxRegressor(input_lags=lags, output_lags=lags, error="free_run", random_state=0)
    record = series(options.rows(size.rows))
    fits = {}
    for algorithm, population, count in (("de", size.individuals, generations), ("lm", 1, 3)):
        sized = size._replace(individuals=population)
        fits[f"`{algorithm}`", sized] = _fit(options, algorithm, sized, count)
        regressor = NarxRegressor(**narx.get_params()).set_params(
            algorithm=algorithm, population=population, nodes=size.nodes, generations=count
        )
        regressor.fit(*record)
        fits[f"`{algorithm}` in free run", sized] = functools.partial(regressor.fit, *record)
    return fits


def _on_threads(count: int, call) -> None:
    with use_threads(count):
        call()


def threads(options: Options):
    for (work, size), call in _fits(options, LARGE, 15).items():
        two, one = race(*(functools.partial(_on_threads, n, call) for n in (2, 1)), seconds=0.4)
        yield faster(work, size, two, "one thread", one, 1.7)


def neighbour(options: Options):
    calls = _fits(options, SMALL, 100) | _fits(options, MEDIUM, 30)
    quiet = race(*calls.values())
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            disturbed = race(*calls.values())
        finally:
            busy.kill()
    for (work, size), usual, now in zip(calls, quiet, disturbed, strict=True):
        yield slower(work, size, now, usual, 2.5)


def _peak_bytes(call) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(options: Options):
    for algorithm, individuals, generations in (("de", 30, 30), ("lm", 1, 2)):
        size = Size(individuals, 10_000, 6, 10)
        usual = _fit(options, algorithm, size, generations)
        for what, grown, count in (
            ("rows", size._replace(rows=10 * size.rows), generations),
            ("individuals", size._replace(individuals=10 * individuals), generations),
            ("generations", size, 10 * generations),
        ):
            larger = _fit(options, algorithm, grown, count)
            case = f"{size}, {generations} generations"
            yield slower(f"`{algorithm}`, time at 10x the {what}", case, *race(larger, usual), 12)
            peaks = _peak_bytes(larger), _peak_bytes(usual)
            ratio = peaks[0] / peaks[1]
            megabytes = (f"{peak / 1e6:.1f} MB" for peak in peaks)
            work = f"`{algorithm}`, memory at 10x the {what}"
            yield row(work, case, *megabytes, f"{ratio:.2f}x", "≤ 10x", ratio <= 10)
