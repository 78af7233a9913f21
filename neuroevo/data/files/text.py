"""Text files: the first lines supply the arguments of one `read_csv` call."""

from __future__ import annotations

import codecs
import csv
import functools
import itertools
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.limits import MAX_ROWS, check_table_size
from neuroevo.data.files.cells import EMPTY, find_decimal, is_number_like
from neuroevo.data.files.header import HEAD_ROWS, Header, Row, are_names, find_header
from neuroevo.data.files.options import FileOptions, how_to_set
from neuroevo.data.files.table import Table

BLANKS = " "  # as a separator: any run of spaces and tabs
_DELIMITERS = "\t;|,"
_HEAD_CHARACTERS = 1 << 20
_COMMENT = re.compile(r"^(#|%|//)+( +|$)")


def read_text(path: Path, wanted: Collection[object], options: FileOptions) -> Table:
    """Read a table whose cells are separated by a character or by blanks."""
    try:
        return _read(path, wanted, options)
    except UnicodeError:
        raise NeuroevoError(
            f"It is not {options.encoding} text. Save it as UTF-8, or name its encoding, such as "
            f"{how_to_set('encoding', 'cp1252')} for Windows, or utf-16 for Excel's Unicode text."
        ) from None
    except csv.Error as error:
        raise NeuroevoError(f"It is not a table ({error}). Check its quotes.") from None


def _read(path: Path, wanted: Collection[object], options: FileOptions) -> Table:
    skipped = options.skip_rows or 0
    with _open(path, options, skipped) as file:
        lines = file.read(_HEAD_CHARACTERS).split("\n", HEAD_ROWS)
        if file.read(1) and len(lines) > 1:
            lines.pop()  # it was cut short
    n_comments = len(list(itertools.takewhile(_COMMENT.match, lines[:HEAD_ROWS])))
    lines = [_COMMENT.sub("", line) + "\n" for line in lines[:HEAD_ROWS]]
    separator = options.separator_mark or _find_separator(lines[n_comments:])
    starts, rows = zip(*_records(lines, separator), strict=True)
    header = find_header(rows, wanted, options, n_comments)
    body = rows[header.data_start :]
    require(any(map(any, body)), "It has no rows below its header. Check that it holds data.")
    skipped += starts[header.data_start]
    names = _checked_names(header, body, separator, wanted, options)
    width = max(len(names), *map(len, body))
    _check_size(path, width, skipped)

    commas_are_decimal = separator == ";" and options.thousands_mark != ","
    decimal = options.decimal_mark or find_decimal(itertools.chain(*body), commas_are_decimal)
    if options.thousands_mark in (".", ",") and not options.decimal_mark:
        decimal = "," if options.thousands_mark == "." else "."
    # In a single column a blank line is an empty cell, unless the whole file is double-spaced.
    keep_blank = width == 1 and any(a and b for a, b in itertools.pairwise(body))
    is_padded = any(
        line.startswith(" ") or f"{separator} " in line
        for line in lines[starts[header.data_start] :]
    )

    def data_rows() -> Iterator[tuple[int, Row]]:
        """Each with its line number. Only faults need this slow second reading."""
        with _open(path, options, skipped) as file:
            for start, row in _records(file, separator):
                if row or keep_blank:
                    yield skipped + start + 1, row

    with _open(path, options, skipped) as file, warnings.catch_warnings():
        by_path = _can_skip_lines(path, options, skipped)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `Table` finds the odd cell
        try:
            frame = pd.read_csv(
                path.absolute() if by_path else file,
                skiprows=skipped if by_path else 0,
                compression=None,
                sep=r"\s+" if separator == BLANKS else separator,
                header=None,
                names=range(width),
                decimal=decimal or ".",
                skipinitialspace=is_padded,  # it slows the reading by a fifth
                skip_blank_lines=not keep_blank,
                keep_default_na=False,
                na_values=EMPTY,
            )
        except pd.errors.ParserError:
            _refuse_ragged(data_rows(), len(names) or width, separator)
            line = next((line for line, row in data_rows() if len(row) > width), None)
            raise NeuroevoError(
                f"Row {line} ends in more separators than those above it. Remove them."
                if line
                else "A quote is opened and never closed. Remove it."
            ) from None
    # A cell too many, or with blanks a cell too few, puts values under the wrong names.
    overflows = names and frame.iloc[:, len(names) :].notna().any(axis=None)
    if overflows or (separator == BLANKS and frame.iloc[:, -1].isna().any()):
        _refuse_ragged(data_rows(), len(names) or len(next(filter(None, body))), separator)

    def locate(row: int) -> int:
        return next(itertools.islice(data_rows(), row, None), (skipped + row + 1,))[0]

    notes = header.notes(path) if names else ()
    return Table(str(path), frame, names, options, locate, decimal, commas_are_decimal, notes)


def _is_utf8(options: FileOptions) -> bool:
    return codecs.lookup(options.encoding).name == "utf-8"


def _can_skip_lines(path: Path, options: FileOptions, skipped: int) -> bool:
    """Whether pandas may be given the path, which it reads in threads, and not an open file.

    It miscounts lines that end in a lone CR, or that open a quote and do not close it.
    """
    with path.open("rb") as file:
        head = file.read(_HEAD_CHARACTERS).replace(b"\r\n", b"\n")
    *above, _ = head.split(b"\n", skipped)
    is_closed = all(b'"' not in re.sub(rb'(?<!\w)"[^"]*"', b"", line) for line in above)
    return _is_utf8(options) and b"\r" not in head[:-1] and len(above) == skipped and is_closed


def _open(path: Path, options: FileOptions, skipped: int) -> TextIO:
    """The file, past its first lines."""
    file = path.open(encoding="utf-8-sig" if _is_utf8(options) else options.encoding)
    try:
        for _ in itertools.islice(file, skipped):
            pass
    except UnicodeError:
        file.close()
        raise
    return file


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, Row]]:
    """Each row's first line, from 0, and its stripped cells. A blank line has none."""
    if separator == BLANKS:
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    for row in reader:
        cells = [cell.strip() for cell in row]
        yield start, [] if cells == [""] else cells
        start = reader.line_num


def _find_separator(lines: list[str]) -> str:
    """The separator that leaves the most digits inside cells that are numbers."""
    sample = [line for line in lines if re.search(r"\d", line)]
    sample = sample[-min(20, (len(sample) + 1) // 2) :]

    def cells_of(separator: str) -> list[str]:
        return [cell for _, row in _records(sample, separator) if len(row) > 1 for cell in row]

    @functools.cache
    def digits(separator: str) -> int:
        return sum(map(str.isdigit, "".join(filter(is_number_like, cells_of(separator)))))

    best = max(_DELIMITERS, key=digits)
    # Blanks also stand inside names and dates, so they need better evidence.
    if digits(BLANKS) > digits(best) and (
        not digits(best) or all(map(is_number_like, cells_of(BLANKS)))
    ):
        return BLANKS
    return best


def _checked_names(
    header: Header,
    body: tuple[Row, ...],
    separator: str,
    wanted: Collection[object],
    options: FileOptions,
) -> tuple[str, ...]:
    """The header's names, once it is certain that they stand over the right cells."""
    rows = [row for row in body if row]
    if separator == BLANKS and header.names and len(header.names) not in map(len, rows):
        require(
            not are_names(list(map(str, wanted))),
            f"Its header has {len(header.names)} words for {len(rows[0])} columns. Put names and "
            "dates that hold spaces in quotes, or give the columns by number from 0.",
        )
        return ()
    if separator == "," and header.data_start and not header.names and not options.separator:
        require(
            not all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row)) for row in rows),
            "It may hold one column with decimal commas, or two of whole numbers. Set "
            f"{how_to_set('separator', 'semicolon')} for one, or comma for two.",
        )
    return header.names


def _refuse_ragged(rows: Iterable[tuple[int, Row]], width: int, separator: str) -> None:
    """Name the first row whose cells do not line up with the columns."""
    for line, row in rows:
        if any(row[width:]) or (separator == BLANKS and len(row) < width):
            remedy = {
                BLANKS: "Write NaN for an empty cell.",
                ",": "Correct it; if the commas are decimal marks, save the file with semicolons.",
            }.get(separator, f"Correct it, or set {how_to_set('separator', 'MARK')}.")
            raise NeuroevoError(f"Row {line} has {len(row)} cells for {width} columns. {remedy}")


def _check_size(path: Path, width: int, skipped: int) -> None:
    """Count the lines, which takes no memory, and stop as soon as there are too many."""
    n_lines = -skipped
    with path.open("rb") as file:
        while n_lines <= MAX_ROWS and (block := file.read(1 << 18)):
            codes = np.frombuffer(block, np.uint8)  # several times faster than bytes.count
            n_lines += int(np.count_nonzero(codes == ord("\n"))) or block.count(b"\r")
    check_table_size(n_lines, width)
