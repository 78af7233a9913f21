"""The settings that settle how a file is read, when the file itself leaves a doubt."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from neuroevo.common.errors import require
from neuroevo.common.settings import check_range

# Marks that are awkward to type have a name. As a separator, a space is any run of blanks.
MARKS = dict(tab="\t", semicolon=";", pipe="|", comma=",", space=" ", point=".", apostrophe="'")  # noqa: C408


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read a file. Whatever is None is worked out from its first lines."""

    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None  # lines above the header, or above the numbers if there is none
    header: bool | None = None
    sheet: Any = None  # of a workbook: a name, or a number from 0
    missing: Any = None  # a text or a number, or a list of them, that stands for an empty cell

    def __post_init__(self) -> None:
        check_range("skip_rows", self.skip_rows, 0)
        for name in ("separator", "decimal", "thousands"):
            value = getattr(self, name)
            require(
                value is None or value in MARKS or (len(value) == 1 and not value.isalnum()),
                f"{name} cannot be {value!r}. Give one character, or {', '.join(MARKS)}.",
            )
        require(self.decimal_mark in (None, ".", ","), "decimal must be point or comma.")
        is_same = self.decimal and self.decimal_mark == mark(self.thousands)
        require(not is_same, "decimal and thousands are the same character. Change one of them.")

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark as a character, if it or the other mark is set."""
        return mark(self.decimal) or {".": ",", ",": "."}.get(mark(self.thousands) or "")


def mark(setting: str | None) -> str | None:
    """A separator or a mark in numbers, as a character."""
    return setting and MARKS.get(setting, setting)


def as_list(setting: Any) -> list[Any]:
    """A setting that takes nothing, one value or several, as a list."""
    if setting is None:
        return []
    return list(setting) if isinstance(setting, list | tuple) else [setting]


def how_to_set(name: str, value: object) -> str:
    """A file setting as it is typed, both as an override and as a flag."""
    return f"problem.{name}={value} (or --{name.replace('_', '-')} {value})"
