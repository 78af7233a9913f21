"""How long a report over 1,000 runs takes, and a run's figures at 100,000 rows.

python -m experiments.report_speed
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

COMMAND = str(Path(sys.executable).with_name("neuroevo"))
SWEEP = "-m algorithm=de,debp,pso,ga,bp problem=lin_lee,narendra_li repeats=100"
ROWS = 100_000
DRAW = """
import pathlib, time
from neuroevo.problems.table_problems import Narx
dataset = Narx(train="train.csv", test="test.csv", inputs=["u"], outputs=["y"]).load()
started = time.perf_counter()
from neuroevo.tracking.figures import draw_figures
draw_figures(next(pathlib.Path("outputs").rglob("result.json")).parent, dataset)
print(time.perf_counter() - started)
"""


def run(folder: str, *command: str) -> tuple[float, str]:
    """The seconds that a command takes in a store of its own, and what it prints."""
    environment = {k: v for k, v in os.environ.items() if k != "MLFLOW_TRACKING_URI"}
    started = time.perf_counter()
    done = subprocess.run(
        command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True
    )
    return time.perf_counter() - started, done.stdout


def report_seconds() -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        run(folder, COMMAND, *SWEEP.split(), "budget.generations=100")
        return [run(folder, COMMAND, "report")[0] for _ in range(3)]


def figure_seconds() -> list[float]:
    from scipy.signal import lfilter

    with tempfile.TemporaryDirectory() as folder:
        rng = np.random.default_rng(0)
        for name, rows in (("train.csv", 1000), ("test.csv", ROWS)):
            u = rng.normal(size=rows)
            y = lfilter([0, 1], [1, -0.7], np.tanh(u)) + 0.05 * rng.normal(size=rows)
            np.savetxt(Path(folder, name), np.c_[u, y], delimiter=",", header="u,y", comments="")
        fit = "fit train.csv --input u --output y --dynamic --test test.csv algorithm=lm"
        run(folder, COMMAND, *fit.split())
        return [float(run(folder, sys.executable, "-c", DRAW)[1]) for _ in range(3)]


def main() -> None:
    print("| Job, with its imports | Median of 3 (s) |\n|---|--:|")
    print(f"| The figures at {ROWS:,} rows | {np.median(figure_seconds()):.1f} |", flush=True)
    print(f"| `neuroevo report` over 1,000 runs | {np.median(report_seconds()):.1f} |")


if __name__ == "__main__":
    main()
