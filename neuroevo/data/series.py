"""From the rows of several files or frames to records of evenly spaced samples at one rate."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from neuroevo.common.errors import NeuroevoError
from neuroevo.data.checks import bad_cells
from neuroevo.data.clock import Clock, find_clock
from neuroevo.data.dataset import Record
from neuroevo.data.grid import describe, even_grid, usual_step
from neuroevo.data.selection import Excerpt
from neuroevo.data.timeline import put_in_order

Timed = tuple[Record, Clock | None]


class Series(NamedTuple):
    """Records on one grid."""

    records: tuple[Record, ...]
    step: float | None
    notes: list[str]  # one line on the clock, if there is one


def on_one_grid(
    train: Sequence[Timed], test: Sequence[Timed], longest_lag: int, is_expected: bool = False
) -> Series:
    """The training records set the rate. A clock that `is_expected` is noted only if it matters."""
    timed = [*train, *test]
    lines = [clock and put_in_order(clock, record) for record, clock in timed]
    rated = [line for line in lines[: len(train)] if line and not line.clock.is_count]
    step = usual_step(rated) if rated else None
    records, done = [record for record, _ in timed], Counter[str]()
    for role in (range(len(train)), range(len(train), len(timed))):
        grids = {
            number: even_grid(line, None if line.clock.is_count else step, longest_lag)
            for number in role
            if (line := lines[number])
        }
        uneven = {k: records[k].rows(grid.rows) for k, grid in grids.items() if grid.is_resampled}
        suspects = dict(zip(uneven, bad_cells([*uneven.values()]), strict=True))
        for number, grid in grids.items():
            records[number] = grid.samples(records[number], suspects.get(number))
            done += grid.done
    names = [line.clock.name for line in rated or lines if line]
    is_noted = done or (step and not is_expected)
    return Series(tuple(records), step, [describe(names[0], step, done)] if is_noted else [])


def timed_records(parts: list[Excerpt], time: object, group: object) -> list[Timed]:
    """One record for each part, or for each experiment in it, with its clock."""
    timed = []
    for part in (piece for whole in parts for piece in _experiments(whole, group)):
        taken = part.inputs + part.outputs + ([] if part.weights is None else [part.weights])
        timed.append((part.record(), find_clock(part.table, time, taken)))
    return timed


def _experiments(part: Excerpt, group: object) -> list[Excerpt]:
    if group is None:
        return [part]
    labels = part.labels(group)
    if (unlabelled := labels == "").any():
        place = part.table.where(int(unlabelled.argmax()), part.table.position(group))
        raise NeuroevoError(f"{place} is empty. Give every row its group.")
    rows: dict[Any, Any] = part.table.frame.groupby(labels, sort=False).indices
    return [
        replace(part, table=part.table.rows(rows[label]), name=f"{part.name}:{label}")
        for label in dict.fromkeys(labels)
    ]
