"""The `neuroevo` command. It imports only the subcommand that is asked for."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence

import neuroevo
from neuroevo.cli.process import prepare_process
from neuroevo.common.errors import NeuroevoError
from neuroevo.tracking.messages import INTERRUPTED, one_line, warn

# Each command's module here, which has `main(arguments) -> int`. Anything else is a run.
SUBCOMMANDS = {name: name for name in ("fit", "predict", "export", "figures", "report", "ui")}
SUBCOMMANDS["list"] = "listing"  # a module called `list` would hide the built-in in this file

HELP = """\
neuroevo: small neural networks trained by evolution

Fit a model to a file, and use it
  neuroevo fit data.csv --output strength
  neuroevo fit train.csv --input u --output y --dynamic --test test.csv
  neuroevo predict MODEL FILE -o predictions.csv  MODEL: model.json or a run id
  neuroevo export MODEL --format c -o model.c

Run and compare algorithms, with Hydra's overrides
  neuroevo algorithm=debp problem=lin_lee seed=1 budget.generations=200
  neuroevo -m algorithm=de,debp,pso problem=lin_lee repeats=30
  neuroevo -m experiment=demo hydra/launcher=joblib resume=true
  neuroevo --plugin cauchy.py -m algorithm=de mutation=de_rand_1,cauchy

Look at the results (in MLFLOW_TRACKING_URI, or else ./mlflow.db)
  neuroevo report         which algorithm won the latest sweep
  neuroevo ui             browse the runs in MLflow
  neuroevo figures RUN    add figures and the MLflow model to a swept run
  neuroevo list           algorithms, operators, problems and their settings

Options of a run: -m (sweep), --plugin FILE, --config-dir DIR, --cfg job (show)
More: neuroevo COMMAND --help, neuroevo --version"""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    prepare_process()
    try:
        status = _dispatch(words)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as in `neuroevo list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (NeuroevoError, OSError, MemoryError) as error:
        if os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise
        warn(f"error: {one_line(error)}")
        return 1
    except KeyboardInterrupt:
        warn("Interrupted.")
        return INTERRUPTED


def _dispatch(words: list[str]) -> int:
    # These two flags may also stand before a subcommand.
    first = 0
    while words[first : first + 1] in (["--plugin"], ["--config-dir"]):
        first += 2
    if first < len(words) and words[first] in SUBCOMMANDS:
        module = SUBCOMMANDS[words.pop(first)]
    elif words in ([], ["help"]) or {"-h", "--help"} & set(words):
        print(HELP)
        return 0
    elif "--version" in words:
        print(f"neuroevo {neuroevo.__version__}")
        return 0
    else:
        module = "run"
    return int(importlib.import_module(f"neuroevo.cli.{module}").main(words))
