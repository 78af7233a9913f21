"""Writing files so that a crash or a full disk never leaves half of one."""

import contextlib
import os
import stat
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from neuroevo.common.errors import require


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` in one step when the block ends, or not at all."""
    if path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()  # a link stays a link
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file at `path` in one step, or leave it as it was."""
    with replacing(path) as file:
        file.write(content)


def refuse_overwriting(output: Path, sources: Iterable[Path]) -> None:
    """Refuse an output that is one of a command's inputs, under any name."""
    for source in sources:
        require(
            not (output.is_file() and source.exists() and output.samefile(source)),
            f"Writing {output} would destroy the input {source}. Choose another output file.",
        )
