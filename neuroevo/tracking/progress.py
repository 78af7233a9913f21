"""Telling the user that a long run is alive."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

from numba.core import event

from neuroevo.search.run import Listener, Run
from neuroevo.tracking.messages import warn

_SECONDS_BEFORE_BAR = 1.0
_SECONDS_BETWEEN_LINES = 10.0


@contextlib.contextmanager
def progress(name: str, owns_terminal: bool) -> Iterator[Listener]:
    """A listener that draws a bar, or in a log or among workers writes a line now and then."""
    if owns_terminal and sys.stderr.isatty():
        from tqdm import tqdm

        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        options: dict[str, Any] = {"delay": _SECONDS_BEFORE_BAR, "leave": False, "miniters": 0}
        with tqdm(desc=name, total=1.0, bar_format=layout, **options) as bar:

            def draw(run: Run) -> None:
                bar.set_postfix_str(f"error {run.curve[-1].error:.4g}", refresh=False)
                bar.n = run.progress
                bar.update(0)

            yield draw
        return
    due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def write(run: Run) -> None:
        nonlocal due
        if time.monotonic() >= due:
            warn(f"{name}: {run.progress:.0%}, error {run.curve[-1].error:.4g}")
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    yield write


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """numba announces a compilation only after it has missed its cache."""

    said = False

    def on_start(self, started: Any) -> None:
        if not _CompileNotice.said:
            _CompileNotice.said = True
            warn("Compiling kernels for this processor. Later runs load them from a cache.")

    def on_end(self, ended: Any) -> None:
        pass


@contextlib.contextmanager
def compile_notice() -> Iterator[None]:
    """Within this block, the first compilation in the process is announced."""
    with event.install_listener("numba:compile", _CompileNotice()):
        yield
