"""Where the table lies among the first rows of a text file or a sheet."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.limits import MAX_COLUMNS, check_limit
from neuroevo.data.files.cells import is_number_like, kind_of, plain_name
from neuroevo.data.files.options import FileOptions, as_list, how_to_set

HEAD_ROWS = 400
_SAMPLE_ROWS = 40

# Stripped cells. A blank line has none.
Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """What stands above the data."""

    names: tuple[str, ...]  # none if the file has no header
    data_start: int  # the first row of data, among the rows that were looked at
    notes: tuple[str, ...] = ()


class NoNumbersError(NeuroevoError):
    """The rows hold no table."""


def find_header(
    rows: Sequence[Row], wanted: Collection[object], options: FileOptions, n_comments: int = 0
) -> Header:
    """Pass over titles, export details and units. `wanted` are the names that will be asked for.

    The first `n_comments` rows were marked as comments, so they are not data.
    """
    check_limit("columns", max(map(len, rows), default=0), MAX_COLUMNS, "Save fewer columns.")
    body = [row for row in rows[n_comments:] if any(map(is_number_like, row))]
    if not body:
        raise NoNumbersError(
            f"No numbers were found in its first {HEAD_ROWS} rows. Check that it holds data; if "
            f"that starts further down, set {how_to_set('skip_rows', 'N')}."
        )
    shape = _Shape(body[-min(_SAMPLE_ROWS, (len(body) + 1) // 2) :], options)
    filled = [number for number, row in enumerate(rows) if any(row)]
    if options.header is False and options.skip_rows is not None:
        return Header((), 0)
    names = {plain_name(name) for name in wanted}
    labels = _label_rows(rows, filled, shape, max(n_comments, _rows_to_names(rows, names, shape)))
    if options.header and (not labels or options.skip_rows is not None):
        labels = [filled[0], *labels]
    start = labels[-1] + 1 if labels else filled[0]
    if shape.width > 1:  # in a single column, an empty row is an empty cell
        start = next((number for number in filled if number >= start), start)
    if options.header is False:
        return Header((), start)
    if not labels:
        _refuse_numbered_header([rows[number] for number in filled[:2]], names)
        return Header((), start)

    def matches(number: int) -> int:
        found = len(names.intersection(map(plain_name, rows[number])))
        return found if found == len(names) or are_names(names) else 0

    def merit(number: int) -> tuple[int, ...]:
        row, found = rows[number], matches(number)
        distinct = len({shape.cell(row, column) for column in shape.kinds} - {""})
        adjoins = all(any(between) for between in rows[number : labels[-1]])
        is_full, is_words = len(row) == shape.length, not shape.count(row)[0]
        # Of two rows that look alike, the lower holds units, unless it has the wanted names.
        return found, distinct, is_full, adjoins, is_words, number * (found or -1)

    best = labels[0] if options.header and options.skip_rows is not None else max(labels, key=merit)
    row = tuple(rows[best])
    is_title = shape.width > 1 and not any(row[1:]) and not matches(best)
    is_remark = best < n_comments and any(is_number_like(c) or c.endswith(":") for c in row)
    if not options.header and (is_title or (is_remark and not are_names(names))):
        return Header((), start)
    # Failed readings look just like units, so the user is told what was passed over.
    n_units, shown = sum(n > best for n in labels), ", ".join(filter(None, rows[labels[-1]]))[:60]
    note = f"Took {n_units} row(s) below the names for units, not data: {shown!r}."
    return Header(row, start, (note,) if n_units else ())


def are_names(wanted: Collection[str]) -> bool:
    """Whether some column is asked for by a name, and not by its number."""
    return not all(map(str.isdecimal, wanted))


def _rows_to_names(rows: Sequence[Row], names: set[str], shape: _Shape) -> int:
    """How many rows end with the first that has all the names over columns of numbers, or 0."""
    if are_names(names):
        measured = [column for column, kind in shape.kinds.items() if kind != "text"]
        for count, row in enumerate(rows, 1):
            if names <= {plain_name(shape.cell(row, column)) for column in measured}:
                return count
    return 0


class _Shape:
    """What each column holds, judging by rows that are surely data."""

    def __init__(self, sample: Sequence[Row], options: FileOptions) -> None:
        self.missing = set(map(str, as_list(options.missing)))
        self.length = Counter(map(len, sample)).most_common(1)[0][0]
        self.kinds: dict[int, str] = {}
        for column in range(self.length):
            kinds = [self.kind(row, column) for row in sample]
            if seen := set(kinds) - {"empty"}:
                # One number is enough, as the rest may be faults that must be reported.
                self.kinds[column] = min(seen, key=["number", "date", "text"].index)
        self.n_measured = sum(kind != "text" for kind in self.kinds.values())
        self.width = max(self.kinds, default=0) + 1

    @staticmethod
    def cell(row: Row, column: int) -> str:
        return row[column] if column < len(row) else ""

    def kind(self, row: Row, column: int) -> str:
        cell = self.cell(row, column)
        return "empty" if cell in self.missing else kind_of(cell)

    def count(self, row: Row) -> tuple[int, int]:
        """How many of a row's cells are numbers where numbers belong, and how many are words."""
        pairs = [(usual, self.kind(row, column)) for column, usual in self.kinds.items()]
        words = sum(
            (usual, kind) in {("number", "text"), ("number", "date"), ("date", "text")}
            for usual, kind in pairs
        )
        return pairs.count(("number", "number")), words


def _label_rows(rows: Sequence[Row], filled: list[int], shape: _Shape, known: int) -> list[int]:
    """Titles, names and units: the `known` first rows, and rows of words down to the data."""
    labels = [number for number in filled if number < known]
    for number in filled[len(labels) :]:
        row = rows[number]
        numbers, words = shape.count(row)
        # Below the names, a row with any number but the unit 1 is data, and its words are faults.
        has_names = any(shape.count(rows[label])[1] >= shape.n_measured for label in labels[-2:])
        # Instruments name their channels by number.
        is_over_units = shape.count(rows[min(number + 1, len(rows) - 1)])[1] >= shape.n_measured
        is_numbered = (words or is_over_units) and not has_names and _whole_numbers(row) == numbers
        if is_numbered or (words > numbers and not (numbers > row.count("1") and has_names)):
            labels.append(number)
        elif numbers and not words and len(row) >= shape.width:
            break
    return labels


def _whole_numbers(row: Row) -> int:
    return len({cell for cell in row if cell.isdecimal()})


def _refuse_numbered_header(first_rows: list[Row], names: set[str]) -> None:
    """Programs that have no names for the columns often write 0, 1, 2 as the header."""
    cells = [cell for cell in first_rows[0] if cell]
    counts_up = cells == [str(n) for n in range(len(cells))]
    is_asked = bool(names) and names <= set(cells) and _whole_numbers(cells) == len(cells)
    require(
        not (len(cells) > 1 and (counts_up or is_asked))
        or all(cell.lstrip("-").isdigit() for cell in first_rows[-1] if cell),
        f"Its first row, {', '.join(cells)[:30]}, may be a header or data. "
        f"Set {how_to_set('header', 'true')}, or false.",
    )
