"""Tables as plain text, Markdown and CSV. Names stay text in each."""

from __future__ import annotations

import csv
import io
import re
import textwrap
from collections.abc import Callable, Iterable

from tabulate import tabulate

from neuroevo.analysis.report.tables import Cell, Marked, ReportTable
from neuroevo.common.text import csv_text


def shown(cell: Cell) -> str:
    """A cell for reading: on one line, and to four significant digits."""
    if isinstance(cell, Marked):
        digits = f"{cell.value:.3g}" if isinstance(cell.value, float) else shown(cell.value)
        return digits + cell.mark
    if isinstance(cell, float):
        return f"{cell:.4g}"
    if isinstance(cell, int):
        return f"{cell:,}"
    return "-" if cell is None else " ".join(cell.split())


def _laid_out(table: ReportTable, layout: str, written: Callable[[Cell], str]) -> str:
    keys = table.columns
    cells = [[written(row[key]) for key in keys] for row in table.rows]
    sides = ["left" if key in table.text_columns else "right" for key in keys]
    return tabulate(cells, list(map(written, keys)), layout, colalign=sides, disable_numparse=True)


def as_plain_text(table: ReportTable) -> str:
    return textwrap.indent(_laid_out(table, "plain", shown), "  ")


def _markdown_cell(cell: Cell) -> str:
    """Escape what Markdown, its tables or its formulas would act on."""
    # An underscore between two letters or digits is never emphasis.
    text = re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", shown(cell))
    return f"**{text}**" if isinstance(cell, Marked) and cell.bold else text


def as_markdown(table: ReportTable) -> str:
    caption = _markdown_cell(f"{table.caption} {table.legend}")
    return f"{caption}\n\n{_laid_out(table, 'pipe', _markdown_cell)}\n"


def as_csv(table: ReportTable) -> str:
    """With every digit of the numbers."""
    rows = table.records or [
        {key.lower().replace(" ", "_"): cell for key, cell in row.items()} for row in table.rows
    ]
    lines: list[Iterable[Cell]] = [rows[0], *(row.values() for row in rows)]
    text = io.StringIO()
    csv.writer(text).writerows(
        [csv_text(cell) if isinstance(cell, str) else cell for cell in line] for line in lines
    )
    return text.getvalue()
