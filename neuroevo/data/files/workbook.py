"""Workbooks of Excel and OpenDocument."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from neuroevo.common.errors import require, unknown_name
from neuroevo.common.limits import check_table_size
from neuroevo.data.files.cells import plain_name
from neuroevo.data.files.header import HEAD_ROWS, NoNumbersError, find_header
from neuroevo.data.files.options import FileOptions, how_to_set
from neuroevo.data.files.table import Table


def read_workbook(path: Path, wanted: Collection[object], options: FileOptions) -> Table:
    """Read the sheet that is named, or else the only one that holds the wanted columns."""
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if options.sheet is not None:
        titles = [s.name for s in sheets if plain_name(s.name) == plain_name(options.sheet)]
        titles = titles or [s.name for i, s in enumerate(sheets) if str(i) == str(options.sheet)]
        if not titles:
            raise unknown_name("sheet", options.sheet, [sheet.name for sheet in sheets])
    skipped, found = options.skip_rows or 0, []
    for title in titles:
        sheet = book.get_sheet_by_name(title)
        head = [list(map(_text, row)) for row in _rows(sheet, skipped + HEAD_ROWS)[skipped:]]
        with contextlib.suppress(NoNumbersError):
            found.append((sheet, find_header(head, wanted, options)))
    require(found, "No sheet holds numbers. If they are formulas, save it from a spreadsheet.")
    names = set(map(plain_name, wanted))
    fitting = [each for each in found if names <= set(map(plain_name, each[1].names))] or found
    require(
        len(fitting) == 1,
        f"Several sheets hold a table: {', '.join(repr(sheet.name) for sheet, _ in fitting)}. "
        f"Choose one with {how_to_set('sheet', 'NAME')}.",
    )
    sheet, header = fitting[0]
    check_table_size(sheet.total_height, sheet.total_width)
    first, rows = skipped + header.data_start, _rows(sheet)
    frame = pd.DataFrame([[cell if cell != "" else None for cell in row] for row in rows[first:]])
    # One empty row is a sheet's blank line. Several, or one in a single column, are missing values.
    filled = frame.notna().any(axis=1)
    is_blank = ~filled & filled.shift(fill_value=True) & filled.shift(-1, fill_value=True)
    is_blank &= sheet.width > 1
    lines = (first + 1 + frame.index[~is_blank]).tolist()
    frame = frame[~is_blank].reset_index(drop=True)
    notes = header.notes + (f"Passed over {is_blank.sum()} empty row(s).",) * bool(is_blank.any())
    return Table(str(path), frame, header.names, options, lines.__getitem__, notes=notes)


def _rows(sheet: Any, count: int | None = None) -> list[list[Any]]:
    rows = sheet.to_python(False, count, preserve_errors=True, empty_as_none=True)
    return [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows]


def _text(cell: object) -> str:
    """A sheet stores whole numbers as floats."""
    return "" if cell is None else f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()
