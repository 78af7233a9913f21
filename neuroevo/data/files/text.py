"""Text files: the first lines supply the arguments of one `read_csv` call."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
from pandas.io.common import get_handle  # what read_csv unpacks files with

from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.limits import MAX_ROWS, check_table_size
from neuroevo.data.files.cells import EMPTY, find_decimal, is_number_like, kind_of
from neuroevo.data.files.footer import without_footer
from neuroevo.data.files.header import HEAD_ROWS, Header, Row, are_names, find_header
from neuroevo.data.files.options import FileOptions, how_to_set, mark
from neuroevo.data.files.table import Table

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # nearly any bytes are valid in the last
BLANKS = " "  # as a separator: any run of spaces and tabs
_DELIMITERS = "\t;|,"
_FOR_RAGGED = {BLANKS: "Write NaN for an empty cell.", ",": "Decimal commas need semicolons."}
_COMMENT_ABOVE = re.compile(r"^(#|%|//)+( +|$)")
# Between rows of data, where #N/A, #12 and a row of # are cells.
_COMMENT = re.compile(r" *(#|%|//)(?![A-Z]+[/!?]|\d|#*[,;|\t])")


def read_text(path: Path, wanted: Collection[object], options: FileOptions) -> Table:
    """Read a table whose cells are separated by a character or by blanks."""
    encoding, skipped = options.encoding or _find_encoding(path), options.skip_rows or 0
    head = list(itertools.islice(_lines(path, encoding), skipped + HEAD_ROWS))
    n_comments = len(list(itertools.takewhile(_COMMENT_ABOVE.match, head[skipped:])))
    lines = [_COMMENT_ABOVE.sub("", line) for line in head[skipped:]] or [""]
    separator = mark(options.separator) or _find_separator(lines[n_comments:])
    starts, rows = zip(*_records(lines, separator), strict=True)
    header = find_header(rows, wanted, options, n_comments)
    skipped += starts[header.data_start] if header.data_start < len(rows) else len(rows)
    sample = list(filter(None, _uncommented(head[skipped:])))
    body = [row for _, row in _records(sample, separator)]
    require(any(map(any, body)), "It has no rows below its header. Check that it holds data.")
    names = _checked_names(header, body, sample, separator, wanted, options)
    width = max(len(names), *map(len, body))
    commas_are_decimal = separator == ";"
    decimal = options.decimal_mark or find_decimal(itertools.chain(*body), commas_are_decimal)
    # In a single column a blank line is an empty cell, unless the whole file is double-spaced.
    keep_blank = width == 1 and any(a and b for a, b in itertools.pairwise(body))
    # Given a path, pandas reads in threads, but it miscounts lines that leave a quote open.
    is_plain = _scan(path, width, skipped) and encoding == "utf_8"
    is_plain &= not any(line.count('"') % 2 for line in head[:skipped])

    def data_lines() -> Iterator[str]:
        return _uncommented(itertools.islice(_lines(path, encoding), skipped, None))

    def data_rows() -> Iterator[tuple[int, Row]]:
        """Each with its line number. Only odd files need this slow second reading."""
        for start, row in _records(data_lines(), separator):
            if row or keep_blank:
                yield skipped + start + 1, row

    def parse(width: int) -> pd.DataFrame:
        content = io.BytesIO()
        content.writelines(() if is_plain else map(str.encode, data_lines()))
        content.seek(0)
        return pd.read_csv(
            path.absolute() if is_plain else content,
            skiprows=skipped if is_plain else 0,
            compression=None,
            sep=r"\s+" if separator == BLANKS else separator,
            header=None,
            names=range(width),
            decimal=decimal or ".",
            # It slows the reading by a fifth.
            skipinitialspace=any(line[0] == " " or f"{separator} " in line for line in sample),
            skip_blank_lines=not keep_blank,
            keep_default_na=False,
            na_values=EMPTY,
        )

    def locate(row: int) -> int:
        return next(itertools.islice(data_rows(), row, None), (skipped + row + 1,))[0]

    try:
        frame = parse(width)
    except pd.errors.ParserError:  # a longer row further down
        width = max(len(row) for _, row in data_rows())
        check_table_size(sum(1 for _ in data_lines()), width)
        frame = parse(width)
    notes = header.notes if names else ()
    table = Table(str(path), frame, names, options, locate, decimal, commas_are_decimal, notes)
    table = without_footer(table)
    # A cell too many, or with blanks a cell too few, puts values under the wrong names.
    width = len(names) or (len(next(filter(None, body))) if separator == BLANKS else width)
    is_short = separator == BLANKS and table.column(width - 1).hasnans
    if is_short or table.frame.iloc[:, width:].notna().any(axis=None):
        for line, row in itertools.islice(data_rows(), len(table)):
            if any(row[width:]) or (is_short and len(row) < width):
                remedy = _FOR_RAGGED.get(separator, f"Or set {how_to_set('separator', 'MARK')}.")
                raise NeuroevoError(
                    f"Row {line} has {len(row)} cells for {width} columns. Correct it. {remedy}"
                )
    return table


def _unpacked(path: Path) -> Any:
    return get_handle(path.absolute(), "rb", compression="infer", is_text=False)


def _find_encoding(path: Path) -> str:
    with _unpacked(path) as file:
        head = file.handle.read(1 << 14).rstrip(bytes(range(128, 256)))  # no half of a character
    valid = charset_normalizer.from_bytes(head, threshold=np.inf, cp_isolation=_ENCODINGS)
    texts = [each.encoding for each in valid if "\0" not in str(each)[:100]]
    require(texts, f"It is no format that is read. For text, set {how_to_set('encoding', 'NAME')}.")
    return min(texts, key=_ENCODINGS.index)


def _lines(path: Path, encoding: str) -> Iterator[str]:
    """A byte that does not decode matters only in a cell that is used, and is reported there."""
    with _unpacked(path) as file, io.TextIOWrapper(file.handle, encoding, errors="replace") as text:
        yield text.readline().removeprefix("\ufeff")
        yield from text


def _uncommented(lines: Iterable[str]) -> Iterator[str]:
    """The lines, with nothing in place of each comment."""
    is_quoted = False
    for line in lines:
        if not is_quoted and _COMMENT.match(line):
            yield ""
        else:
            is_quoted ^= line.count('"') % 2 == 1
            yield line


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

    def digits(separator: str) -> int:
        return sum(map(str.isdigit, "".join(filter(is_number_like, cells_of(separator)))))

    best = max(_DELIMITERS, key=digits)
    # Blanks also stand inside names and dates, so they need better evidence.
    is_sure = not digits(best) or all(map(is_number_like, cells_of(BLANKS)))
    return BLANKS if is_sure and digits(BLANKS) > digits(best) else best


def _checked_names(
    header: Header,
    body: list[Row],
    lines: list[str],
    separator: str,
    wanted: Collection[object],
    options: FileOptions,
) -> tuple[str, ...]:
    """The header's names, once it is certain that they stand over the right cells."""
    rows = [row for row in body if row]
    # R writes no name over its row names, which are quoted, are words, or count from 1.
    firsts = [row[0] for row in rows]
    is_count = firsts == [str(n + 1) for n in range(len(rows))]
    is_bare = is_count or set(map(kind_of, firsts)) == {"text"}
    # Between commas, a decimal comma makes a cell too many as well.
    is_index = lines[0][0] == '"' or (is_bare and (separator != "," or "." in "".join(lines)))
    is_longer = {len(row) - 1 for row in rows} == {len(header.names)} and any(r[-1] for r in rows)
    if header.names and is_longer and is_index and len(set(firsts)) == len(rows):
        return ("", *header.names)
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


def _scan(path: Path, width: int, skipped: int) -> bool:
    """Refuse too many lines, taking no memory. Say whether the file is plain rows of ASCII."""
    with _unpacked(path) as file:
        n_lines, is_plain = -skipped, not file.compression["method"]
        while n_lines <= MAX_ROWS and (block := file.handle.read(1 << 18)):
            codes = np.frombuffer(block, np.uint8)  # several times faster than bytes.count
            ends = np.flatnonzero(codes == ord("\n"))
            below = block[ends[-n_lines - 1] if 0 < -n_lines <= len(ends) else 0 :]
            has_lone_return = b"\r" in block and ((codes[:-1] == 13) & (codes[1:] != 10)).any()
            may_comment = b"#" in below or b"%" in below or (b"/" in below and b"//" in below)
            is_plain = is_plain and below.isascii() and not (has_lone_return or may_comment)
            n_lines += len(ends) or block.count(b"\r")
    check_table_size(n_lines, width)
    return is_plain
