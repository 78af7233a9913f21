"""Records and names from the arrays, lists and DataFrames that Python callers pass."""

from __future__ import annotations

from typing import Any

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import require


def column_names(X: Any, y: Any, letter: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those of DataFrames and Series, if they tell all the columns apart, or else made up."""

    def plain(letter: str, count: int) -> tuple[str, ...]:
        return (letter,) if count == 1 else tuple(f"{letter}{i}" for i in range(count))

    inputs, outputs = plain(letter, _width(X)), plain("y", _width(y))
    for names in (
        (own_names(X) or inputs, own_names(y) or outputs),
        (own_names(X) or inputs, plain("output", len(outputs))),
    ):
        if len({*names[0], *names[1]}) == len(inputs + outputs):
            return names
    return inputs, outputs


def own_names(values: Any) -> tuple[str, ...]:
    """The names of a DataFrame's columns or of a Series, if they are text."""
    names = list(values.columns) if hasattr(values, "columns") else [getattr(values, "name", 0)]
    return tuple(map(str, names)) if all(isinstance(name, str) for name in names) else ()


def refuse_other_names(values: Any, names: tuple[str, ...], what: str) -> None:
    """Refuse a DataFrame with named columns, unless all of `names` are among them."""
    if hasattr(values, "columns") and (given := own_names(values)):
        missing = ", ".join(repr(name) for name in names if name not in given)
        require(not missing, f"The {what} lack the columns {missing}. Add or rename them.")


def row_weights(given: Any, n_rows: int) -> Floats | None:
    """A checked `sample_weight`: None, one number, or one for each row."""
    if given is None:
        return None
    weights = np.array(given, np.float64)
    require(
        weights.shape in ((), (n_rows,)),
        f"sample_weight has the shape {weights.shape}. Give one weight for each of {n_rows} rows.",
    )
    require(
        (np.isfinite(weights) & (weights >= 0)).all(),
        "sample_weight holds a value that is negative or not finite. Give weights of 0 or more.",
    )
    return np.full(n_rows, weights)


def is_several(values: Any) -> bool:
    """A list of arrays is several records. A list of numbers, or of lists of them, is one."""
    return isinstance(values, list | tuple) and any(getattr(each, "ndim", 0) for each in values)


def record_pairs(X: Any, y: Any) -> list[tuple[Any, Any]]:
    """Each record's inputs and outputs. A side that is None is None for all."""
    if not (is_several(X) or is_several(y)):
        return [(X, y)]
    count = len(X if is_several(X) else y)
    sides = [[None] * count if side is None else side for side in (X, y)]
    require(
        all(isinstance(side, list | tuple) and len(side) == count for side in sides),
        f"There are {count} records, so the inputs and the outputs must both be lists of {count}.",
    )
    return list(zip(*sides, strict=True))


def _width(values: Any) -> int:
    if values is None:
        return 0
    shape = values.shape if hasattr(values, "shape") else np.asarray(values).shape
    return int(shape[1]) if len(shape) > 1 else 1
