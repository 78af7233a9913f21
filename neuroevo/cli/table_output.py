"""Writing columns of numbers in the format that a file's suffix names."""

from __future__ import annotations

import contextlib
import csv
import io
import sys
from pathlib import Path
from typing import BinaryIO

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import require
from neuroevo.common.files import replacing
from neuroevo.common.limits import check_limit
from neuroevo.common.text import csv_text, printable

Columns = list[tuple[str, Floats]]
_SHEET_ROWS = 1_048_575
_TEXT = {"": ",", ".csv": ",", ".txt": ",", ".dat": ",", ".out": ",", ".tsv": "\t"}


def check_suffix(out: Path) -> None:
    """Refuse a name that promises a format which is not written."""
    require(
        out.suffix.lower() in (*_TEXT, ".xlsx", ".parquet", ".pq"),
        f"{out.suffix} files are not written. End the name in .csv, .tsv, .xlsx or .parquet.",
    )


def write_columns(out: Path | None, columns: Columns) -> None:
    """Replace `out` in one step, or print CSV."""
    import pyarrow as pa
    import pyarrow.csv  # much faster than pandas at writing numbers

    suffix = out.suffix.lower() if out else ""
    names = [name for name, _ in columns]
    table = pa.table([values for _, values in columns], names=names)
    with replacing(out) if out else contextlib.nullcontext(sys.stdout.buffer) as file:
        if suffix in _TEXT:
            # A missing value is nan: readers skip an empty line, which would shift the rows.
            header = io.StringIO()
            csv.writer(header, delimiter=_TEXT[suffix]).writerow(map(csv_text, names))
            file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
            options = pyarrow.csv.WriteOptions(include_header=False, delimiter=_TEXT[suffix])
            pyarrow.csv.write_csv(table, file, options)
        elif suffix == ".xlsx":
            _write_workbook(file, names, np.column_stack([values for _, values in columns]))
        else:
            import pyarrow.parquet

            pyarrow.parquet.write_table(table, file)


def _write_workbook(file: BinaryIO, names: list[str], values: Floats) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    check_limit("rows for a sheet", len(values), _SHEET_ROWS, "Write .csv or .parquet.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Predictions")
    header = [WriteOnlyCell(sheet, printable(name)) for name in names]
    for cell in header:
        cell.data_type = "s"  # or a name that starts with = would be a formula
    sheet.append(header)
    for row in values:
        sheet.append([float(value) if np.isfinite(value) else "#N/A" for value in row])
    book.save(file)
