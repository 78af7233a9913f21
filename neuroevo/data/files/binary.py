"""Excel workbooks, Parquet files and MATLAB files."""

from __future__ import annotations

import contextlib
import itertools
import math
import warnings
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroevo.common.errors import NeuroevoError, require, unknown_name
from neuroevo.common.limits import check_table_size
from neuroevo.data.files.cells import plain_name
from neuroevo.data.files.header import HEAD_ROWS, Header, NoNumbersError, find_header
from neuroevo.data.files.options import FileOptions, how_to_set
from neuroevo.data.files.table import Table


@contextlib.contextmanager
def _library_errors(kind: str) -> Iterator[None]:
    """The libraries raise errors of a dozen types on a damaged file."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and other parts that we do not read
            yield
    except (NeuroevoError, MemoryError, PermissionError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:100]
        raise NeuroevoError(f"It is not a readable {kind} ({reason}). Save it again.") from None


def read_workbook(path: Path, wanted: Collection[object], options: FileOptions) -> Table:
    """Read the sheet that is named, or else the only one that holds the wanted columns."""
    import openpyxl

    with _library_errors("Excel workbook"), path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheet, header = _choose_sheet(book.worksheets, wanted, options)
        skipped = (options.skip_rows or 0) + header.data_start
        rows: list[tuple[Any, ...]] = []
        width = len(header.names)
        for row in _sheet_rows(sheet, skipped):
            rows.append(row)
            width = max(width, len(row))
            check_table_size(len(rows), width)
    frame = pd.DataFrame(rows).reindex(columns=range(width))
    return Table(
        str(path),
        frame,
        header.names,
        options,
        lambda row: skipped + row + 1,
        notes=header.notes(path),
    )


def _sheet_rows(sheet: Any, skipped: int) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # many programs store wrong ones
    for row in sheet.iter_rows(min_row=skipped + 1, values_only=True):
        # Cells that are only formatted can reach to the sheet's edge.
        yield tuple(row[: max((i + 1 for i, c in enumerate(row) if c is not None), default=0)])


def _choose_sheet(
    sheets: list[Any], wanted: Collection[object], options: FileOptions
) -> tuple[Any, Header]:
    if options.sheet is None:
        chosen = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    else:
        chosen = [s for s in sheets if plain_name(s.title) == plain_name(options.sheet)]
        chosen = chosen or [s for i, s in enumerate(sheets) if str(i) == str(options.sheet)]
        if not chosen:
            raise unknown_name("sheet", options.sheet, [sheet.title for sheet in sheets])
    tables = []
    for sheet in chosen:
        head = list(itertools.islice(_sheet_rows(sheet, options.skip_rows or 0), HEAD_ROWS))
        width = max(map(len, head), default=0)
        rows = [
            ["" if cell is None else str(cell).strip() for cell in row] + [""] * (width - len(row))
            for row in head
        ]
        with contextlib.suppress(NoNumbersError):
            tables.append((sheet, find_header(rows, wanted, options)))
    require(tables, "No sheet holds numbers. If they are formulas, save it from a spreadsheet.")
    names = {plain_name(name) for name in wanted}
    fitting = [t for t in tables if names <= set(map(plain_name, t[1].names))] or tables
    require(
        len(fitting) == 1,
        f"Several sheets hold a table: {', '.join(repr(sheet.title) for sheet, _ in fitting)}. "
        f"Choose one with {how_to_set('sheet', 'NAME')}.",
    )
    return fitting[0]


def read_parquet(path: Path, wanted: Collection[object], options: FileOptions) -> Table:
    """Read every column, the stored index included."""
    import pyarrow.parquet

    with _library_errors("Parquet file"), pyarrow.parquet.ParquetFile(path) as file:
        check_table_size(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas(ignore_metadata=True)
    return Table(str(path), frame, tuple(name.strip() for name in frame.columns), options)


def read_matlab(path: Path, wanted: Collection[object], options: FileOptions) -> Table:
    """Vectors are columns. A matrix `m` gives `m[0]`, `m[1]`, and a struct `s` gives `s.field`."""
    import scipy.io

    with _library_errors("MATLAB file"), path.open("rb") as file:
        require(
            scipy.io.matlab.matfile_version(file)[0] < 2,
            "It is in MATLAB's format 7.3, which is not read. Save it with save(..., '-v7').",
        )
        _check_shapes([shape for _, shape, _ in scipy.io.whosmat(file)])
        arrays = dict(_matlab_arrays(scipy.io.loadmat(file, simplify_cells=True), ""))
    require(arrays, "It holds no numeric vector or matrix. Save the signals as plain arrays.")
    _check_shapes([array.shape for array in arrays.values()])
    columns: dict[str, pd.Series[Any]] = {}
    for name, array in arrays.items():
        # Samples run along the longer side.
        signals = np.atleast_2d(array.T if len(array) >= array.shape[-1] else array)
        for number, signal in enumerate(signals):
            native = signal.astype(signal.dtype.newbyteorder("="))
            columns[name if array.ndim == 1 else f"{name}[{number}]"] = pd.Series(native)
    return Table(str(path), pd.DataFrame(columns), tuple(columns), options)


def _check_shapes(shapes: list[tuple[int, ...]]) -> None:
    sizes = [shape for shape in shapes if math.prod(shape) > 1]
    n_columns = sum(math.prod(shape) // max(shape) for shape in sizes)
    check_table_size(max(map(max, sizes), default=0), n_columns)


def _matlab_arrays(variables: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    """Scalars, text and the file's own entries are not signals."""
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _matlab_arrays(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and not name.startswith("__"):
            is_signal = value.dtype.kind in "fiubc" and value.ndim in (1, 2) and value.size > 1
            if is_signal:
                yield prefix + name, value
