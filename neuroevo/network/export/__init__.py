"""A model in forms that need no neuroevo. All are written from one `Description`."""

from neuroevo.common.errors import require, unknown_name
from neuroevo.common.settings import check_range
from neuroevo.network.export import code, mathematics
from neuroevo.network.export.description import describe
from neuroevo.network.model import Model

_FOR_READING = {"equation": mathematics.equation, "latex": mathematics.latex}
FORMATS = (*_FOR_READING, *code.LANGUAGES, "onnx")


def export(model: Model, form: str, name: str = "model", digits: int | None = None) -> bytes:
    """The content of the file. Functions take `name`; `digits` rounds a form meant for reading."""
    if form not in FORMATS:
        raise unknown_name("format", form, list(FORMATS))
    check_range("digits", digits, 1, 17)
    description = describe(model)
    if form in _FOR_READING:
        return _FOR_READING[form](description, digits).encode()
    require(digits is None, f"The format {form} keeps every digit. Leave out digits.")
    if form == "onnx":
        from neuroevo.network.export.onnx_graph import onnx_model  # onnx loads slowly

        return bytes(onnx_model(description, name).SerializeToString())
    return code.source(description, form, name).encode()
