"""The records that are being checked, with the cells that were found to be bad."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.text import first_few
from neuroevo.data.checks.signals import standardised
from neuroevo.data.checks.suspects import bridged
from neuroevo.data.dataset import DEFAULT_MAX_LAG, Record

# Up to this many bad samples of an input in a row are bridged, so that a free run goes on.
_LONGEST_BRIDGE = 5


class Log:
    """Records as one array of rows x signals, with an empty row after each."""

    def __init__(self, records: Sequence[Record], n_inputs: int) -> None:
        self.records, self.n_inputs = records, n_inputs
        self.starts = np.cumsum([0, *(len(record) + 1 for record in records)])
        width = n_inputs + records[0].outputs.shape[1]
        self.values = np.full((self.starts[-1], width), np.nan, order="F")
        self.ignored = np.zeros(len(self.values), np.bool_)
        for record, start in zip(records, self.starts, strict=False):
            rows = slice(start, start + len(record))
            self.values[rows] = np.hstack([record.inputs, record.outputs])
            if record.weights is not None:
                self.ignored[rows] = record.weights == 0
        self.bad = np.zeros(self.values.shape, np.bool_)

    def signals(self, dynamic: bool, without: Bools | None = None) -> tuple[Floats, Floats]:
        """The inputs and outputs as they stand, standardised."""
        values = self._mended(dynamic, self.bad if without is None else self.bad | without)
        values[self.ignored, self.n_inputs if dynamic else 0 :] = np.nan
        values = standardised(values)
        return values[:, : self.n_inputs], values[:, self.n_inputs :]

    def mended_records(self, dynamic: bool) -> tuple[Record, ...]:
        """The records without their bad cells."""
        if not self.bad.any():
            return tuple(self.records)
        pieces = np.split(self._mended(dynamic, self.bad), self.starts[1:-1])
        return tuple(
            replace(
                record,
                inputs=np.ascontiguousarray(piece[:-1, : self.n_inputs]),
                outputs=np.ascontiguousarray(piece[:-1, self.n_inputs :]),
            )
            for record, piece in zip(self.records, pieces, strict=True)
        )

    def _mended(self, dynamic: bool, bad: Bools) -> Floats:
        values = np.where(bad, np.nan, self.values)
        for i in np.flatnonzero(bad[:, : self.n_inputs].any(axis=0)) if dynamic else ():
            values[:, i] = _with_bridges(values[:, i], bad[:, i])
        return values

    def places(self, cells: Bools) -> str:
        """How many of these cells there are, and the first rows that hold them."""
        rows = np.flatnonzero(cells.any(axis=1))
        shown = []
        for row in rows[:6]:
            index = int(np.searchsorted(self.starts, row, side="right")) - 1
            record = self.records[index]
            number = record.row_numbers[row - self.starts[index]]
            where = f" of {record.name or f'record {index + 1}'}" if len(self.records) > 1 else ""
            shown.append(f"{number}{where}")
        return f"row{'s' if len(rows) > 1 else ''} {first_few(shown, len(rows))}"


def _with_bridges(column: Floats, bad: Bools) -> Floats:
    """Bridge an input's short runs of bad samples, where that is safer than ending the stretch."""
    known = np.isfinite(column)
    if len(values := column[known]) < 3:
        return column
    gap = np.cumsum(known)  # each is numbered by the known rows before it
    is_short = np.bincount(gap, ~known) <= _LONGEST_BRIDGE
    is_short[gap[~known & ~bad]] = is_short[0] = is_short[-1] = False
    doubt = np.abs(np.diff(values, prepend=0, append=0)) + np.median(np.abs(np.diff(values, 2)))
    is_safe = doubt < 0.1 * np.ptp(values)
    # A new stretch costs a warm-up, and too many would leave nothing to learn from.
    if 2 * DEFAULT_MAX_LAG * len(np.unique(gap[bad & ~is_safe[gap]])) > len(values):
        is_safe[:] = True
    return bridged(column, bad & (is_short & is_safe)[gap])
