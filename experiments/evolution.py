"""What each operator of `auto` is worth: `python -m experiments.evolution DATA_FOLDER`.

It runs `neuroevo -m experiment=evolution` on several series, and pools their test errors.
"""

from __future__ import annotations

import argparse
import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.accuracy import datasets
from experiments.accuracy.plants import PLANTS
from neuroevo import Dataset, read_runs

MEASURED = ("cascaded_tanks", "ced", "daisy_industrial_dryer")
SIMULATED = ("saturating", "tanks", "smooth")


def _series(folder: Path) -> Iterator[tuple[str, Dataset]]:
    for name in MEASURED:
        if (folder / name).is_dir():
            yield name, datasets.series(folder, name)
    for name in SIMULATED:
        yield f"plant: {name}", PLANTS[name]()


def _sweep(dataset: Dataset, options: argparse.Namespace) -> pd.DataFrame:
    names, words = dataset.input_names + dataset.output_names, []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for role, records in (("train", dataset.train), ("test", dataset.test)):
            files = [f"{role}{number}.csv" for number in range(len(records))]
            for file, record in zip(files, records, strict=True):
                table = pd.DataFrame(np.hstack([record.inputs, record.outputs]), columns=names)
                table.to_csv(file, index=False)
            words.append(f"problem.{role}=[{','.join(files)}]")
        words += [f"problem.inputs=[{','.join(dataset.input_names)}]", "problem=narx"]
        words += [f"problem.outputs=[{','.join(dataset.output_names)}]"]
        words += [f"problem.warmup={dataset.warmup}", f"repeats={options.seeds}"]
        words += ["hydra/launcher=joblib", f"hydra.launcher.n_jobs={options.workers}"]
        command = [sys.executable, "-m", "neuroevo", "-m", "experiment=evolution", *words]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return read_runs()[["algorithm", "error"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data, as for experiments.accuracy")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    runs = pd.concat({name: _sweep(each, options) for name, each in _series(options.folder)})
    runs["series"], runs["log"] = runs.index.get_level_values(0), np.log(runs.error)
    logs = runs.groupby(["algorithm", "series"], sort=False).log
    means = logs.mean().unstack(sort=False)
    table = np.exp(means - means.loc["auto"])
    table["Geometric mean"] = np.exp(np.log(table).mean(axis=1))
    # Of the mean over the series of a difference between two means over the seeds.
    variances = (logs.var() / options.seeds).groupby("algorithm").sum()
    table["Standard error"] = np.sqrt(variances + variances["auto"]) / means.shape[1]
    print(table.drop("auto").to_markdown(floatfmt=".2f"))


if __name__ == "__main__":
    main()
