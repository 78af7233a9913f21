"""What a user waits for at the command line, each command in a new process."""

import contextlib
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from experiments.speed.timing import Options, duration, faster, race, row, slower, timed
from experiments.speed.workloads import MEDIUM, series, table

NEUROEVO = str(Path(sys.executable).with_name("neuroevo"))
RECORD = ("problem=narx", "problem.train=train.csv", "problem.inputs=[u]", "problem.outputs=[y]")
NO_FIGURES = "figures=false"


def _within(work: str, case: str, seconds: float, limit: float) -> str:
    return row(work, case, duration(seconds), must=f"≤ {limit:g} s", met=seconds <= limit)


@contextlib.contextmanager
def _scratch(own_cache: bool):
    """A new folder, and a function that runs a command in it and returns what it printed."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{folder / 'mlflow.db'}"}
        environment |= {"NUMBA_CACHE_DIR": str(folder / "cache")} if own_cache else {}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode

        def run(*command: str) -> str:
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            return done.stdout + done.stderr

        yield folder, run


def waiting(options: Options):
    with _scratch(own_cache=True) as (folder, run):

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

        before = {path: path.stat().st_mtime_ns for path in folder.rglob("*.nbc")}
        run(NEUROEVO, "-m", "hydra/launcher=joblib", "seed=1,2", *small[1:])
        after = {path: path.stat().st_mtime_ns for path in folder.rglob("*.nbc")}
        yield row(
            "a later sweep's workers compile nothing", "", met=bool(before) and after == before
        )


def sweep(options: Options):
    size, generations = MEDIUM._replace(rows=options.rows(MEDIUM.rows)), options.rows(3_000)
    x, y = table(size.rows, size.inputs)
    regressor = size.regressor("de", generations, threads=1)
    size.regressor("de", 1).fit(x, y)  # so that nothing below compiles
    command = (
        f"problem=regression problem.train=train.csv problem.test=test.csv problem.outputs=[y] "
        f"algorithm=de algorithm.population={size.individuals} network.nodes={size.nodes} "
        f"network.activations=[tanh] threads=1 {NO_FIGURES}"
    ).split()
    with _scratch(own_cache=False) as (folder, run):
        header = ",".join([*(f"x{i}" for i in range(size.inputs)), "y"])
        for name, rows in (("train", np.hstack([x, y])), ("test", np.hstack([x, y])[:50] / 2)):
            np.savetxt(folder / f"{name}.csv", rows, delimiter=",", header=header, comments="")
        run(NEUROEVO, *command, f"budget.generations={generations}")
        result = json.loads(min(folder.glob("outputs/**/result.json")).read_text())
        estimator, _ = timed(lambda: regressor.fit(x, y))
        assert result["evaluations"] == regressor.n_evaluations_
        case = f"{size}, {generations:,} generations"
        yield slower(
            "a tracked `de` search, beside `fit`", case, result["seconds"], estimator, None
        )

        def on_two_and_one(count: int) -> np.ndarray:
            jobs = NEUROEVO, "-m", *command, f"budget.generations={count}", "seed=1,2,3,4"
            launchers = ("hydra/launcher=joblib", "hydra.launcher.n_jobs=2"), ()
            return np.array([timed(functools.partial(run, *jobs, *each))[0] for each in launchers])

        idle, whole = on_two_and_one(0), on_two_and_one(8 * generations)
        case = f"4 runs of {size}, {8 * generations:,} generations"
        for work, (two, one), must in (
            ("the whole command on two workers", whole, 1.7),
            ("its start-up and report: the same at 0 generations", idle, None),
            ("the rest", whole - idle, 1.7),
        ):
            yield faster(work, case, two, "one worker", one, must)
