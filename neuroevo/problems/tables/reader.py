"""One way in for every kind of file."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from neuroevo.arrays import Floats
from neuroevo.errors import NeuroevoError, require
from neuroevo.problems.tables.options import FileOptions
from neuroevo.problems.tables.table import Table

_DEFAULTS = FileOptions()
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".zip", ".gz", ".npy", ".npz", ".h5")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def read_columns(
    path: str | Path, columns: Sequence[str | int], options: FileOptions = _DEFAULTS
) -> Floats:
    """Rows x columns, with NaN for empty cells. No row is dropped or shifted."""
    return read_table(path, columns, options).numbers(columns)


def read_table(
    path: str | Path, wanted: Collection[object] = (), options: FileOptions = _DEFAULTS
) -> Table:
    """Read a whole file. The `wanted` names help to find its header and its sheet."""
    from neuroevo.problems.tables import binary, text  # they import pandas, which is slow

    file = Path(path).expanduser()
    require(file.exists(), f"The file {path} does not exist. Check its path.")
    require(file.is_file(), f"{path} is a folder or a stream. Name a file.")
    suffix = file.suffix.lower()
    require(
        suffix not in _UNREAD,
        f"{path}: {suffix} files are not read. Save it as CSV, xlsx, Parquet or MATLAB.",
    )
    read = {
        ".xlsx": binary.read_workbook,
        ".xlsm": binary.read_workbook,
        ".parquet": binary.read_parquet,
        ".pq": binary.read_parquet,
        ".mat": binary.read_matlab,
    }.get(suffix, text.read_text)
    try:
        table = _without_footer(read(file, wanted, options))
        require(len(table), "It has no rows of data. Check that it is the right file.")
    except NeuroevoError as error:
        raise NeuroevoError(f"{path}: {error}") from None
    return table


def _without_footer(table: Table) -> Table:
    """Drop the empty rows at the end, and rows of totals, which would pass for measurements."""
    while len(table):
        last = table.frame.iloc[-1]
        if last.isna().all():
            filled = table.frame.notna().any(axis=1).to_numpy().nonzero()[0]
            table = table.rows(slice(filled[-1] + 1 if len(filled) else 0))
            continue
        labels = [
            cell
            for position, cell in enumerate(last)
            if isinstance(cell, str)
            and _SUMMARY.fullmatch(cell.strip())
            and (table.column(position) == cell).sum() == 1
        ]
        if not labels:
            break
        note = f"Left out the row {labels[0]!r} at the end of {Path(table.source).name}."
        table = replace(table.rows(slice(-1)), notes=(*table.notes, note))
    return table
