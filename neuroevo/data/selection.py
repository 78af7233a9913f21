"""Which rows and columns of which files are for training, and which for the test."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.limits import MAX_ROWS, check_limit
from neuroevo.common.text import first_few, first_notes
from neuroevo.data.categories import about_unseen, expand_names, find_labels
from neuroevo.data.dataset import Category, Record
from neuroevo.data.files.options import FileOptions, as_list
from neuroevo.data.files.reader import read_table
from neuroevo.data.files.table import Table
from neuroevo.data.inputs import choose_inputs, input_numbers, labels_at


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Some rows of a file, and the positions of the columns to take from them."""

    table: Table
    inputs: list[int]
    outputs: list[int]
    name: str
    weights: int | None = None
    categories: tuple[tuple[str, ...], ...] = ()  # for each input, its labels if it has any

    def record(self) -> Record:
        """The numbers, with NaN for empty cells."""
        table = self.table
        inputs = input_numbers(table, self.inputs, self.categories)
        numbers = table.frame.index.to_numpy() + 1
        record = Record(inputs, table.numbers_at(self.outputs), self.name, numbers=numbers)
        empty = np.append(np.isnan(record.inputs).all(0), np.isnan(record.outputs).all(0))
        widths = [len(labels) or 1 for labels in self.categories] or 1
        positions = [*np.repeat(self.inputs, widths), *self.outputs]
        for position, is_empty in zip(positions, empty, strict=True):
            require(
                not is_empty,
                f"Column {table.name(position)!r} of {self.name} is empty"
                f"{', or has only labels that training never met' * bool(self.categories)}. "
                "Choose another.",
            )
        if self.weights is None:
            return record
        weights = table.numbers_at([self.weights])[:, 0]
        weights[np.isnan(weights) & ~record.complete] = 0
        if (odd := ~(weights >= 0)).any():
            place = table.where(int(odd.argmax()), self.weights)
            raise NeuroevoError(f"{place} is empty or negative. Give a weight of 0 or more.")
        return replace(record, weights=weights)

    def labels(self, group: object) -> np.ndarray:
        """Each row's value in a column, as text that is equal for 1, 1.0 and " 1"."""
        column = self.table.column(self.table.position(group))
        texts = column.astype(str).str.strip().str.removesuffix(".0")
        return texts.where(column.notna(), "").to_numpy(object)


@dataclass(frozen=True, eq=False)
class Excerpts:
    """The parts of the files that a problem uses."""

    train: list[Excerpt]
    test: list[Excerpt]
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    notes: list[str]
    categories: tuple[Category, ...] = ()


@dataclass(frozen=True, kw_only=True)
class DataSettings(FileOptions):
    """Where the data is. Each setting for files or columns takes one or a list."""

    train: Any = field(default=None, metadata={"path": True})
    test: Any = field(default=None, metadata={"path": True})
    inputs: Any = None
    outputs: Any = None
    # The test's columns, if they are not those of the training data.
    test_inputs: Any = None
    test_outputs: Any = None
    # START:STOP or [START, STOP], counting data rows from 0. STOP is not included.
    train_rows: Any = None
    test_rows: Any = None
    group: Any = None  # a column whose equal values mark rows that belong together
    weights: Any = None  # a column that says how much each training row counts

    def select(self, with_categories: bool = False) -> Excerpts:
        """Read the files. Inputs that are not named are the other columns that can serve."""
        require(as_list(self.train), "There is no data. Name a file with problem.train=FILE.")
        outputs = as_list(self.outputs)
        require(outputs, "There is nothing to predict. Name a column with problem.outputs=[NAME].")
        wanted = as_list(self.inputs) + outputs
        also = [*as_list(self.test_inputs), *as_list(self.test_outputs)]
        tables: dict[Path, Table] = {}

        def read(path: object) -> Table:
            key = Path(str(path)).expanduser().resolve()
            if key not in tables:
                tables[key] = read_table(str(path), wanted, self, also)
                check_limit("rows", sum(map(len, tables.values())), MAX_ROWS, "Use fewer files.")
            return tables[key]

        sources = [read(path) for path in as_list(self.train)]
        inputs, notes = self._inputs(sources[0], with_categories)
        test = self._test_parts(inputs, outputs, read)
        train = [
            _part(table, rows, inputs, outputs)
            for table in sources
            for rows in self._training_rows(table)
        ]
        require(train, "test_rows leaves no rows for training. Narrow it.")
        if self.weights is not None:
            train = [replace(part, weights=part.table.position(self.weights)) for part in train]
        is_alongside = not as_list(self.test) and self.test_rows is None
        if inputs and is_alongside and self.test_outputs is not None and self.test_inputs is None:
            notes.append(
                "The test uses the training inputs. If it has its own, name them with "
                "problem.test_inputs or --test-input."
            )
        notes = first_notes([note for table in tables.values() for note in table.notes]) + notes
        names, labels = _names(sources[0], inputs), _labels(train) if with_categories else ()
        parts = Excerpts(train, test, names, _names(sources[0], outputs), notes)
        return _with_categories(parts, labels) if any(labels) else parts

    def _inputs(self, table: Table, with_categories: bool) -> tuple[list[Any], list[str]]:
        if self.inputs is not None:
            return as_list(self.inputs), []
        taken = as_list(self.outputs) + as_list(self.group) + as_list(self.weights)
        if not as_list(self.test):
            taken += as_list(self.test_inputs) + as_list(self.test_outputs)
        # Only training rows have a say.
        ranges = [np.arange(len(table))[rows] for rows in self._training_rows(table)]
        seen = table.rows(np.concatenate(ranges)) if ranges else table
        texts = [i for i in range(table.n_columns) if with_categories and labels_at(seen, i)]
        positions, notes = choose_inputs(seen, {table.position(each) for each in taken}, texts)
        return [table.name(position) for position in positions], notes

    def _training_rows(self, table: Table) -> list[slice]:
        """If only the test's rows of this file are given, the rest is for training."""
        if self.train_rows is not None or self.test_rows is None or as_list(self.test):
            return [_row_range(self.train_rows, "train_rows", table)]
        held = _row_range(self.test_rows, "test_rows", table)
        rest = [slice(0, held.start), slice(held.stop, len(table))]
        return [rows for rows in rest if rows.start < rows.stop]

    def _test_parts(
        self, inputs: list[Any], outputs: list[Any], read: Callable[[object], Table]
    ) -> list[Excerpt]:
        columns = []
        for kind, usual in (("inputs", inputs), ("outputs", outputs)):
            given = getattr(self, f"test_{kind}")
            columns.append(usual if given is None else as_list(given))
            require(
                len(columns[-1]) == len(usual),
                f"test_{kind} names {len(columns[-1])} columns for {len(usual)} {kind}. Name one "
                "for each, in the same order.",
            )
        is_within = (self.test_inputs, self.test_outputs, self.test_rows) != (None, None, None)
        tables = map(read, as_list(self.test) or (as_list(self.train) if is_within else []))
        return [_part(t, _row_range(self.test_rows, "test_rows", t), *columns) for t in tables]


def _labels(train: list[Excerpt]) -> tuple[tuple[str, ...], ...]:
    """For each input, its labels in all the training parts together, if it is a category."""
    labels = []
    for positions in zip(*(part.inputs for part in train), strict=True):
        places = list(zip((part.table for part in train), positions, strict=True))
        is_text = any(table.column(at).dtype.kind not in "fiubmM" for table, at in places)
        texts = [table.texts_at(at) for table, at in places if is_text]
        labels.append(find_labels(np.concatenate(texts)) if is_text else ())
    return tuple(labels)


def _with_categories(parts: Excerpts, labels: tuple[tuple[str, ...], ...]) -> Excerpts:
    names, categories = expand_names(parts.input_names, labels)
    train, test = (
        [replace(p, categories=labels) for p in side] for side in (parts.train, parts.test)
    )
    listed = [f"{each.name} ({first_few(each.labels)})" for each in categories]
    notes = [*parts.notes, f"Categories: {first_few(listed)}."]
    for number, (name, own) in enumerate(zip(parts.input_names, labels, strict=True)):
        texts = [part.table.texts_at(part.inputs[number]) for part in test if own]
        if texts and (unseen := about_unseen(np.concatenate(texts), name, own)):
            notes.append(f"In the test data, {unseen} Those cells count as empty.")
    return Excerpts(train, test, names, parts.output_names, notes, categories)


def refuse_shared_rows(parts: Excerpts, unscored: int) -> None:
    """Refuse a test that scores cells of the training data. Its first rows may be `unscored`."""
    for test in parts.test:
        scored = test.table.frame.index[unscored:]
        for train in parts.train:
            if train.table.source == test.table.source and set(train.outputs) & set(test.outputs):
                shared = scored.intersection(train.table.frame.index)
                require(
                    shared.empty,
                    f"The test data repeats the training data: both use {len(shared):,} of the "
                    f"same rows of {train.table.source}. Give other rows, columns or files, or "
                    "no test data, and a part is held out.",
                )


def _part(table: Table, rows: slice, inputs: list[Any], outputs: list[Any]) -> Excerpt:
    positions = [table.position(column) for column in inputs + outputs]
    for position in positions:
        require(
            positions.count(position) == 1,
            f"Column {table.name(position)!r} is named twice among the inputs and outputs. Name it "
            "once; a dynamic model is given its past outputs anyway.",
        )
    name = Path(table.source).name
    if rows != slice(0, len(table)):
        name += f"[{rows.start}:{rows.stop}]"
    table = table.rows(rows)
    # Columns of one file may differ in length, and the end of the shorter ones is no gap.
    filled: Bools = table.frame.iloc[:, positions].notna().any(axis=1).to_numpy()
    table = table.rows(slice(len(filled) - int(filled[::-1].argmax())))
    return Excerpt(table, positions[: len(inputs)], positions[len(inputs) :], name)


def _names(table: Table, columns: list[Any]) -> tuple[str, ...]:
    """As the user spelt them, so that the file's letter case changes nothing in the model."""
    names = []
    for column in columns:
        position = table.position(column)
        name = str(column).strip() if table.matches(column) else table.name(position)
        names.append(name if len(table.matches(name)) < 2 else str(position))
    return tuple(names)


def _row_range(given: Any, setting: str, table: Table) -> slice:
    if given is None:
        return slice(0, len(table))
    is_pair = isinstance(given, list | tuple)
    text = ":".join("" if end is None else str(end) for end in given) if is_pair else str(given)
    if not (ends := re.fullmatch(r"(\d*):(\d*)", text.strip())):
        raise NeuroevoError(f"{setting} cannot be {given!r}. Write START:STOP, such as 0:700.")
    start, stop = int(ends[1] or 0), int(ends[2] or len(table))
    require(
        start < stop <= len(table),
        f"{setting} is {text}, but {table.source} has {len(table):,} rows of data. Give a range "
        f"within 0:{len(table)}.",
    )
    return slice(start, stop)
