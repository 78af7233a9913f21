"""Settings of the whole process, for the command's own and for each worker's."""

import atexit
import functools
import gc

from neuroevo.tracking.messages import escape_what_the_console_lacks


def prepare_process() -> None:
    """Call this before any work."""
    escape_what_the_console_lacks()
    _collect_garbage_rarely()


@functools.cache
def _collect_garbage_rarely() -> None:
    """Spare the collector its walks over MLflow and numba, which are a third of a small run."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
