"""A table as LaTeX that fits the text width of a paper, and needs only booktabs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from neuroevo.analysis.report.formats import shown
from neuroevo.analysis.report.tables import BETTER, WORSE, Cell, Marked, ReportTable
from neuroevo.common.text import latex_text

# Widths are in digits of \footnotesize. A line of the standard classes holds 78 to 81.
_LINE, _GAP = 77, 1.5
_NAME, _PROSE, _HEADING = 16, 30, 12
_PAGE = 38  # lines
_MARKS = {BETTER: r"$^{*}$", WORSE: r"$^{\dagger}$"}


class Typeset(NamedTuple):
    """A cell's source, and the room that it takes."""

    source: str
    width: float
    lines: int = 1


def as_latex(table: ReportTable) -> str:
    """For `\\input`. What is too wide or too long for one `tabular` continues in another."""
    headings = _shortened([key for key in table.columns if key != "metric"])
    columns = {key: _column(table, key, heading) for key, heading in headings.items()}
    heights = [max(cell.lines for cell in row) for row in zip(*columns.values(), strict=True)]
    metrics = [None, *(row.get("metric") for row in table.rows)]
    heights = [lines + (metrics[at] != metrics[at + 1]) for at, lines in enumerate(heights[1:])]
    parts = [
        _tabular(table, {key: columns[key] for key in keys}, rows)
        for keys in _side_by_side(table, columns)
        for rows in _pages(heights)
    ]
    if table.legend:
        legend = latex_text(table.legend).replace(WORSE, _MARKS[WORSE])
        parts.append(f"\\parbox{{\\linewidth}}{{{legend}}}\n")
    body = "\\par\\medskip\\noindent\n".join(parts)
    return (
        f"% {table.caption}\n\\begingroup\\footnotesize\\setlength{{\\tabcolsep}}{{3pt}}"
        f"\\noindent\n{body}\\par\\endgroup\n"
    )


def _shortened(names: list[str]) -> dict[str, str]:
    """Such as `de[cauchy]` and `de (factor=0.3)`, wherever that leaves no doubt."""
    short = {
        name: re.sub(r"\b[\w.]+\.(?=\w+=)|\b\w+=(?!none\b)(?=[^()]*\](?: \(|$))", "", name)
        for name in names
    }
    counts = Counter(short.values())
    return {name: each if counts[each] == 1 else name for name, each in short.items()}


def _column(table: ReportTable, key: str, heading: str) -> list[Typeset]:
    """The heading, then the cells."""
    cells = [_cell(row[key], _NAME if key in table.keys else _PROSE) for row in table.rows]
    room = int(max(_HEADING, *(cell.width for cell in cells)))
    return [_text(heading, room, "b", _side(table, key)), *cells]


def _side(table: ReportTable, key: str) -> str:
    return "l" if key in table.text_columns else "r"


def _cell(cell: Cell, room: int) -> Typeset:
    if isinstance(cell, str):
        return _text(cell, room, "t", "l")
    digits = shown(cell._replace(mark="") if isinstance(cell, Marked) else cell)
    source = digits.replace("-", "--").replace("inf", r"$\infty$")
    if not isinstance(cell, Marked):
        return Typeset(source, len(digits))
    source = rf"\textbf{{{source}}}" if cell.bold else source
    mark = rf"\rlap{{{_MARKS[cell.mark]}}}" if cell.mark in _MARKS else cell.mark
    return Typeset(source + mark, len(digits) + max(1, len(cell.mark)))


def _text(text: str, room: int, anchor: str, side: str) -> Typeset:
    """Broken into lines at signs, which LaTeX will not do. Only a very long word is cut."""
    ending = r"(?:$|(?<=[ ,=:])|(?<=\.)(?=\D)|(?<=_)(?=.{4})|(?=\[))"
    line = rf".{{1,{room}}}{ending}|.{{1,{_NAME}}}?{ending}|.{{1,{_NAME}}}"
    lines = [piece.strip() for piece in re.findall(line, shown(text))] or [""]
    width = max(sum(map(_width, line)) for line in lines)
    source = r"\\".join(map(latex_text, lines))
    if len(lines) > 1:
        source = rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{source}\end{{tabular}}"
    return Typeset(source, width, len(lines))


def _width(character: str) -> float:
    if character.isupper() or character in "mw=+%&#@<>":
        return 1.7
    return 0.8 if character in "fijlrst.,:_()[] " else 1.1 if character.isalpha() else 1


def _side_by_side(table: ReportTable, columns: dict[str, list[Typeset]]) -> Iterator[list[str]]:
    """As many columns as fit, each time after those that name the row."""
    widths = {key: _GAP + max(cell.width for cell in cells) for key, cells in columns.items()}
    names = [key for key in columns if key in table.keys]
    keys = list(names)
    for key in (key for key in columns if key not in names):
        if keys != names and sum(widths[each] for each in [*keys, key]) > _LINE:
            yield keys
            keys = list(names)
        keys.append(key)
    yield keys


def _pages(heights: Sequence[int]) -> Iterator[range]:
    first = 0
    for row in range(1, len(heights)):
        if sum(heights[first : row + 1]) > _PAGE:
            yield range(first, row)
            first = row
    yield range(first, len(heights))


def _tabular(table: ReportTable, columns: dict[str, list[Typeset]], rows: range) -> str:
    """The metric stands above the rows that show it, as a column for it would waste width."""
    body, metric = [], None
    for row in rows:
        if metric != (metric := table.rows[row].get("metric")) and metric:
            heading = rf"\makebox[0pt][l]{{\emph{{{latex_text(shown(metric))}}}}}"
            body.append([heading] + [""] * (len(columns) - 1))
        body.append([cells[row + 1].source for cells in columns.values()])
    frame = pd.DataFrame(body, columns=[cells[0].source for cells in columns.values()])
    return frame.to_latex(index=False, column_format="".join(_side(table, key) for key in columns))
