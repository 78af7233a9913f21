"""What the text of one cell means."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable

from neuroevo.data.files.options import MARKS, FileOptions, as_list, how_to_set

# What programs write for "no value". Anything else in a column of numbers is reported.
EMPTY = ("", "NaN", "nan", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null")

_EXPONENT = r"(?:[eEdD][+-]?\d+)?"
_PLAIN = re.compile(rf"[+-]?(?:\d+\.?\d*|\.\d+){_EXPONENT}")
_GROUPED = r"[1-9]\d{0,2}(?:%s\d{3})+"
_ANY_GROUPED = _GROUPED % r"[,.'\s]"
_MAYBE_WHOLE = re.compile("[+-]?" + _GROUPED % "[.,]")
# A number in anybody's notation, which need not be one that we can read.
_NUMBER_LIKE = re.compile(
    rf"[-+\u2212($€£]*(?:(?:{_ANY_GROUPED}|\d+)(?:[.,]\d*)?|[.,]\d+|inf(?:inity)?){_EXPONENT}"
    r"(?:\s?[-)%€])?",
    re.IGNORECASE,
)
_DATE_LIKE = re.compile(r"\d[-/.:]\d+[-/.:]\d|\d:\d\d|\d[ -]\w{3,9}[ -]\d\d")


def is_empty(cell: str, options: FileOptions) -> bool:
    """Whether a stripped cell holds no value."""
    return cell in EMPTY or cell in map(str, as_list(options.missing))


def is_number_like(cell: str) -> bool:
    """Whether a person would take a stripped cell for a number."""
    return bool(_NUMBER_LIKE.fullmatch(cell))


def is_date_like(cell: str) -> bool:
    """Whether a cell holds a date or a time of day."""
    return bool(_DATE_LIKE.search(cell))


def plain_name(name: object) -> str:
    """A column's name without the differences that people do not see or mean."""
    plain = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
    return re.sub(r"^#(?=\w)", "", plain)  # a header is often marked as a comment


def find_decimal(cells: Iterable[str], commas_are_decimal: bool) -> str | None:
    """The decimal mark that these cells show, if they show one.

    A cell such as 1,234 proves nothing, unless `commas_are_decimal` says which way to lean.
    """
    distinct = set(cells)
    points = (c for c in distinct if c.rfind(".") > c.rfind(",") and is_number_like(c))
    commas = [c for c in distinct if c.rfind(",") > c.rfind(".") and is_number_like(c)]
    if not commas:
        return "." if any(points) else None
    return _weigh_marks(list(points), commas, commas_are_decimal)


def _weigh_marks(points: list[str], commas: list[str], commas_are_decimal: bool) -> str | None:
    """The decimal mark, from the numbers whose last mark is a point and those with a comma."""

    def proofs(marked: list[str]) -> int:
        return sum(not _MAYBE_WHOLE.fullmatch(cell) for cell in marked)

    if proofs(commas) > proofs(points) or (commas_are_decimal and not proofs(points)):
        return ","
    return "." if points else None


def to_number(cell: str, decimal: str, options: FileOptions) -> float | None:
    """The value of a cell: NaN if it is empty, and None if it is not a number."""
    cell = cell.strip().replace("\u2212", "-")
    if is_empty(cell, options):
        return math.nan
    if thousands := options.thousands_mark:
        mark = r"\s" if thousands == " " else re.escape(thousands)
        if re.match(rf"[+-]?{_GROUPED % mark}(?!\d)", cell):
            cell = re.sub(mark, "", cell)
    if decimal == ",":
        cell = cell.translate({ord(","): ".", ord("."): ","})
    return float(cell.lower().replace("d", "e")) if _PLAIN.fullmatch(cell) else None


def remedy_for(cell: str) -> str:
    """What to do about a cell that `to_number` refused."""
    cell = cell.strip()
    words = {mark: word for word, mark in MARKS.items()}
    hints = []
    if grouped := re.match(r"[+-]?[1-9]\d{0,2}([,.'\s])\d{3}(?!\d)", cell):
        setting = how_to_set("thousands", words.get(grouped[1], "space"))
        hints.append(f"If {grouped[1]!r} separates thousands, set {setting}.")
    if fraction := re.fullmatch(rf"[+-]?\d*([.,])\d+{_EXPONENT}", cell):
        setting = how_to_set("decimal", words[fraction[1]])
        hints.append(f"If {fraction[1]!r} is the decimal mark, set {setting}.")
    if is_number_like(cell):
        return " ".join(hints) or "Save the column as plain numbers, such as -1234.5."
    return f"Correct it, or, if it stands for no value, set {how_to_set('missing', 'TEXT')}."
