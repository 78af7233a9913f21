"""Checking a time column: a NARX model needs evenly spaced samples."""

from __future__ import annotations

import contextlib
import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo.common.arrays import Floats, Ints
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.limits import check_table_size
from neuroevo.data.dataset import Record
from neuroevo.data.files.cells import kind_of
from neuroevo.data.files.options import how_to_set
from neuroevo.data.files.table import Table

# Shares of a step. Loggers jitter and times are rounded, so a little is normal.
_NOTED_JITTER = 0.01
_REFUSED_JITTER = 0.25


@dataclass(frozen=True, eq=False)
class Clock:
    """The sampling that a time column shows."""

    step: float  # in the column's unit, or in seconds if it holds dates
    skipped: Ints  # for each row but the last: the samples that are missing after it
    notes: list[str]

    def require_step(self, step: float, owner: str, name: str) -> None:
        """Refuse a record, called `name`, that is sampled at another rate than `owner`."""
        require(
            math.isclose(self.step, step, rel_tol=0.02),
            f"{name} has a time step of {self.step:g}, and {owner} one of {step:g}. Bring them "
            "to one rate and one unit.",
        )

    def places(self, longest_lag: int) -> Ints:
        """Where each row lies once `with_gaps` has filled in no more than any lag could bridge."""
        return np.append(0, np.cumsum(1 + np.minimum(self.skipped, longest_lag)))


def with_gaps(record: Record, places: Ints) -> Record:
    """The record with its rows at those places, and empty rows between them."""
    n_inputs, n_signals = record.inputs.shape[1], record.inputs.shape[1] + record.outputs.shape[1]
    check_table_size(int(places[-1]) + 1, n_signals)
    values = np.full((places[-1] + 1, n_signals), np.nan)
    values[places] = np.hstack([record.inputs, record.outputs])
    return Record(values[:, :n_inputs], values[:, n_inputs:], record.name)


def read_clock(table: Table, position: int) -> Clock:
    """Refuse times that are out of order or uneven. Whole missing samples are gaps."""
    if (untimed := table.column(position).isna().to_numpy()).any():
        raise NeuroevoError(f"{table.where(int(untimed.argmax()), position)} is empty. Fill it in.")
    steps = np.diff(_times(table, position))
    if not len(steps):
        setting = how_to_set("sample_time", table.column(position).iloc[0])
        raise NeuroevoError(
            f"{table.where(0, position)} is the only time in its record. If it is the time between "
            f"samples, set {setting} and name no time column."
        )
    if not (forward := steps > 0).all():
        raise NeuroevoError(
            f"Time is out of order: {table.where(int(forward.argmin()) + 1, position)} is not "
            "later than the row before. Sort the rows; if the file holds several experiments, "
            f"name the column that tells them apart with {how_to_set('group', 'NAME')}."
        )
    usual = np.quantile(steps, 0.5, method="lower")
    multiples = np.maximum(np.rint(steps / usual), 1)
    step = float(steps[multiples == 1].mean())
    jitter = np.abs(steps / step - multiples)
    if (uneven := jitter > _REFUSED_JITTER).any():
        row = int(uneven.argmax())
        raise NeuroevoError(
            f"Time is uneven: {table.where(row + 1, position)} comes {steps[row]:g} after the row "
            f"before, and the usual step is {usual:g}. Resample the data evenly; if the times are "
            f"only rounded, set {how_to_set('sample_time', 'STEP')} and name no time column."
        )
    notes, name = [], table.name(position)
    if jitter.max() > _NOTED_JITTER:
        notes.append(f"The steps of {name!r} are uneven by up to {jitter.max():.0%}.")
    if (jumps := multiples > 1).any():
        notes.append(
            f"Time is uneven: {int((multiples - 1).sum()):,} missing sample(s) split the record, "
            f"first before {table.where(int(jumps.argmax()) + 1, position)}."
        )
    return Clock(float(f"{step:.9g}"), (multiples - 1).clip(max=2**31).astype(np.int64), notes)


def _times(table: Table, position: int) -> Floats:
    """Numbers as they are, and dates or times of day in seconds."""
    column = table.column(position)
    if column.dtype.kind in "fiu" or kind_of(str(column.iloc[0])) != "date":
        return table.numbers_at([position])[:, 0]
    readings = [(each - each.iloc[0]).dt.total_seconds().to_numpy() for each in _dates(column)]

    def doubt(seconds: Floats) -> tuple[int, int, float]:
        steps = np.diff(seconds, append=np.inf)
        irregular = ~(np.abs(steps - np.median(steps)) <= _REFUSED_JITTER * np.median(steps))
        return int(np.isnan(seconds).sum()), int(irregular.sum()), seconds[-1]

    # 01/02/2024 has two readings. The right one parses throughout and is evenly spaced.
    best: Floats = min(readings, key=doubt)
    if (unread := np.isnan(best)).any():
        row = int(unread.argmax())
        raise NeuroevoError(
            f"{table.where(row, position)} holds {str(column.iloc[row])!r}, which is not a time "
            "like the others. Write times as numbers, or as in 2024-01-31 13:00:00."
        )
    return best


def _dates(column: Any) -> list[Any]:
    """Every way in which the column might be read. What does not parse is NaT."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    if column.dtype.kind in "Mm":
        return [column]
    texts = column.astype(str).str.strip()
    formats = ["ISO8601", "%H:%M", "%I:%M:%S %p"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when the day must come first
        for day_first in (False, True):
            if guess := guess_datetime_format(texts.iloc[0], dayfirst=day_first):
                formats.append(guess)
    readings: list[Any] = []
    for each in formats:
        with contextlib.suppress(ValueError):
            pd.to_datetime(texts.iloc[0], format=each)
            readings.append(pd.to_datetime(texts, format=each, errors="coerce", utc=True))
    return readings or [pd.to_timedelta(texts, errors="coerce")]
