"""What a user waits for at the command line, each command in a new process."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from experiments.speed.timing import Options, duration, race, row, timed
from experiments.speed.workloads import series

NEUROEVO = str(Path(sys.executable).with_name("neuroevo"))
RECORD = ("problem=narx", "problem.train=train.csv", "problem.inputs=[u]", "problem.outputs=[y]")
NO_FIGURES = "figures=false"


def _within(work: str, case: str, seconds: float, limit: float) -> str:
    return row(work, case, duration(seconds), must=f"≤ {limit:g} s", met=seconds <= limit)


def waiting(options: Options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cache = folder / "cache"
        environment = os.environ | {
            "NUMBA_CACHE_DIR": str(cache),
            "MLFLOW_TRACKING_URI": f"sqlite:///{folder / 'mlflow.db'}",
        }
        # An installed package has its bytecode.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)

        def run(*command: str) -> str:
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            return done.stdout + done.stderr

        def median(*command: str) -> float:
            run(*command)
            return race(lambda: run(*command), seconds=0.5, rounds=1 if options.tiny else 3)[0]

        rows = np.hstack(series(options.rows(300)))
        np.savetxt(folder / "train.csv", rows, delimiter=",", header="u,y", comments="")
        importing = median(sys.executable, "-c", "import neuroevo")
        yield _within("`import neuroevo`", "", importing, 0.5)
        yield _within("`neuroevo --help`", "", median(NEUROEVO, "--help"), 0.5)

        default = NEUROEVO, *RECORD, NO_FIGURES
        cold, printed = timed(lambda: run(*default))
        warm, _ = timed(lambda: run(*default))
        yield _within(
            "the first run's extra time", "`auto`, 300 rows, a new store", cold - warm, 20
        )
        yield row("the first run says that it compiles", "", met="ompiling" in printed)

        small = NEUROEVO, "algorithm=debp", "problem=lin_lee", NO_FIGURES
        yield _within("a small tracked run", "`debp` on `lin_lee`, no figures", median(*small), 4)
        model = str(min(folder.glob("outputs/**/model.json")))
        predicting = median(NEUROEVO, "predict", model, "train.csv", "-o", "out.csv")
        yield _within("`neuroevo predict`", "300 rows", predicting, 1.5)

        before = {path: path.stat().st_mtime_ns for path in cache.rglob("*.nbc")}
        run(NEUROEVO, "-m", "hydra/launcher=joblib", "seed=1,2", *small[1:])
        after = {path: path.stat().st_mtime_ns for path in cache.rglob("*.nbc")}
        yield row(
            "a later sweep's workers compile nothing", "", met=bool(before) and after == before
        )
