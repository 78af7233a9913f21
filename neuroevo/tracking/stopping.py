"""Stopping runs so that their best models are saved, in this process and in workers."""

from __future__ import annotations

import _thread
import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_POLL_SECONDS = 0.1
# A generation that outlasts a request to stop by this long is broken off.
_PATIENCE_SECONDS = 1.0
# With these a scheduler, such as Slurm, warns that a job's time is up. Windows has neither.
_WARNINGS = [getattr(signal, name) for name in ("SIGUSR1", "SIGUSR2") if hasattr(signal, name)]


@contextlib.contextmanager
def on_stop_signals(handler: Callable[[int, Any], None], restore: bool = True) -> Iterator[None]:
    """Handle Ctrl-C, `kill` and a scheduler's warning within this block, where Python allows it."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM, *_WARNINGS) if on_main_thread else ()
    before = {number: signal.signal(number, handler) for number in signals}
    try:
        yield
    finally:
        for number, earlier in before.items():
            if restore or number != signal.SIGINT:
                signal.signal(number, earlier or signal.SIG_DFL)


class StopRequest:
    """Set by Ctrl-C. A search then ends between two generations, where it can be continued."""

    def __init__(self) -> None:
        self.made = False
        self._breakable = False
        self._warning: int | None = None
        self.obeyed = False  # the search has ended, and scoring its model may take its time

    @contextlib.contextmanager
    def listening(self, told_to_stop: Callable[[], bool], in_worker: bool) -> Iterator[None]:
        """Take requests from signals and from `told_to_stop`."""
        done = threading.Event()

        def on_signal(number: int, frame: Any) -> None:
            repeated, self.made = self.made, True
            if number in _WARNINGS:
                self._warning = number
            if repeated and self._breakable:
                self._breakable = False  # what is being saved next must not be broken off too
                raise KeyboardInterrupt

        def watch() -> None:
            while not self.made:
                if done.wait(_POLL_SECONDS):
                    return
                if told_to_stop():
                    self.made = True
            while not done.wait(_PATIENCE_SECONDS):
                if self._breakable and not self.obeyed:
                    _thread.interrupt_main()

        self.made = told_to_stop()
        watcher = threading.Thread(target=watch, daemon=True)
        # A worker outlives its job, and must not die of a Ctrl-C while the others save.
        with on_stop_signals(on_signal, restore=not in_worker):
            watcher.start()
            try:
                yield
            finally:
                done.set()
                watcher.join()

    def pass_on_warning(self) -> None:
        """Once all is saved, let the launcher have a scheduler's warning. submitit requeues."""
        if self._warning and callable(handler := signal.getsignal(self._warning)):
            handler(self._warning, None)

    @contextlib.contextmanager
    def breakable(self) -> Iterator[None]:
        """Only within this block may `KeyboardInterrupt` be raised."""
        self._breakable = True
        try:
            yield
        except Exception:
            if self.made:  # compiled code turns an interruption into other errors
                raise KeyboardInterrupt from None
            raise
        finally:
            self._breakable = False
