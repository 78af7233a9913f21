"""The files in a run's folder."""

from __future__ import annotations

import csv
import io
import json
import math
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.analysis.intervals import FILE_NAME as HELD_OUT_ERRORS
from neuroevo.common.files import write_atomically
from neuroevo.fit import Fit
from neuroevo.search.run import CurvePoint
from neuroevo.search.task import Task

CONFIG, RESULT, MODEL, RUN_ID = "config.json", "result.json", "model.json", "run_id.txt"
_ALWAYS = (RESULT, "curve.csv", CONFIG)


def plain(value: Any) -> Any:
    """Nested data as strict JSON can hold it. A number that is not finite becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)


def save_fit(
    folder: Path,
    fit: Fit,
    task: Task,
    result: Mapping[str, Any],
    config: Mapping[str, Any],
) -> list[Path]:
    """Write a fit's files, and return those of them that lie directly in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    own = task.files(fit.outcome)
    if MODEL in own:  # an earlier model is replaced in one step, never removed first
        write_atomically(folder / MODEL, own[MODEL])
    _remove_earlier_run(folder, keep_model=MODEL in own)
    for name in own.keys() - {MODEL}:
        (folder / name).parent.mkdir(exist_ok=True)
        write_atomically(folder / name, own[name])
    names = dict.fromkeys([*_ALWAYS, *(Path(name).parts[0] for name in own)])
    _write_json(folder / CONFIG, config)
    _write_csv(folder / "curve.csv", CurvePoint._fields, fit.curve)
    _write_json(folder / RESULT, result)  # last, so that it vouches for the others
    return [folder / name for name in names]


def add_figures_and_package(folder: Path, draw: Callable[[Path], list[Path]]) -> list[Path]:
    """Add what is too slow to make for every run of a sweep. Returns the folders made."""
    made = sorted({figure.parent for figure in draw(folder)})
    if (folder / MODEL).exists():
        from neuroevo.tracking.model_package import write_model_package

        made.append(write_model_package(folder))
    return made


def shown(path: Path, directory: Path | None = None) -> str:
    """A path as a user would type it in that directory, by default the working one."""
    directory = directory or Path.cwd()
    return str(path.relative_to(directory) if path.is_relative_to(directory) else path)


def _remove_earlier_run(folder: Path, keep_model: bool) -> None:
    """A folder that is named twice must not mix two runs' files."""
    if not all((folder / name).exists() for name in _ALWAYS):
        return
    patterns = [RESULT, RUN_ID, HELD_OUT_ERRORS, "sizes.csv", "sizes/[0-9]*.json"]
    for pattern in patterns if keep_model else [*patterns, MODEL]:
        for file in folder.glob(pattern):
            file.unlink()
    for figure in folder.glob("figures/*.png"):  # the user may keep figures here too
        from neuroevo.analysis.figures.panels import FIGURE_MARK  # matplotlib loads slowly

        if FIGURE_MARK.encode() in figure.read_bytes():
            figure.unlink()
    shutil.rmtree(folder / "mlflow_model", ignore_errors=True)


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(plain(content), indent=1, allow_nan=False).encode() + b"\n")


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    write_atomically(path, text.getvalue().encode())
