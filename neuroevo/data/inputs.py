"""Which columns a regression takes as its inputs when the user names none."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import require
from neuroevo.data.categories import find_labels, indicators
from neuroevo.data.files.cells import kind_of, plain_name
from neuroevo.data.files.options import as_list
from neuroevo.data.files.table import Table

_SAMPLE = 1000
# Values alone cannot tell an uneven clock or an id from a quantity that the rows are sorted by.
_ID = re.compile(r"\bid\b")
_NAMELESS = re.compile(r"unnamed: \d+|index level \d+|#|")  # what programs call an index


def choose_inputs(
    table: Table, taken: Collection[int], categories: Collection[int]
) -> tuple[list[int], list[str]]:
    """The positions of the other quantities and categories, and notes that list them."""
    chosen, left_out = [], []
    for position in range(table.n_columns):
        if position in taken or table.column(position).isna().all():
            continue
        if reason := position not in categories and _objection(table, position):
            left_out.append(f"{table.name(position)} ({reason})")
        else:
            chosen.append(position)
    omitted = [f"Not used as inputs: {', '.join(left_out)}."] if left_out else []
    cause = f"{table.source} has no other column that serves as an input."
    require(chosen, " ".join([cause, *omitted, "Name the inputs with problem.inputs or --input."]))
    return chosen, [f"Inputs: {', '.join(map(table.name, chosen))}.", *omitted]


def input_numbers(
    table: Table, positions: Sequence[int], labels: Sequence[tuple[str, ...]]
) -> Floats:
    """Rows x inputs, in which each column that has labels becomes their indicators."""
    if not any(labels):
        return table.numbers_at(positions)
    return np.hstack(
        [
            indicators(table.texts_at(position), own) if own else table.numbers_at([position])
            for position, own in zip(positions, labels, strict=True)
        ]
    )


def labels_at(table: Table, position: int) -> tuple[str, ...]:
    """A column's labels if it is a category that most rows have, or else none."""
    if table.column(position).dtype.kind in "fiubmM":
        return ()
    texts = table.texts_at(position)
    return find_labels(texts) if 2 * np.count_nonzero(texts != "") >= len(table) else ()


def _objection(table: Table, position: int) -> str | None:
    column = table.column(position).dropna()
    if column.dtype.kind not in "fiub":
        sample = [str(cell).strip() for cell in column.iloc[:: len(column) // _SAMPLE + 1]]
        kinds = ["number" if cell in ("True", "False") else kind_of(cell) for cell in sample]
        # Mostly numbers makes a numeric column, whose odd cells are then reported.
        missing = sum(map(sample.count, map(str, as_list(table.options.missing))))
        if kinds.count("number") < kinds.count("text") + kinds.count("date") - missing:
            return "text or dates"
    values = table.numbers_at([position])[:, 0] if 2 * len(column) >= len(table) else np.empty(0)
    values = values[~np.isnan(values)]
    if 2 * len(values) < len(table):
        return "mostly empty"
    name = "".join(table.header[position : position + 1]) if table.header else str(position)
    return "a clock or row number" if _counts_rows(name, values) else None


def _counts_rows(name: str, values: Floats) -> bool:
    """Whether a column says when or in what order the rows were taken."""
    if len(values) < 4:
        return False
    steps = np.diff(values if values[-1] >= values[0] else values[::-1])
    is_named = bool(_NAMELESS.fullmatch(plain_name(name)) or _ID.search(plain_name(name)))
    if (values == values.round()).all() and len(np.unique(values)) == len(values):
        is_full_count = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
        if is_named or is_full_count:
            return True
    if is_named or names_time(name):
        rises = (steps >= 0).all() and np.count_nonzero(steps) > len(values) / 20 + 2
        # The rows may have been shuffled since they were logged.
        is_even = _are_even(steps) or _are_even(np.diff(np.sort(values)))
        return bool(rises or is_even or values.min() > 1e9)
    # Without a telling name: even steps from zero or later, or seconds since 1970.
    first = values.min()
    return bool((steps > 0).all() and ((first >= 0 and _are_even(steps)) or first > 1e9))


def names_time(name: str) -> bool:
    """Whether a column is called time, or by its symbol."""
    return bool(re.search(r"(?i:time)|^t($|[\W_])", name.strip()))


def _are_even(steps: Floats) -> bool:
    usual = np.median(steps)
    return bool(usual > 0 and np.mean(np.abs(steps - usual) <= 0.25 * usual) >= 0.9)
