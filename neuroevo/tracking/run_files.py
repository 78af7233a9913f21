"""What a run's files hold."""

from __future__ import annotations

import csv
import io
import json
import math
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.fit import Fit
from neuroevo.search.run import CurvePoint
from neuroevo.search.task import Task
from neuroevo.tracking.run_folder import CONFIG, CURVE_FILE, MODEL, PACKAGE, RESULT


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


def files_of(
    fit: Fit, task: Task, result: Mapping[str, Any], config: Mapping[str, Any]
) -> dict[str, bytes]:
    """A fit's files: the most valuable first, and last the result, which vouches for the others."""
    curve = io.StringIO()
    csv.writer(curve, lineterminator="\n").writerows([CurvePoint._fields, *fit.curve])
    common = {CONFIG: _json(config), CURVE_FILE: curve.getvalue().encode(), RESULT: _json(result)}
    return task.files(fit.outcome) | common


def figures_and_package(
    files: Mapping[str, bytes], draw: Callable[[Path], list[Path]]
) -> dict[str, bytes]:
    """What is too slow to make for every run of a sweep, from the run's other files."""
    with tempfile.TemporaryDirectory(prefix="neuroevo-") as scratch:
        folder = Path(scratch)
        for name, content in files.items():
            if not name.startswith(("figures/", f"{PACKAGE}/")):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        made = draw(folder)
        if MODEL in files:
            from neuroevo.tracking.model_package import write_model_package

            made += filter(Path.is_file, write_model_package(folder).rglob("*"))
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in made}


def _json(content: Mapping[str, Any]) -> bytes:
    return json.dumps(plain(content), indent=1, allow_nan=False).encode() + b"\n"
