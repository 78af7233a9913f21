"""The flags that settle how a data file is read, for every subcommand that reads one."""

import argparse
import dataclasses

from neuroevo.data.files import FileOptions

_BOOLEANS = {"true": True, "false": False}


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    """Add one flag for each field of `FileOptions`."""
    flags = parser.add_argument_group("reading the file (only needed when a message asks for it)")
    add = flags.add_argument
    add("--separator", metavar="MARK", help="a character, or comma, semicolon, tab, pipe, space")
    add("--decimal", metavar="MARK", help="point or comma")
    add("--thousands", metavar="MARK", help="comma, point, space or apostrophe")
    add("--encoding", help="of a text file, if it is not UTF-8, UTF-16 or Windows-1252")
    add("--skip-rows", type=int, metavar="N", help="the number of lines above the table")
    add("--header", type=str.lower, choices=_BOOLEANS, help="whether the first row holds names")
    add("--sheet", help="of a workbook: its name, or its number from 0")
    add("--missing", action="append", metavar="TEXT", help="what stands for an empty cell")


def add_time_flags(parser: argparse.ArgumentParser) -> None:
    """Add `time`: a column, None to look for one, or False for none."""
    add = parser.add_argument
    add("--time", metavar="NAME", help="the column of times (default: one that is plainly so)")
    add("--no-time", dest="time", action="store_const", const=False, help="take rows as they are")


def file_settings(namespace: argparse.Namespace) -> dict[str, object]:
    """The flags that were given, as settings of a problem."""
    given = {each.name: getattr(namespace, each.name) for each in dataclasses.fields(FileOptions)}
    given["header"] = _BOOLEANS.get(given["header"])
    return {name: value for name, value in given.items() if value is not None}


def file_options(namespace: argparse.Namespace) -> FileOptions:
    """The flags that were given, for `read_table`."""
    return FileOptions(**file_settings(namespace))  # type: ignore[arg-type]
