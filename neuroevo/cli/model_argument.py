"""The MODEL argument of `predict` and `export`."""

import argparse
import re
from pathlib import Path

_RUN = re.compile(r"(?:runs:/)?([0-9a-f]{32})(?:/(.*))?")


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    """Add the positional argument `model`."""
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a model file, a run's folder, or an MLflow run: ID, runs:/ID or ID/sizes/12.json",
    )


def model_path(given: str) -> Path:
    """The model's file. Only a run's id opens the MLflow store."""
    path = Path(given)
    if not path.exists() and (run := _RUN.fullmatch(given)):
        from neuroevo.tracking.store import open_client, run_folder

        path = run_folder(open_client(), run[1]) / (run[2] or "")
    return path / "model.json" if path.is_dir() else path
