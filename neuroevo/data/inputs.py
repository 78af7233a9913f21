"""Which columns a regression takes as its inputs when the user names none."""

from __future__ import annotations

import re
from collections.abc import Collection

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import require
from neuroevo.data.files.cells import is_empty, is_number_like, plain_name
from neuroevo.data.files.table import Table

_SAMPLE = 1000
# Names that never stand for a quantity, and names that do unless the values count along.
_BOOKKEEPING = re.compile(r"unnamed: \d+|__index_level_\d+__|time ?_?stamp|date ?_?(time)?")
_COUNTER = re.compile(r"(^|[\W_])(id|idx|index|row|no|nr|number|sample|obs|record)($|[\W_])|^#$")
_CLOCK = re.compile(r"time|date|clock|epoch|elapsed|^(t|ts|sec|secs|seconds|ms)($|[\W_])")


def choose_inputs(table: Table, taken: Collection[int]) -> tuple[list[int], list[str]]:
    """The positions of the other columns that hold quantities, and notes that list them."""
    chosen, left_out = [], []
    for position in range(table.n_columns):
        if position in taken or table.column(position).isna().all():
            continue
        if reason := _objection(table, position):
            left_out.append(f"{table.name(position)} ({reason})")
        else:
            chosen.append(position)
    omitted = [f"Not used as inputs: {', '.join(left_out)}."] if left_out else []
    cause = f"{table.source} has no other column that serves as an input."
    require(chosen, " ".join([cause, *omitted, "Name the inputs with problem.inputs or --input."]))
    return chosen, [f"Inputs: {', '.join(map(table.name, chosen))}.", *omitted]


def _objection(table: Table, position: int) -> str | None:
    column = table.column(position).dropna()
    if column.dtype.kind not in "fiub":
        sample = [str(cell).strip() for cell in column.iloc[:: len(column) // _SAMPLE + 1]]
        sample = [cell for cell in sample if not is_empty(cell, table.options)]
        # Mostly numbers makes a numeric column, whose odd cells are then reported.
        if 2 * sum(is_number_like(c) or c in ("True", "False") for c in sample) < len(sample):
            return "text or dates"
    if 2 * len(column) < len(table):
        return "mostly empty"
    values = table.numbers_at([position])[:, 0]
    values = values[~np.isnan(values)]
    if 2 * len(values) < len(table):
        return "mostly empty"
    # A column with no name among named ones is the index that a program wrote.
    name = "index" if table.header and table.name(position) == str(position) else None
    if _counts_rows(plain_name(name or table.name(position)), values):
        return "a clock or row number"
    return None


def _counts_rows(name: str, values: Floats) -> bool:
    """Whether a column says when or in what order the rows were taken."""
    if _BOOKKEEPING.fullmatch(name):
        return True
    if len(values) < 4:
        return False
    is_named = _CLOCK.search(name) or _COUNTER.search(name)
    steps = np.diff(values if values[-1] >= values[0] else values[::-1])
    if (values == values.round()).all():
        is_full_count = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
        if (is_full_count or _COUNTER.search(name)) and len(np.unique(values)) == len(values):
            return True
    if is_named:
        rises = (steps >= 0).all() and np.count_nonzero(steps) > len(values) / 20 + 2
        # The rows may have been shuffled since they were logged.
        return bool(rises or _are_even(steps) or _are_even(np.diff(np.sort(values))))
    # Without a telling name: even steps from zero or later, or seconds since 1970.
    first = values.min()
    return bool((steps > 0).all() and ((first >= 0 and _are_even(steps)) or first > 1e9))


def _are_even(steps: Floats) -> bool:
    usual = np.median(steps)
    return bool(usual > 0 and np.mean(np.abs(steps - usual) <= 0.25 * usual) >= 0.9)
