"""From the arrays, lists and DataFrames that callers pass to checked float64 columns."""

import re
from typing import Any

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import NeuroevoError, require

# What columns are called that came with no names.
_MADE_UP = re.compile(r"(u|x|y|output)?\d*")


def as_record(
    inputs: Any, outputs: Any, input_names: tuple[str, ...], output_names: tuple[str, ...]
) -> tuple[Floats, Floats]:
    """Inputs, which may be None if there are none, and as many rows of outputs."""
    measured = as_columns(outputs, output_names, "outputs")
    driving = as_columns(len(measured) if inputs is None else inputs, input_names, "inputs")
    require(
        len(driving) == len(measured),
        f"There are {len(driving)} rows of inputs and {len(measured)} of outputs. "
        "Pass as many of each.",
    )
    return driving, measured


def as_columns(values: Any, names: tuple[str, ...], what: str) -> Floats:
    """Rows x names. A DataFrame is matched by name, unless one side has no names of its own."""
    if not names and isinstance(values, int | np.integer):
        return np.empty((values, 0))
    columns = list(getattr(values, "columns", ()))
    if columns and set(names) <= set(columns):
        values = values[list(names)]
    elif set(names) & set(columns) or (
        any(isinstance(column, str) for column in columns)
        and not all(map(_MADE_UP.fullmatch, names))
    ):
        missing = ", ".join(repr(name) for name in names if name not in columns)
        raise NeuroevoError(f"The {what} lack the columns {missing}. Add or rename them.")
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise NeuroevoError(f"The {what} must be a table of numbers: {error}") from error
    if array.ndim == 1 and len(names) == 1:
        array = array[:, None]
    require(
        array.ndim == 2 and array.shape[1] == len(names),
        f"The {what} must be rows x {len(names)} ({', '.join(names)}), not of shape {array.shape}.",
    )
    # A unit that saturates would turn infinity into a number that looks right.
    require(not np.isinf(array).any(), f"The {what} hold an infinite value. Remove it.")
    return array


def as_vector(values: Any, size: int, what: str) -> Floats:
    """A new flat array for one sample. A row, a column or a lone number will do."""
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise NeuroevoError(f"The {what} must be numbers: {error}") from error
    if array.size != size:  # not `require`, whose message would slow a loop of steps
        raise NeuroevoError(f"The {what} of this model must be {size} numbers, not {array.size}.")
    return array.ravel()
