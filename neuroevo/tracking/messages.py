"""Lines for the terminal, and errors as one line."""

from __future__ import annotations

import errno
import io
import sys
import traceback
from pathlib import Path
from typing import TextIO

from neuroevo.common.errors import NeuroevoError
from neuroevo.common.text import printable

# The exit status of a shell command that Ctrl-C ended.
INTERRUPTED = 130


def escape_what_the_console_lacks() -> None:
    """Print a letter that the console's encoding lacks as its escape, and do not fail."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def shown(path: Path, directory: Path | None = None) -> str:
    """A path as a user would type it in that directory, by default the working one."""
    directory = directory or Path.cwd()
    return str(path.relative_to(directory) if path.is_relative_to(directory) else path)


def say(text: str) -> None:
    """Write to standard output, in one piece even if other processes write too."""
    _write(sys.stdout, text)


def warn(line: str) -> None:
    """Like `say`, to standard error."""
    _write(sys.stderr, line)


def _write(stream: TextIO, text: str) -> None:
    stream.write("".join(f"{printable(line)}\n" for line in text.split("\n")))
    stream.flush()


def one_line(error: BaseException) -> str:
    """An error's cause and, where it is known, the remedy."""
    if isinstance(error, NeuroevoError):
        text = str(error)
    elif isinstance(error, MemoryError):
        text = "Out of memory. Use fewer rows, nodes or individuals."
    elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        text = f"The disk is full: {error.filename or 'a file'} was not written. Free some space."
    elif isinstance(error, OSError) and error.filename:
        text = f"{error.strerror}: {error.filename}. Check the path and its permissions."
    else:
        text = f"{type(error).__name__}: {error}{_place(error)}"
    return " ".join(text.split())


def _place(error: BaseException) -> str:
    """The deepest line that is not a library's, which for a plugin's fault is the plugin's."""
    frames = traceback.extract_tb(error.__traceback__)
    core = Path(__file__).parents[1]
    own = [
        frame
        for frame in frames
        if not Path(frame.filename).is_relative_to(core)
        and not Path(frame.filename).is_relative_to(sys.prefix)
        and not Path(frame.filename).is_relative_to(sys.base_prefix)
    ]
    if not frames:
        return ""
    frame = (own or frames)[-1]
    return f" ({Path(frame.filename).name}, line {frame.lineno})"
