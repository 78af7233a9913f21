"""The settings that settle how a file is read, when the file itself leaves a doubt."""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from typing import Any

from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.settings import check_range

# Separators that are awkward to type have a name.
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
MARKS = {"point": ".", "comma": ",", "space": " ", "apostrophe": "'"}


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read a file. Whatever is None is worked out from its first lines."""

    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None  # lines above the header, or above the numbers if there is none
    header: bool | None = None
    sheet: Any = None  # of a workbook: a name, or a number from 0
    missing: Any = None  # a text or a number, or a list of them, that stands for an empty cell

    def __post_init__(self) -> None:
        check_range("skip_rows", self.skip_rows, 0)
        for name, words in (("separator", SEPARATORS), ("decimal", MARKS), ("thousands", MARKS)):
            value = getattr(self, name)
            require(
                value is None or value in words or (len(value) == 1 and not value.isalnum()),
                f"{name} cannot be {value!r}. Give one character, or {', '.join(words)}.",
            )
        require(self.decimal_mark in (None, ".", ","), "decimal must be point or comma.")
        require(
            self.decimal_mark is None or self.decimal_mark != self.thousands_mark,
            "decimal and thousands are the same character. Change one of them.",
        )
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise NeuroevoError(
                f"Unknown encoding {self.encoding!r}. Give one such as utf-8, cp1252 or utf-16."
            ) from None

    @property
    def separator_mark(self) -> str | None:
        """The separator as a character. A space stands for any run of blanks."""
        return self.separator and SEPARATORS.get(self.separator, self.separator)

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark as a character."""
        return self.decimal and MARKS.get(self.decimal, self.decimal)

    @property
    def thousands_mark(self) -> str | None:
        """The mark between groups of digits as a character."""
        return self.thousands and MARKS.get(self.thousands, self.thousands)


def as_list(setting: Any) -> list[Any]:
    """A setting that takes nothing, one value or several, as a list."""
    if setting is None:
        return []
    return list(setting) if isinstance(setting, list | tuple) else [setting]


def how_to_set(name: str, value: object) -> str:
    """A file setting as it is typed, both as an override and as a flag."""
    return f"problem.{name}={value} (or --{name.replace('_', '-')} {value})"
