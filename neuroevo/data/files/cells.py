"""What the text of one cell means."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from neuroevo.data.files.options import how_to_set

# What programs write for "no value". Anything else in a column of numbers is reported.
EMPTY = ("", "NaN", "nan", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null")

_EXPONENT = r"(?:[eEdD][+-]?\d+)?"
_GROUPED = r"[1-9]\d{0,2}(?:%s\d{3})+"
_ANY_GROUPED = _GROUPED % r"[,.'\s]"
_MAYBE_WHOLE = re.compile("[+-]?" + _GROUPED % "[.,]")
# A number in anybody's notation, which need not be one that we can read.
_NUMBER_LIKE = re.compile(
    rf"[-+\u2212($€£]*(?:(?:{_ANY_GROUPED}|\d+)(?:[.,]\d*)?|[.,]\d+|inf(?:inity)?){_EXPONENT}"
    r"(?:\s?[-)%€])?",
    re.IGNORECASE,
)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([,.'\u2019\s])\d{3}(?:\1\d{3})*(?!\d)")
_NEGATIVE = re.compile(r"^\((\d.*)\)$|^(\d.*)-$")  # as accountants write it
_TYPOGRAPHIC = {0x2212: "-"} | {0xFEE0 + code: chr(code) for code in range(33, 127)}  # full width
_POINT_NOTATION, _COMMA_NOTATION = str.maketrans("dD", "ee"), str.maketrans("dD,.", "ee.,")
_DATE_LIKE = re.compile(r"\d[-/.:]\d+[-/.:]\d|\d:\d\d|\d[ -]\w{3,9}[ -]\d\d")


def is_number_like(cell: str) -> bool:
    """Whether a person would take a stripped cell for a number."""
    return bool(_NUMBER_LIKE.fullmatch(cell))


def kind_of(cell: str) -> str:
    """What a stripped cell holds: "empty", "number", "date" (or time of day) or "text"."""
    if cell in EMPTY:
        return "empty"
    return "number" if is_number_like(cell) else "date" if _DATE_LIKE.search(cell) else "text"


def plain_name(name: object) -> str:
    """A column's name without the differences that people do not see or mean."""
    plain = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())
    return re.sub(r"^#(?=\w)", "", plain)  # a header is often marked as a comment


def find_decimal(cells: Iterable[str], commas_are_decimal: bool) -> str | None:
    """The decimal mark that these cells show, if they show one.

    A cell such as 1,234 proves nothing, unless `commas_are_decimal` says which way to lean.
    """
    marked = {c[max(c.rfind("."), c.rfind(",")) :][0] + c for c in set(cells) if is_number_like(c)}
    proofs = [each[0] for each in marked if not _MAYBE_WHOLE.fullmatch(each[1:])]
    last_marks = {each[0] for each in marked}
    leans = commas_are_decimal and "," in last_marks and "." not in proofs
    if leans or proofs.count(",") > proofs.count("."):
        return ","
    return "." if "." in last_marks else None


def plain_number(cell: str, decimal: str | None, thousands: str | None) -> str:
    """A stripped cell as programs write numbers, if it is one in the given notation."""
    cell = _NEGATIVE.sub(r"-\1\2", cell.translate(_TYPOGRAPHIC))
    grouped = _THOUSANDS.match(cell)
    # Whichever of point and comma is not the decimal mark can only group digits.
    if grouped and grouped[1] != decimal and (decimal or grouped[1] not in ".,"):
        cell = grouped[0].replace(grouped[1], "") + cell[grouped.end() :]
    elif thousands and thousands not in ".,' ":
        cell = cell.replace(thousands, "")
    return cell.translate(_COMMA_NOTATION if decimal == "," else _POINT_NOTATION)


def remedy_for(cell: str) -> str:
    """What to do about a cell that is not a number."""
    if is_number_like(cell.strip()):
        return (
            f"Save the column as plain numbers, such as -1234.5. If a comma is its decimal mark, "
            f"set {how_to_set('decimal', 'comma')}, or else {how_to_set('thousands', 'comma')}."
        )
    return f"Correct it, or, if it stands for no value, set {how_to_set('missing', 'TEXT')}."


def label_texts(column: Any, missing: Sequence[object] = ()) -> np.ndarray:
    """A pandas column's cells as labels. An empty cell has the label ""."""
    texts = column.astype(object).where(column.notna(), "").astype(str).str.strip()
    return np.asarray(texts.mask(texts.isin([*map(str, missing)]), "").to_numpy(object))
