"""Python's garbage collector, set for a process whose objects are mostly imported modules."""

import atexit
import functools
import gc


@functools.cache
def collect_garbage_rarely() -> None:
    """Spare the collector its walks over MLflow and numba, which are a third of a small run."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
