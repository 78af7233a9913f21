"""What a user waits for at the command line, each command in a new process."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from experiments.speed.fits import drawn_case
from experiments.speed.timing import Options, duration, faster, row, timed

FIT = "-m neuroevo fit train.csv --test test.csv --dynamic --input u --output y"


def _first_and_later(python: str, case: list, repeats: int) -> tuple[float, float]:
    """The seconds with no compiled kernels and no store, and the median of later runs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for role, record in zip(("train", "test"), case, strict=True):
            rows = np.hstack(record)
            np.savetxt(folder / f"{role}.csv", rows, delimiter=",", header="u,y", comments="")
        environment = os.environ | {
            "MLFLOW_TRACKING_URI": f"sqlite:///{folder / 'mlflow.db'}",
            "NUMBA_CACHE_DIR": str(folder / "cache"),
        }
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode

        def run() -> None:
            done = subprocess.run(
                [python, *FIT.split()], cwd=folder, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr

        first, *later = (timed(run)[0] for _ in range(1 + repeats))
    return first, float(np.median(later))


def command(options: Options):
    case, repeats = drawn_case(options, 1_000, 0), 1 if options.tiny else 3
    pythons = filter(None, (sys.executable, options.released))
    first, later = np.transpose([_first_and_later(python, case, repeats) for python in pythons])
    for work, seconds in (
        (f"`neuroevo fit` with figures, {len(case[0][0]):,} rows", later),
        ("What the first run adds, mostly by compiling", first - later),
    ):
        yield faster(work, "0.1.0", seconds) if len(seconds) > 1 else row(work, duration(*seconds))
