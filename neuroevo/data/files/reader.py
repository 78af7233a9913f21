"""One way in for every kind of file."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from neuroevo.common.errors import NeuroevoError, require
from neuroevo.data.files.cells import is_date_like, is_number_like
from neuroevo.data.files.options import FileOptions
from neuroevo.data.files.table import Table

_DEFAULTS = FileOptions()
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".zip", ".gz", ".npy", ".npz", ".h5")
_FOOTER_ROWS = 10
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def read_table(
    path: str | Path, wanted: Collection[object] = (), options: FileOptions = _DEFAULTS
) -> Table:
    """Read a whole file. The `wanted` names help to find its header and its sheet."""
    from neuroevo.data.files import binary, text  # they import pandas, which is slow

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
        table = _without_footer(_without_margin(read(file, wanted, options)))
        require(len(table), "It has no rows of data. Check that it is the right file.")
    except NeuroevoError as error:
        raise NeuroevoError(f"{path}: {error}") from None
    return table


def _without_margin(table: Table) -> Table:
    """Drop the nameless, empty columns that separators at the ends of rows make."""
    width = table.n_columns
    while width > 1 and not any(table.header[width - 1 :]) and table.column(width - 1).count() == 0:
        width -= 1
    return replace(table, frame=table.frame.iloc[:, :width], header=table.header[:width])


def _without_footer(table: Table) -> Table:
    """Drop empty rows, closing remarks and totals at the end, which would pass for measurements."""
    n_notes = len(table.notes) + _FOOTER_ROWS
    while len(table) and len(table.notes) < n_notes:
        if table.frame.iloc[-1].isna().all():
            filled = table.frame.notna().any(axis=1).to_numpy().nonzero()[0]
            table = table.rows(slice(filled[-1] + 1 if len(filled) else 0))
        elif label := _footer_label(table):
            note = f"Left out the row {label[:60]!r} at the end of {Path(table.source).name}."
            table = replace(table.rows(slice(-1)), notes=(*table.notes, note))
        else:
            break
    return table


def _footer_label(table: Table) -> str | None:
    """The text that shows the last row to be a total or a remark, if it is one."""
    last = table.frame.iloc[-1]
    stands_alone = table.n_columns > 1 and last.iloc[1:].isna().all()
    for position, cell in enumerate(last):
        if isinstance(cell, str) and (text := cell.strip()):
            is_remark = stands_alone and not (is_number_like(text) or is_date_like(text))
            is_label = is_remark or _SUMMARY.fullmatch(text)
            if is_label and (table.column(position) == cell).sum() == 1:
                return text
    return None
