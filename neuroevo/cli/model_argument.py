"""The MODEL argument of `predict` and `export`."""

import argparse
import re
from pathlib import Path

from neuroevo.common.errors import require
from neuroevo.tracking.messages import warn

# Where runs are by default, and where hydra.run.dir usually puts them.
_RUN_FOLDERS = ("outputs/**", "multirun/**", ".", "*", "*/*")
_RUN = re.compile(r"(?:runs:/)?([0-9a-f]{32})(?:/(.*))?")


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    """Add the positional argument `model`."""
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="latest, a model file, a run's folder, or an MLflow run: ID, runs:/ID or "
        "ID/sizes/12.json",
    )


def model_path(given: str) -> Path:
    """The model's file. Only a run's id opens the MLflow store."""
    path = Path(given)
    if given == "latest" and not path.exists():
        results = [file for each in _RUN_FOLDERS for file in Path().glob(f"{each}/result.json")]
        models = [m for file in results if (m := file.with_name("model.json")).is_file()]
        require(models, "No run below this folder has a model. Fit one, or name a model's file.")
        path = max(models, key=lambda model: model.stat().st_mtime_ns)
        warn(f"The latest model is {path}.")
    elif not path.exists() and (run := _RUN.fullmatch(given)):
        from neuroevo.tracking.store import open_client, run_folder

        path = run_folder(open_client(), run[1]) / (run[2] or "")
    return path / "model.json" if path.is_dir() else path
