"""A model in forms that need no neuroevo. All are written from one `Description`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from neuroevo.common.errors import require, unknown_name
from neuroevo.common.settings import check_range
from neuroevo.network.description import describe
from neuroevo.network.export import code, mathematics
from neuroevo.network.export.c_source import c_source

if TYPE_CHECKING:
    from neuroevo.network.model import Model

_FOR_READING = {"equation": mathematics.equation, "latex": mathematics.latex}
_SCRIPTS = {"python": code.python, "matlab": code.matlab}
_TYPED = ("c", "onnx")
FORMATS = (*_FOR_READING, *_SCRIPTS, *_TYPED)
PRECISIONS = ("float64", "float32")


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
    description = describe(model)
    if form in _FOR_READING:
        return _FOR_READING[form](description, digits).encode()
    require(digits is None, f"The format {form} keeps every digit. Leave out digits.")
    if form in _SCRIPTS:
        return _SCRIPTS[form](description, name).encode()
    if form == "onnx":
        from neuroevo.network.export.onnx_graph import onnx_model  # onnx loads slowly

        return bytes(onnx_model(description, name, precision).SerializeToString())
    return c_source(description, name, precision).encode()
