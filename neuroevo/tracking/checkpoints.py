"""Saving a long run as it goes, so that `resume=true` can continue it."""

from __future__ import annotations

import math
import os
import pickle
import time
from pathlib import Path

from neuroevo.common.files import write_atomically
from neuroevo.search.run import Run
from neuroevo.tracking.messages import one_line, warn

SECONDS_BETWEEN = 2.0
# Large runs are saved less often, so that saving takes at most this share of the time.
_SHARE_OF_TIME = 0.03


def checkpoint_file(folder: Path, identity: str) -> Path:
    """Named after the run's settings and seed, as one folder may serve several runs in turn."""
    return folder / f"checkpoint-{identity[:32]}.pickle"


class Checkpointer:
    """A listener that pickles the run every few seconds."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._due = time.monotonic() + SECONDS_BETWEEN

    def __call__(self, run: Run) -> None:
        if time.monotonic() >= self._due:
            self.save(run)

    def save(self, run: Run) -> None:
        """Save now. A run that cannot be saved goes on without checkpoints."""
        if self._due == math.inf:
            return
        started = time.monotonic()
        try:
            write_atomically(self.file, pickle.dumps(run))
        except Exception as error:  # pickling runs plugins' code, which may raise anything
            warn(f"warning: This run goes on without checkpoints. {one_line(error)}")
            self._due = math.inf
        else:
            now = time.monotonic()
            self._due = now + max(SECONDS_BETWEEN, (now - started) / _SHARE_OF_TIME)


def load_checkpoint(file: Path) -> Run | None:
    """The saved run, or None if it must start again."""
    # Unpickling runs code, and on a shared server anyone may have named this path.
    if not file.is_file() or (hasattr(os, "getuid") and file.stat().st_uid != os.getuid()):
        return None
    try:
        run: Run = pickle.loads(file.read_bytes())
    except Exception as error:
        warn(f"warning: {file} cannot be read, so its run starts again. {one_line(error)}")
        return None
    return run
