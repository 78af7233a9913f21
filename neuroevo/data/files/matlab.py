"""MATLAB files of any version. A saved workspace holds much besides the signals."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import matio
import numpy as np
import pandas as pd

from neuroevo.common.errors import require
from neuroevo.common.limits import check_table_size
from neuroevo.data.files.cells import plain_name
from neuroevo.data.files.options import FileOptions
from neuroevo.data.files.table import Table

# What nobody asked for may be a clock or a default input. It is read only up to these sizes.
_SPARE_COLUMNS, _SPARE_VALUES = 1000, 50_000_000


def read_matlab(path: Path, wanted: Collection[object], options: FileOptions) -> Table:
    """Vectors are columns. A matrix `m` gives `m[0]`, `m[1]`, and a struct `s` gives `s.field`."""
    asked = {plain_name(name) for name in wanted}
    asked |= {re.sub(r"\[\d+\]$", "", name) for name in asked}
    roots = {re.split(r"[.\[]", name)[0] for name in asked}
    arrays: dict[str, np.ndarray] = {}
    for name, (shape, _) in matio.whosmat(path).items():
        is_asked, size = plain_name(name) in roots, math.prod(shape)
        if is_asked:
            check_table_size(max(shape), size // max(*shape, 1))
        if is_asked or size <= _SPARE_VALUES:
            with contextlib.nullcontext() if is_asked else contextlib.suppress(Exception):
                value = matio.load_from_mat(path, variable_names=[name])[name]
                arrays.update(_signals(name, value, asked))
    lengths = [array.shape[1] for name, array in arrays.items() if plain_name(name) in asked]
    columns: dict[str, pd.Series[Any]] = {}
    for name, array in arrays.items():
        fits = len(columns) + len(array) <= _SPARE_COLUMNS
        if plain_name(name) in asked or (fits and array.shape[1] <= max(lengths or [math.inf])):
            for number, signal in enumerate(array.astype(array.dtype.newbyteorder("="))):
                columns[name if len(array) == 1 else f"{name}[{number}]"] = pd.Series(signal)
    require(columns, "It holds no numeric vector or matrix. Save the signals as plain arrays.")
    check_table_size(max(map(len, columns.values())), len(columns))
    return Table(str(path), pd.DataFrame(columns), tuple(columns), options)


def _signals(name: str, value: Any, asked: set[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Each array inside a variable as signals x samples, which run along its longer side."""
    if isinstance(value, pd.DataFrame):  # a table or a timetable
        for field, column in value.reset_index(drop=value.index.dtype.kind not in "Mm").items():
            yield from _signals(f"{name}.{field}", column.to_numpy(), asked)
    elif isinstance(value, np.void) and (fields := value.dtype.names):
        # Simulink keeps a signal's values beside its label, by which it may be asked for.
        label = "".join(map(str, np.ravel(value["label"]))) if "label" in fields else ""
        for field in fields:
            by_label = field == "values" and plain_name(label) in asked
            yield from _signals(label if by_label else f"{name}.{field}", value[field], asked)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "VO":  # structs or cells
        for number, each in enumerate(value.flat[:_SPARE_COLUMNS]):
            yield from _signals(name if value.size == 1 else f"{name}[{number}]", each, asked)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "fiubcMm" and value.size > 1:
        array = np.atleast_2d(value.squeeze())
        if array.ndim == 2:
            yield name, array.T if len(array) >= array.shape[1] else array
