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
from experiments.accuracy.methods import Trial
from experiments.accuracy.plants import PLANTS
from neuroevo import Dataset, Floats
from neuroevo.analysis.scoring import output_rmse

# The unit of each official series' error, and the factor from its files' unit.
UNITS = {"silverbox": ("mV", 1e3), "wiener_hammerstein": ("mV", 1e3), "emps": ("mm", 1e3)}
UNITS |= {"cascaded_tanks": ("V", 1.0), "ced": ("ticks/s", 1.0)}
PEERS = ("fastcan", "SysIdentPy", "mean")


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


def groups(folder: Path) -> Iterator[tuple[str, tuple[str, ...], list[Benchmark]]]:
    """Each table's title, the methods beside `auto` and `lm`, and its benchmarks."""

    def present(names: Iterable[str]) -> list[str]:
        return [name for name in names if (folder / name).is_dir()]

    official = [
        Benchmark(name, [datasets.series(folder, name)], functools.partial(by_record, name))
        for name in present(datasets.OFFICIAL_WARMUPS)
    ]
    yield "Official series, free run", PEERS, official
    others = {name: datasets.series(folder, name) for name in present(datasets.UNOFFICIAL)}
    others |= {f"plant: {name}": make() for name, make in PLANTS.items()}
    yield "Other series, free run", PEERS, [Benchmark(n, [d], relative) for n, d in others.items()]
    static = [
        Benchmark(name, datasets.table_splits(folder, name), plain)
        for name in present(datasets.TABLE_INPUTS)
    ]
    static += [
        Benchmark(name, [datasets.built_in(name)], functools.partial(as_in_the_papers, name))
        for name in datasets.BUILT_IN
    ]
    yield "Tables and built-in problems", ("MLP", "mean"), static


def table_rows(
    benchmark: Benchmark, others: tuple[str, ...], options: argparse.Namespace
) -> Iterator[list[str]]:
    def run(method: Callable[..., Trial], arguments: list[tuple[object, ...]]) -> list[list[Trial]]:
        """For each tuple of arguments, a trial on each split."""
        task = joblib.delayed(joblib.Memory(options.cache, verbose=0).cache(methods.on_one_thread))
        jobs = [task(method, split, *each) for each in arguments for split in benchmark.splits]
        found, count = joblib.Parallel(options.workers)(jobs), len(benchmark.splits)
        return [found[start : start + count] for start in range(0, len(found), count)]

    def figures(trials: list[Trial]) -> dict[str, float]:
        pairs = zip(benchmark.splits, trials, strict=True)
        each = [benchmark.figures(split, found.errors) for split, found in pairs]
        return {label: float(np.mean([own[label] for own in each])) for label in each[0]}

    by_seed = run(methods.auto, [(seed,) for seed in range(options.seeds)])
    fits = [found for trials in by_seed for found in trials]
    seconds = float(np.median([found.seconds for found in fits]))
    calls = {
        "lm": (methods.lm_restarts, (seconds,)),
        "fastcan": (methods.polynomial, ()),
        "SysIdentPy": options.sysidentpy and (methods.polynomial, (options.sysidentpy,)),
        "MLP": not benchmark.splits[0].dynamics and (methods.mlp, ()),
        "mean": (methods.training_mean, ()),
    }
    wanted = [calls[name] for name in ("lm", *others)]
    rivals = [call and figures(run(call[0], [call[1]])[0]) for call in wanted]
    ours = [figures(trials) for trials in by_seed]
    for label in ours[0]:
        values = [each[label] for each in ours]
        yield [
            benchmark.name + label,
            f"**{np.median(values):.3g}** ({min(values):.3g} to {max(values):.3g})",
            f"{np.median([found.n_parameters for found in fits]):.0f}",
            f"{seconds:.1f} ({max(found.seconds for found in fits):.1f})",
            *(_figure(rival[label]) if rival else "" for rival in rivals),
        ]


def _figure(value: float) -> str:
    return f"{value:.3g}" if value < 1e6 else "diverged"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data; missing official series are fetched")
    parser.add_argument("--only", nargs="+", default=[""], help="the starts of names to run")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--sysidentpy", metavar="PYTHON", help="an interpreter with SysIdentPy")
    parser.add_argument("--cache", help="a folder of finished fits; clear it when the code changes")
    options = parser.parse_args()
    datasets.download_missing(options.folder)
    for title, others, benchmarks in groups(options.folder):
        header = [title, "`auto` (range)", "Parameters", "Seconds (most)", "`lm`", *others]
        print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for benchmark in benchmarks:
            if benchmark.name.startswith(tuple(options.only)):
                for row in table_rows(benchmark, others, options):
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
