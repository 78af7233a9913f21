"""Runs that an earlier command left behind: which are dead, and which can be used again."""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from neuroevo.tracking.run_log import RunLog
from neuroevo.tracking.store import find_runs, get_run, store_errors

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

# A run whose lock cannot be seen from here counts as dead after this long without a heartbeat.
SILENT_SECONDS = 3600


@contextlib.contextmanager
def sign_of_life(lock: Path) -> Iterator[dict[str, str]]:
    """Hold a lock, which the system frees however the process ends. Gives the tags that name it."""
    try:
        with FileLock(lock):
            yield {"host": socket.gethostname(), "lock": str(lock)}
    finally:
        lock.unlink(missing_ok=True)


def is_held(lock: Path) -> bool:
    """Whether a living process holds the lock."""
    try:
        with FileLock(lock, timeout=0) if lock.exists() else contextlib.nullcontext():
            return False
    except (Timeout, PermissionError):
        return True


def close_dead_runs(client: MlflowClient) -> None:
    """Mark KILLED the runs that are RUNNING though their process is gone."""
    running = list(find_runs(client, "attributes.status = 'RUNNING'"))
    for run_id in [run.info.run_id for run in running if _is_dead(run)]:
        if get_run(client, run_id).info.status == "RUNNING":  # it may have just finished
            RunLog(client, run_id).abandon("KILLED", "Its process ended without a word.")


def earlier_runs(client: MlflowClient, experiment: str, tags: Mapping[str, str]) -> dict[str, Run]:
    """By seed, the run with these very tags that finished, or else the last that was stopped."""
    hashes = [f"tags.{name} = '{value}'" for name, value in tags.items() if name.endswith("_hash")]
    found: dict[str, Run] = {}
    for run in find_runs(client, " and ".join(hashes)):
        same = run.info.experiment_id == experiment and tags.items() <= run.data.tags.items()
        if not same or run.info.status == "FAILED":
            continue
        lock = _visible_lock(run)
        if run.info.status == "RUNNING" and lock and is_held(lock):
            continue
        seed = run.data.tags["seed"]
        if seed not in found or run.info.status == "FINISHED" != found[seed].info.status:
            found[seed] = run
    return found


def joining_tags(run: Run, sweep: str) -> dict[str, str]:
    """The tags that move a run to another sweep, and let the former one still find it."""
    return {"sweep": sweep, f"also_in.{run.data.tags['sweep']}": "true"}


def reuse(client: MlflowClient, run: Run, sweep: str) -> None:
    """Make a finished run part of this sweep."""
    from mlflow.entities import RunTag

    with store_errors(client.tracking_uri):
        tags = [RunTag(key, value) for key, value in joining_tags(run, sweep).items()]
        client.log_batch(run.info.run_id, tags=tags, synchronous=True)


def _visible_lock(run: Run) -> Path | None:
    tags = run.data.tags
    lock = Path(tags.get("lock", ""))
    here = tags.get("host") == socket.gethostname() and lock.name.startswith(".running-")
    with contextlib.suppress(OSError):
        return lock if here and lock.parent.is_dir() else None
    return None


def _is_dead(run: Run) -> bool:
    if lock := _visible_lock(run):
        return not is_held(lock)
    last_heard = float(run.data.tags.get("heartbeat", run.info.start_time / 1000))
    return time.time() - last_heard > SILENT_SECONDS
