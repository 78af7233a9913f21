"""Tables as plain text, Markdown, CSV and LaTeX. Names stay text in each."""

from __future__ import annotations

import csv
import io
import re

from neuroevo.analysis.report.tables import Cell, Table
from neuroevo.common.text import csv_text, latex_text


def shown(cell: Cell) -> str:
    """A cell for reading: on one line, and to four significant digits."""
    if isinstance(cell, float):
        return f"{cell:.4g}"
    if isinstance(cell, int):
        return f"{cell:,}"
    return "-" if cell is None else " ".join(cell.split())


def as_plain_text(table: Table) -> str:
    columns = []
    for key in table.columns:
        cells = [key, *(shown(row[key]) for row in table.rows)]
        pad = str.ljust if key in table.text_columns else str.rjust
        width = max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return "\n".join("  " + "  ".join(line).rstrip() for line in zip(*columns, strict=True))


def markdown_text(text: str) -> str:
    """Escape what Markdown, its tables or its formulas would act on."""
    # An underscore between two letters or digits is never emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", shown(text))


def as_markdown(table: Table) -> str:
    keys = table.columns
    lines = [keys, [":--" if key in table.text_columns else "--:" for key in keys]]
    lines += [[markdown_text(shown(row[key])) for key in keys] for row in table.rows]
    return f"{table.caption}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def as_csv(table: Table) -> str:
    """With every digit of the numbers, and the same columns in every study."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(key.lower().replace(" ", "_") for key in table.rows[0])
    for row in table.rows:
        writer.writerow(csv_text(cell) if isinstance(cell, str) else cell for cell in row.values())
    return text.getvalue()


def as_latex(table: Table) -> str:
    """A `tabular` for `\\input`, which needs the booktabs package."""
    keys = table.columns
    alignment = "".join("l" if key in table.text_columns else "r" for key in keys)
    body = [" & ".join(_latex_cell(row[key]) for key in keys) + r" \\" for row in table.rows]
    lines = [
        f"% {table.caption}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(keys) + r" \\",
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _latex_cell(cell: Cell) -> str:
    if not isinstance(cell, float):
        return latex_text(shown(cell))
    digits, _, exponent = shown(cell).replace("inf", r"\infty").partition("e")
    return rf"${digits} \times 10^{{{int(exponent)}}}$" if exponent else f"${digits}$"
