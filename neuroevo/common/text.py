"""Keeping users' text, such as a column name, text wherever it is written."""

from collections.abc import Sequence

_LATEX = {character: "\\" + character for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a table's row, these would be read as part of the line break before it.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
# Spreadsheets in East Asian locales take the full-width signs too.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def printable(text: str) -> str:
    """The text on one line, with nothing in it that would move a terminal's cursor."""
    return "".join(each if each.isprintable() else " " for each in text)


def first_few(items: Sequence[str], count: int | None = None, most: int = 5) -> str:
    """The start of a list of `count` items, so that no line grows with the data."""
    rest = (len(items) if count is None else count) - most
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def first_notes(notes: Sequence[str], most: int = 8) -> list[str]:
    """The first of the notes that each file or record gives, however many there are."""
    rest = [f"There are {len(notes) - most:,} more such notes."] * (len(notes) > most)
    return [*notes[:most], *rest]


def latex_text(text: str) -> str:
    """The text on one line, as LaTeX source for text mode."""
    return "".join(_LATEX.get(each, each) for each in printable(text))


def csv_text(text: str) -> str:
    """A cell that a spreadsheet will not run as a formula. The CSV writer still quotes it."""
    runs = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r", "\n"))
    return "'" + text if runs else text


def distinct(names: list[str]) -> list[str]:
    """The names, with a number after each one that came before."""
    found: dict[str, None] = {}
    for name in names:
        spellings = (f"{name}_{n}" if n > 1 else name for n in range(1, len(names) + 1))
        found[next(each for each in spellings if each not in found)] = None
    return list(found)
