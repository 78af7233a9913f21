"""A sweep of 1,000 tracked runs, the report over them, and eight commands on a new store.

python -m experiments.sweep_scale [--runs N]
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from neuroevo.tracking import store
from neuroevo.tracking.run_log import CURVE

# The first paper's size: 21 nodes, 20 individuals and 100 generations.
DE = "algorithm=de problem=lin_lee network.nodes=21 algorithm.population=20 budget.generations=100"
JOBS = 10
AT_ONCE = 8


def timed(folder: Path, *lines: str) -> float:
    """The seconds until these commands, started together on the folder's store, have all ended."""
    environment = os.environ | {"MLFLOW_TRACKING_URI": _uri(folder)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    started = time.perf_counter()
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "neuroevo", *line.split()],
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
        )
        for line in lines
    ]
    if {process.wait() for process in processes} != {0}:
        sys.exit(f"A command failed: neuroevo {lines[0]}")
    return time.perf_counter() - started


def complete_seeds(folder: Path) -> set[int]:
    """Of the finished runs that have a curve and a model, and whose files agree with MLflow."""
    seeds, client = set(), store.open_client(_uri(folder))
    for run in store.find_runs(client, "attributes.status = 'FINISHED'"):
        result = json.loads(Path(run.data.tags["folder"], "result.json").read_text())
        artifacts, metrics = store.local_artifacts(client, run.info.artifact_uri), run.data.metrics
        has_model = artifacts is not None and (artifacts / "model.json").is_file()
        if has_model and CURVE in metrics and metrics["test_rmse"] == result["test_rmse"]:
            seeds.add(result["seed"])
    return seeds


def _uri(folder: Path) -> str:
    return f"sqlite:///{folder / 'mlflow.db'}"


def _row(work: str, seconds: float, complete: str = "") -> None:
    print(f"| {work} | {seconds:.1f} | {complete} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help=f"a multiple of {JOBS}")
    repeats = max(1, parser.parse_args().runs // JOBS)
    runs = repeats * JOBS
    with tempfile.TemporaryDirectory() as scratch:
        warm, sweep, together = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(3))
        timed(warm, f"{DE} repeats=2")  # so that compiling is not timed
        print("| Work, with start-up | Seconds | Complete runs |\n|---|--:|--:|")

        workers = "hydra/launcher=joblib hydra.launcher.n_jobs=2"
        seconds = timed(
            sweep, f"-m {DE} {workers} seed=range(0,{runs},{repeats}) repeats={repeats}"
        )
        swept = complete_seeds(sweep)
        _row(f"{runs:,} runs of `de` on two workers", seconds, f"{len(swept):,} of {runs:,}")
        _row("`neuroevo report` over them", timed(sweep, "report"))

        seconds = timed(together, *(f"{DE} seed={seed}" for seed in range(AT_ONCE)))
        single = complete_seeds(together)
        _row(f"{AT_ONCE} commands at once on a new store", seconds, f"{len(single)} of {AT_ONCE}")
    return int(swept != set(range(runs)) or single != set(range(AT_ONCE)))


if __name__ == "__main__":
    sys.exit(main())
