"""Tables as plain text, Markdown, CSV and LaTeX. Names stay text in each."""

from __future__ import annotations

import csv
import io
import re
import textwrap
from collections.abc import Callable

from tabulate import tabulate

from neuroevo.analysis.report.tables import Cell, ReportTable
from neuroevo.common.text import csv_text, latex_text


def shown(cell: Cell) -> str:
    """A cell for reading: on one line, and to four significant digits."""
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
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", shown(cell))


def as_markdown(table: ReportTable) -> str:
    return f"{table.caption}\n\n{_laid_out(table, 'pipe', _markdown_cell)}\n"


def as_csv(table: ReportTable) -> str:
    """With every digit of the numbers, and the same columns in every study."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(key.lower().replace(" ", "_") for key in table.rows[0])
    for row in table.rows:
        writer.writerow(csv_text(cell) if isinstance(cell, str) else cell for cell in row.values())
    return text.getvalue()


def as_latex(table: ReportTable) -> str:
    """A `tabular` for `\\input`, which needs the booktabs package."""
    import pandas as pd

    cells = pd.DataFrame(table.rows, dtype=object)[table.columns].map(_latex_cell)
    sides = "".join("l" if key in table.text_columns else "r" for key in cells)
    return f"% {table.caption}\n{cells.to_latex(index=False, column_format=sides)}"


def _latex_cell(cell: Cell) -> str:
    if not isinstance(cell, float):
        return latex_text(shown(cell))
    digits, _, exponent = shown(cell).replace("inf", r"\infty").partition("e")
    return rf"${digits} \times 10^{{{int(exponent)}}}$" if exponent else f"${digits}$"
