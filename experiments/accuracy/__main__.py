"""Print the accuracy tables: `python -m experiments.accuracy DATA_FOLDER`."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np

from experiments.accuracy import datasets, methods
from experiments.accuracy.plants import PLANTS
from neuroevo import Dataset, Floats
from neuroevo.analysis.scoring import output_rmse

# The unit of each official series' error, and the factor from its files' unit.
UNITS = {"silverbox": ("mV", 1e3), "wiener_hammerstein": ("mV", 1e3), "emps": ("mm", 1e3)}
UNITS |= {"cascaded_tanks": ("V", 1.0), "ced": ("ticks/s", 1.0)}
MEASURED_SERIES = (*datasets.OFFICIAL_WARMUPS, *datasets.UNOFFICIAL)


class Benchmark(NamedTuple):
    name: str
    splits: list[Dataset]  # a figure is the mean over them
    figures: Callable[[Dataset, list[Floats]], dict[str, float]]  # by label, from test errors


def _outputs(dataset: Dataset) -> Floats:
    return np.concatenate([record.outputs for record in dataset.train])


def by_record(name: str, dataset: Dataset, errors: list[Floats]) -> dict[str, float]:
    unit, factor = UNITS[name]
    return {
        f"{record.name.removeprefix('test').replace('_', ' ')}, {unit}": factor * rmse.item()
        for record, rmse in zip(dataset.test, (output_rmse([e]) for e in errors), strict=True)
    }


def relative(dataset: Dataset, errors: list[Floats]) -> dict[str, float]:
    return {"": float(np.mean(output_rmse(errors) / _outputs(dataset).std(axis=0)))}


def plain(dataset: Dataset, errors: list[Floats]) -> dict[str, float]:
    return {", RMSE": output_rmse(errors).item()}


def as_in_the_papers(name: str, dataset: Dataset, errors: list[Floats]) -> dict[str, float]:
    rmse = output_rmse(errors).item()
    return (
        {", MSE": rmse**2} if name == "lin_lee" else {", N-RMSE": rmse / np.ptp(_outputs(dataset))}
    )


def groups(folder: Path) -> Iterator[tuple[str, Iterable[str], list[Benchmark]]]:
    """Each table's title, its peers, and its benchmarks."""

    def present(names: Iterable[str]) -> list[str]:
        return [name for name in names if (folder / name).is_dir()]

    official = [
        Benchmark(name, [datasets.series(folder, name)], functools.partial(by_record, name))
        for name in present(datasets.OFFICIAL_WARMUPS)
    ]
    yield "Official series, free run", methods.SERIES_PEERS, official
    others = {name: datasets.series(folder, name) for name in present(datasets.UNOFFICIAL)}
    others |= {f"plant: {name}": make() for name, make in PLANTS.items()}
    series = [Benchmark(name, [dataset], relative) for name, dataset in others.items()]
    yield "Other series, free run", methods.SERIES_PEERS, series
    static = [
        Benchmark(name, datasets.table_splits(folder, name), plain)
        for name in present(datasets.TABLE_INPUTS)
    ]
    static += [
        Benchmark(name, [datasets.built_in(name)], functools.partial(as_in_the_papers, name))
        for name in datasets.BUILT_IN
    ]
    yield "Tables and built-in problems", methods.TABLE_PEERS, static


def _figures(benchmark: Benchmark, errors: Iterable[list[Floats]]) -> dict[str, float]:
    """From the test errors on each split."""
    with np.errstate(all="ignore"):  # a peer's free run may diverge
        each = [benchmark.figures(*pair) for pair in zip(benchmark.splits, errors, strict=True)]
        means = {label: np.mean([own[label] for own in each]) for label in each[0]}
    return {label: float(mean) if mean < 1e6 else np.inf for label, mean in means.items()}


def peer_figures(benchmark: Benchmark, name: str, options: argparse.Namespace) -> dict[str, float]:
    """Empty if the peer cannot take part."""
    if (name == "SysIdentPy" and not options.sysidentpy) or (
        name in methods.TABLE_PEERS and benchmark.splits[0].dynamics
    ):
        return {}
    job = joblib.delayed(methods.peer_errors)
    jobs = (job(name, split, options.cache, options.sysidentpy) for split in benchmark.splits)
    return _figures(benchmark, joblib.Parallel(options.workers)(jobs))


def table_rows(
    benchmark: Benchmark, rivals: list[dict[str, float]], options: argparse.Namespace
) -> Iterator[tuple[list[str], float]]:
    """Each row's cells, and the error of `auto` over that of `lm_restarts`."""
    # A table's many splits have one seed each, and other sets have several on their one split.
    count = len(benchmark.splits)
    seeds = range(count if count > 1 else options.seeds)
    job = joblib.delayed(methods.auto_and_restarts)
    pairs = joblib.Parallel(options.workers)(job(benchmark.splits[s % count], s) for s in seeds)
    fits, restarts = zip(*pairs, strict=True)
    errors = [[each.errors for each in trials] for trials in (fits, restarts)]
    ours = [[_figures(benchmark, own[s : s + count]) for s in seeds[::count]] for own in errors]
    for label in ours[0][0]:
        columns = [[each[label] for each in by_seed] for by_seed in ours]
        columns += [[rival[label]] if rival else [] for rival in rivals]
        best = min(np.median(values) for values in columns if values)
        cells = [_cell(values, best) for values in columns]
        size = f"{np.median([each.n_parameters for each in fits]):.0f}"
        seconds = f"{np.median([each.seconds for each in fits]):.1f}"
        ratio = float(np.median(columns[0]) / np.median(columns[1]))
        yield [benchmark.name + label, cells[0], size, seconds, *cells[1:]], ratio


def _cell(values: list[float], best: float) -> str:
    """The median and the range. Figures that print the same share a win."""
    if not values:
        return ""
    median = _figure(np.median(values))
    spread = f" ({_figure(min(values))} to {_figure(max(values))})" if len(values) > 1 else ""
    return (f"**{median}**" if median == _figure(best) else median) + spread


def _figure(value: float) -> str:
    return f"{value:.3g}" if value < np.inf else "diverged"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data; missing official series are fetched")
    parser.add_argument("--only", nargs="+", default=[""], help="the starts of names to run")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--sysidentpy", metavar="PYTHON", help="an interpreter with SysIdentPy")
    parser.add_argument("--cache", help="a folder that keeps the peers' results for later runs")
    parser.add_argument("--peers-only", action="store_true", help="only fill that folder")
    options = parser.parse_args()
    datasets.download_missing(options.folder)
    ratios = []
    for title, peers, benchmarks in groups(options.folder):
        header = [title, "`auto`", "Parameters", "Seconds", "`lm_restarts`", *peers, "Mean"]
        if not options.peers_only:
            print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for benchmark in benchmarks:
            if not benchmark.name.startswith(tuple(options.only)):
                continue
            rivals = [peer_figures(benchmark, name, options) for name in peers]
            if options.peers_only:
                print(benchmark.name, dict(zip(peers, rivals, strict=True)), flush=True)
                continue
            rivals.append(_figures(benchmark, map(methods.mean_errors, benchmark.splits)))
            rows, own = zip(*table_rows(benchmark, rivals, options), strict=True)
            print("\n".join(f"| {' | '.join(row)} |" for row in rows), flush=True)
            if benchmark.name in MEASURED_SERIES:  # each counts once, whatever its test records
                ratios.append(np.exp(np.mean(np.log(own))))
    if ratios:
        mean = np.exp(np.mean(np.log(ratios)))
        print(
            f"\nOver the {len(ratios)} measured series, the error of `auto` is {mean:.2f} times "
            "that of `lm_restarts` in the geometric mean."
        )


if __name__ == "__main__":
    main()
