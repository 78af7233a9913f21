"""The cells of one file, and how its columns are found and turned into numbers."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.data.files import cells
from neuroevo.data.files.options import FileOptions, as_list, how_to_set, mark

if TYPE_CHECKING:
    import pandas as pd

_NAMES_SHOWN = 30


@dataclass(frozen=True, eq=False)
class Table:
    """Data rows as they were read. Only the columns that are used need to hold numbers."""

    source: str  # what messages call the file
    frame: pd.DataFrame  # its index counts the file's data rows from 0, whichever are kept
    header: tuple[str, ...]  # may be empty, or shorter than a row
    options: FileOptions
    # From a data row to the row that an editor or a spreadsheet shows, counted from 1.
    locate: Callable[[int], int] = lambda row: row + 1
    decimal: str | None = None  # None leaves it to each column
    commas_are_decimal: bool = False  # how to read 1,234 when no other cell settles it
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def n_columns(self) -> int:
        """Named or not."""
        return self.frame.shape[1]

    def name(self, position: int) -> str:
        """A column's name. One that has none goes by its number."""
        return (self.header[position] if position < len(self.header) else "") or str(position)

    def column(self, position: int) -> pd.Series[Any]:
        """A column's cells, unconverted."""
        return self.frame.iloc[:, position]

    def rows(self, which: slice | np.ndarray) -> Table:
        """Some of the rows."""
        return replace(self, frame=self.frame.iloc[which])

    def where(self, row: int, position: int) -> str:
        """A cell's place, for a message."""
        line = self.locate(int(self.frame.index[row]))
        return f"{self.source}, row {line}, column {self.name(position)!r}"

    def matches(self, name: object) -> list[int]:
        """The columns of exactly that name, or else those that differ only in case or spaces."""
        exact = [i for i, each in enumerate(self.header) if each == str(name)]
        plain = cells.plain_name(name)
        return exact or [i for i, each in enumerate(self.header) if cells.plain_name(each) == plain]

    def position(self, column: object) -> int:
        """Find a column by its name or by its number from 0."""
        found, text = self.matches(column), str(column).strip()
        number = int(text) if text.isdecimal() and int(text) < self.n_columns else None
        if number is not None and (not found or isinstance(column, numbers.Integral)):
            require(
                found in ([], [number]),
                f"{self.source} has both a column named {text} and another at position {text}. "
                "Put the name of the one you mean in quotes.",
            )
            return number
        require(
            len(found) < 2,
            f"{self.source} has {len(found)} columns named {text!r}. Give the number of the one "
            f"you mean: {' or '.join(map(str, found))}.",
        )
        if found:
            return found[0]
        if not self.header:
            raise NeuroevoError(
                f"{self.source} has no column {text!r}: no header was found. Give a number from 0 "
                f"to {self.n_columns - 1}, or set {how_to_set('header', 'true')}."
            )
        names = [repr(self.name(i)) for i in range(min(self.n_columns, _NAMES_SHOWN))]
        more = " and more" if self.n_columns > _NAMES_SHOWN else ""
        raise NeuroevoError(
            f"{self.source} has no column {text!r}. Choose from {', '.join(names)}{more}, or give "
            "a number from 0."
        )

    def numbers_at(self, positions: Sequence[int]) -> Floats:
        """Rows x columns in float64, with NaN for empty cells. No row is dropped or shifted."""
        values = np.empty((len(self), len(positions)), order="F")
        for index, position in enumerate(positions):
            values[:, index] = self._convert(position)
        return values

    def texts_at(self, position: int) -> np.ndarray:
        """A column as labels, with "" for empty cells."""
        return cells.label_texts(self.column(position), as_list(self.options.missing))

    def _convert(self, position: int) -> Floats:
        column = self.column(position)
        if column.dtype.kind in "fiub":
            values = column.to_numpy(np.float64, na_value=np.nan)
        else:
            values = self._convert_text(position)
        for marker in as_list(self.options.missing):
            with contextlib.suppress(ValueError):  # a marker that is text has been dealt with
                values = np.where(values == float(marker), np.nan, values)
        if (infinite := np.isinf(values)).any():
            raise NeuroevoError(
                f"{self.where(int(infinite.argmax()), position)} is infinite. Correct it, or set "
                f"{how_to_set('missing', values[infinite][0])} to treat it as an empty cell."
            )
        return values

    def _convert_text(self, position: int) -> Floats:
        import pandas as pd

        column = self.column(position).to_numpy(object, na_value=np.nan).copy()
        is_text = np.array([not isinstance(cell, float | int | Decimal) for cell in column], bool)
        texts = [str(cell).strip() for cell in column[is_text]]
        decimal = self.options.decimal_mark or self.decimal
        decimal = decimal or cells.find_decimal(texts, self.commas_are_decimal)
        empty = {*cells.EMPTY, *map(str, as_list(self.options.missing))}
        thousands = mark(self.options.thousands)
        column[is_text] = [
            np.nan if text in empty else cells.plain_number(text, decimal, thousands)
            for text in texts
        ]
        values: Floats = pd.to_numeric(column, errors="coerce").astype(np.float64)
        if (odd := np.isnan(values) & pd.notna(column)).any():
            cell = str(self.column(position).iloc[row := int(odd.argmax())])
            raise NeuroevoError(
                f"{self.where(row, position)} holds {cell[:60]!r}, which is not a number. "
                + cells.remedy_for(cell)
            )
        return values
