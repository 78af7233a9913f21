"""Finding and reading the times of a series."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import NeuroevoError
from neuroevo.data.files.cells import kind_of
from neuroevo.data.files.table import Table
from neuroevo.data.inputs import names_time

DAY = 86_400.0
_DAY_ORDERS = (("%d", "%m"), ("%m", "%d"))
_TIMES_OF_DAY = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_ROWS_SEEN = 5000  # are enough to tell a clock


@dataclass(frozen=True, eq=False)
class Clock:
    """Each row's time, or NaN. Dates are in seconds from a midnight."""

    name: str  # as a message says it
    times: Floats
    is_dated: bool = False
    is_count: bool = False  # of samples, which shows their order and gaps but not their rate
    remedy: str = "If that is no clock, set problem.time=false (or --no-time)."


def find_clock(table: Table, given: object, taken: Collection[int]) -> Clock | None:
    """The `given` column; with None, one not `taken` that is plainly the time; with False, none."""
    if given is False:
        return None
    table = _without_remarks(table)
    if given is not None:
        return _read(table, table.position(given))
    head = table.rows(slice(_ROWS_SEEN))
    others = [position for position in range(table.n_columns) if position not in taken]
    # An index that a program wrote may stand before the clock.
    first = int(bool(table.header) and table.name(0) == "0")
    merits = {position: _merit(head, position, position <= first) for position in others}
    best = max(others, key=merits.__getitem__, default=None)
    return None if best is None or not merits[best] else _read(table, best, not merits[best][0])


def index_clock(*frames: Any) -> Clock | None:
    """The DatetimeIndex or TimedeltaIndex of the first of them that has one."""
    for frame in frames:
        index = getattr(frame, "index", None)
        if getattr(getattr(index, "dtype", None), "kind", "") in ("M", "m"):
            remedy = "To take the rows as they are, pass arrays."
            return Clock("the index", _seconds(frame.index.to_series()), True, remedy=remedy)
    return None


def _without_remarks(table: Table) -> Table:
    """Words that stand alone on a line, such as "pump on", fall in the first column."""
    first = table.column(0)
    if first.dtype.kind in "fiuMm" or table.n_columns < 2:
        return table
    alone = first[table.frame.iloc[:, 1:].isna().all(axis=1)]
    remarks = [row for row, cell in alone.items() if kind_of(str(cell).strip()) == "text"]
    frame = table.frame.copy(deep=False)
    frame.isetitem(0, first.mask(first.index.isin(remarks)).array)
    return replace(table, frame=frame)


def _merit(table: Table, position: int, is_first: bool) -> tuple[int, ...]:
    """Nothing if the column is no clock. Else whether it tells a rate, how plainly, how finely."""
    is_named = names_time(table.name(position))
    try:
        times, is_dated = _times(table, position)
    except NeuroevoError:
        # A clock with a faulty cell is reported, not passed over.
        kinds = [kind_of(str(cell).strip()) for cell in table.column(position)]
        is_faulty = is_named and 0.9 <= kinds.count("number") / len(kinds) < 1
        return (1, 0, -table.n_columns) if is_faulty else ()
    times = times[~np.isnan(times)]
    distinct = np.unique(times)
    if len(times) < 0.9 * len(table) or len(distinct) < max(5, len(times) / 200):
        return ()
    steps = np.diff(times)
    steps = steps[steps != 0]
    rises, falls = np.mean(steps > 0) >= 0.9, np.mean(steps < 0) >= 0.9
    if is_dated or (is_named and _share(np.diff(distinct), 1) >= 0.8 and not (rises or falls)):
        # The rows may be shuffled, but a quantity such as a curing time takes few values.
        return (1, 1, len(distinct)) if is_dated or len(distinct) > 0.9 * len(times) else ()
    if (rises or falls) and (is_named or distinct[0] > 1e9):  # or seconds since 1970
        return 1, 1, len(distinct)
    # A meter's total rises too. A clock's steps are equal, or their jitter has no memory.
    usual = np.median(steps)
    off = np.clip(steps / usual - 1, -0.5, 0.5) if usual else steps
    off -= off.mean()
    jitters = np.mean(np.abs(off) < 0.45) >= 0.9 and off[1:] @ off[:-1] < 0.2 * (off @ off)
    is_even = _share(steps, 3 if is_first else 1) >= 0.8 or (is_first and jitters)
    is_count = abs(usual) == 1 and (times == times.round()).all()
    is_ordered = rises or (falls and is_first and not is_count)
    is_clock = is_even and is_ordered and len(steps) >= 0.9 * len(times) - 1
    return (int(not is_count), 0, -position) if is_clock else ()


def _share(steps: Floats, count: int) -> float:
    """The share of the steps that have one of the `count` commonest lengths."""
    lengths = np.round(steps / np.median(np.abs(steps)), 2)
    return float(np.sort(np.unique(lengths, return_counts=True)[1])[-count:].sum() / len(steps))


def _read(table: Table, position: int, is_count: bool = False) -> Clock:
    times, is_dated = _times(table, position)
    for row in np.flatnonzero(np.isnan(times) & table.column(position).notna()) if is_dated else ():
        if kind_of(cell := str(table.column(position).iloc[row]).strip()) != "empty":
            raise NeuroevoError(
                f"{table.where(int(row), position)} holds {cell!r}, which is not a time like the "
                f"others. Write times as numbers, or as in 2024-01-31 13:00:00. {Clock.remedy}",
            )
    return Clock(f"the column {table.name(position)!r}", times, is_dated, is_count)


def _times(table: Table, position: int) -> tuple[Floats, bool]:
    """Numbers as they are, or else dates and times of day in seconds; and which it was."""
    column = table.column(position)
    first = str(column.dropna().iloc[0]).strip() if column.count() else ""
    if column.dtype.kind in "Mm":
        return _seconds(column), True
    if column.dtype.kind in "fiu" or kind_of(first) != "date":
        return table.numbers_at([position])[:, 0], False

    def doubt(seconds: Floats) -> tuple[int, int, float]:
        steps = np.abs(np.diff(seconds[~np.isnan(seconds)]))
        is_odd = np.abs(steps - np.median(steps)) > np.median(steps) / 2 if len(steps) else steps
        return int(np.isnan(seconds).sum()), int(is_odd.sum()), float(steps.sum())

    # 01/02/2024 has two readings. The right one parses throughout and jumps about least.
    texts = column.astype(str).str.strip().str.replace(r"(:\d\d),(?=\d)", r"\1.", regex=True)
    seconds = min(map(_seconds, _readings(texts[column.notna()], texts)), key=doubt)
    known = ~np.isnan(seconds)
    if first.find(":") in (1, 2) and (seconds[known] < DAY).all():  # a time of day, past midnight
        seconds[known] = np.unwrap(seconds[known], period=DAY)
    return seconds, True


def _seconds(times: Any) -> Floats:
    if times.dtype.kind == "M" and times.count():
        times = times - times.min().normalize()
    elif times.dtype.kind == "M":
        return np.full(len(times), np.nan)
    return np.array(times.dt.total_seconds(), np.float64)


def _readings(filled: Any, texts: Any) -> list[Any]:
    """Every way in which the texts might be read. What does not parse is NaT."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    first, readings = max(filled.iloc[:2], key=len), []
    with warnings.catch_warnings(action="ignore"):  # pandas warns when the day must come first
        guesses = [guess_datetime_format(first, dayfirst=each) for each in (False, True)]
        formats = ["ISO8601", *_TIMES_OF_DAY, "%M:%S.%f"]
        formats += [each for each in guesses if each and not each.startswith("%Y-")]
        # pandas guesses neither years of two digits nor every hour of a 12-hour clock.
        if date := re.match(r"\d\d?([-/.])\d\d?\1\d\d(\d\d)?", first):
            days = [date[1].join([*order, "%Y" if date[2] else "%y"]) for order in _DAY_ORDERS]
            formats += [f"{day} {time}".strip() for day in days for time in ("", *_TIMES_OF_DAY)]
        for each in dict.fromkeys(formats):
            with contextlib.suppress(ValueError):
                pd.to_datetime(first, format=each)
                times = pd.to_datetime(texts, format=each, errors="coerce", utc=True)
                if " %" in each and times.hasnans:  # midnight is often written as the date alone
                    day = re.split(" %[HI]", each)[0]
                    times = times.fillna(
                        pd.to_datetime(texts, format=day, errors="coerce", utc=True)
                    )
                readings.append(times)
    return readings or [pd.to_timedelta(texts, errors="coerce")]
