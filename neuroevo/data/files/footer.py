"""Totals and remarks below the data, which would pass for measurements."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.data.files.cells import kind_of
from neuroevo.data.files.table import Table

_MOST_ROWS = 30
_SPREADS = [np.std, partial(np.std, ddof=1), np.min, np.max]
_STATISTICS: list[Any] = [np.sum, np.mean, np.median, len, *_SPREADS]


def without_footer(table: Table) -> Table:
    """Drop the rows at the end that are empty, or that their labels or sums show to be no data."""
    filled = np.flatnonzero(table.frame.notna().any(axis=1))
    end = len(filled)
    for count in range(len(filled) - 1, max(0, len(filled) - _MOST_ROWS), -1):
        above, row = table.rows(slice(filled[count - 1] + 1)), table.frame.iloc[filled[count]]
        kinds = [_kind(cell) for cell in row.where(row.notna(), "")]
        first = next((i for i, kind in enumerate(kinds) if kind != "empty"), 0)
        known = above.column(first).dropna()
        usual = set(map(_kind, [*known.iloc[:9], *known.iloc[:-_MOST_ROWS].iloc[-200:]]))
        texts = [i for i, kind in enumerate(kinds) if kind == "text"]
        labels = [i for i in texts if not (above.column(i) == row.iloc[i]).any()]
        # Among the names in a column of text, only a row's numbers can give it away.
        is_unlike = kinds[first] not in {*usual, "empty"} and (usual or first in labels)
        stands_out = is_unlike or (first in labels and "number" not in kinds)
        # One row may equal a mean by chance, so all those after it must be statistics too.
        rest = (table.frame.iloc[each] for each in filled[count:end])
        is_block = labels and all(_equals(above, each, _STATISTICS, False) for each in rest)
        if stands_out or is_block or _equals(above, row, [np.sum], True):
            end = count
        elif not labels:
            break
    kept = table.rows(slice(filled[end - 1] + 1 if end else 0))
    if end == len(filled):
        return kept
    shown = ", ".join(repr(str(table.frame.iloc[row].dropna().iloc[0])) for row in filled[end:])
    note = f"Left out totals or remarks at the end of {Path(table.source).name}: {shown[:80]}."
    return replace(kept, notes=(*table.notes, note))


def _kind(cell: object) -> str:
    """The percentage that labels a quantile is no plain number."""
    return "share" if (text := str(cell).strip()).endswith("%") else kind_of(text)


def _equals(above: Table, row: Any, statistics: list[Any], must_stand_out: bool) -> bool:
    """Whether all a row's numbers are one statistic of the rows above, and no usual value."""
    is_telling = False
    for position, cell in enumerate(row):
        column = above.column(position)
        if statistics and column.dtype.kind in "fiu" and cell == cell and column.count() > 2:
            values = column.dropna().to_numpy(np.float64)
            margin = 0.005 * values.std()
            statistics = [each for each in statistics if abs(each(values) - cell) <= margin]
            is_new = np.sum(values == cell) < 2 and not must_stand_out
            is_telling |= is_new or not values.min() <= cell <= values.max()
    return is_telling and bool(statistics)
