"""A model in forms that need no neuroevo. All are written from one `Description`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from neuroevo.common.errors import require, unknown_name
from neuroevo.common.files import write_atomically
from neuroevo.common.settings import check_range
from neuroevo.network.export import code, mathematics
from neuroevo.network.export.c_source import c_source
from neuroevo.network.export.fmu import fmu
from neuroevo.network.export.rounding import largest_difference
from neuroevo.network.model_file import EXPORT_SUFFIXES

if TYPE_CHECKING:
    from neuroevo.network.model import Model

_FOR_READING = {"equation": mathematics.equation, "latex": mathematics.latex}
_SCRIPTS = {"python": code.python, "matlab": code.matlab}
_TYPED = ("c", "onnx", "fmu")
FORMATS = (*_FOR_READING, *_SCRIPTS, *_TYPED)
PRECISIONS = ("float64", "float32")


class Exported(NamedTuple):
    """A written file, and by output the largest difference from the model if it is rounded."""

    path: Path
    largest_difference: dict[str, float]


def write(
    model: Model, path: Path, form: str | None, digits: int | None, precision: str
) -> Exported:
    """Export to a file, whose stem names the functions and whose suffix may give the format."""
    form = form or EXPORT_SUFFIXES.get(path.suffix.lower(), "")
    require(
        form,
        f"The suffix of {path} names no format. Give the format, or one of: "
        + ", ".join(EXPORT_SUFFIXES),
    )
    write_atomically(path, export(model, form, path.stem, digits, precision))
    return Exported(path, differences(model, precision))


def differences(model: Model, precision: str) -> dict[str, float]:
    """By output, how far an export of this precision strays from the model. Empty for float64."""
    if precision == "float64":
        return {}
    return dict(zip(model.output_names, largest_difference(model, precision).tolist(), strict=True))


def export(
    model: Model,
    form: str,
    name: str = "model",
    digits: int | None = None,
    precision: str = "float64",
) -> bytes:
    """The content of the file. Functions take `name`; `digits` rounds a form meant for reading."""
    if form not in FORMATS:
        raise unknown_name("format", form, list(FORMATS))
    if precision not in PRECISIONS:
        raise unknown_name("precision", str(precision), list(PRECISIONS))
    require(
        precision == "float64" or form in _TYPED,
        f"The format {form} has no {precision}. Leave out precision, or choose one of: "
        f"{', '.join(_TYPED)}.",
    )
    check_range("digits", digits, 1, 17)
    description = model.update.description
    if form in _FOR_READING:
        return _FOR_READING[form](description, digits).encode()
    require(digits is None, f"The format {form} keeps every digit. Leave out digits.")
    if form in _SCRIPTS:
        return _SCRIPTS[form](description, name).encode()
    if form == "onnx":
        from neuroevo.network.export.onnx_graph import onnx_model  # onnx loads slowly

        return bytes(onnx_model(description, name, precision).SerializeToString())
    if form == "fmu":
        return fmu(description, name, precision)
    return c_source(description, name, precision).encode()
