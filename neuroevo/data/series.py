"""From parts of files to records of evenly spaced samples."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from neuroevo.common.errors import NeuroevoError, require
from neuroevo.data.clock import read_clock, with_gaps
from neuroevo.data.dataset import Record
from neuroevo.data.selection import Part


@dataclass
class SeriesReader:
    """Makes the records of one problem, and keeps what it learns on the way."""

    time: object  # a column, or None
    group: object  # a column that tells a file's experiments apart, or None
    longest_lag: int
    step: float | None = None  # of the time column
    notes: list[str] = field(default_factory=list)

    def records(self, parts: list[Part]) -> tuple[Record, ...]:
        """One record for each part, or for each experiment in it. Gaps are NaN."""
        return tuple(self._record(piece) for part in parts for piece in self._experiments(part))

    def _experiments(self, part: Part) -> list[Part]:
        if self.group is None:
            return [part]
        labels = part.labels(self.group)
        if (unlabelled := labels == "").any():
            place = part.table.where(int(unlabelled.argmax()), part.table.position(self.group))
            raise NeuroevoError(f"{place} is empty. Give every row its group.")
        rows: dict[Any, Any] = part.table.frame.groupby(labels, sort=False).indices
        return [
            replace(part, table=part.table.rows(rows[label]), name=f"{part.name}:{label}")
            for label in dict.fromkeys(labels)
        ]

    def _record(self, part: Part) -> Record:
        if self.time is not None:
            position = part.table.position(self.time)
            timed = part.table.column(position).notna().to_numpy()
            require(timed.any(), f"The time column of {part.name} is empty. Choose another.")
            if not timed.all():
                self.notes.append(f"{(~timed).sum():,} row(s) of {part.name} have no time.")
            part = replace(part, table=part.table.rows(timed))
        record = part.record()
        if n_gaps := int((~record.complete).sum()):
            self.notes.append(
                f"{n_gaps:,} row(s) of {part.name} have empty cells. The record is split there."
            )
        return record if self.time is None else self._on_time_axis(record, part)

    def _on_time_axis(self, record: Record, part: Part) -> Record:
        """Put empty rows where samples are missing."""
        clock = read_clock(part.table, part.table.position(self.time))
        self.notes += clock.notes
        self.step = self.step or clock.step
        clock.require_step(self.step, "the first record", part.name)
        return with_gaps(record, clock.places(self.longest_lag))
