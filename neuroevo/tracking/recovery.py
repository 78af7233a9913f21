"""Runs that an earlier command left behind: which are dead, and which can be used again."""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

import neuroevo
from neuroevo.analysis.report.runs import REUSED
from neuroevo.tracking.names import NAMED, with_labels
from neuroevo.tracking.run_log import VERSION, RunLog
from neuroevo.tracking.store import DeniedError, find_runs, get_run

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
    """Mark KILLED the runs that are RUNNING though their process is gone, if they are ours."""
    running = list(find_runs(client, "attributes.status = 'RUNNING'"))
    for run_id in [run.info.run_id for run in running if _is_dead(run)]:
        with contextlib.suppress(DeniedError):
            if get_run(client, run_id).info.status == "RUNNING":  # it may have just finished
                RunLog(client, run_id).abandon("KILLED", "Its process ended without a word.")


def earlier_runs(
    client: MlflowClient,
    experiment: str,
    identity: Mapping[str, str],
    own_lock: str,
    only_sweep: str | None = None,
) -> list[Run]:
    """The runs with these very tags that finished, and then those that stopped, newest first.

    A run that names the caller's own lock is from an earlier attempt at the same job.
    """

    def usable(run: Run) -> bool:
        lock = _visible_lock(run)
        alive = run.info.status == "RUNNING" and lock and str(lock) != own_lock and is_held(lock)
        same = identity.items() <= with_labels(run.data.tags).items()
        return same and not alive and run.info.status != "FAILED"

    hashes = [f"tags.{key} = '{value}'" for key, value in identity.items() if key.endswith("_hash")]
    conditions = [*hashes, f"tags.sweep = '{only_sweep}'"] if only_sweep else hashes
    found = filter(usable, find_runs(client, " and ".join(conditions), experiment))
    return sorted(found, key=lambda run: run.info.status != "FINISHED")


def stopped_by_other_versions(
    client: MlflowClient, experiment: str, identity: Mapping[str, str]
) -> dict[str, str]:
    """By seed, the version of neuroevo that left such a run unfinished, if it is another."""
    condition = f"attributes.status = 'KILLED' and tags.`{VERSION}` != '{neuroevo.__version__}'"
    tags = [with_labels(run.data.tags) for run in find_runs(client, condition, experiment)]
    alike = [each for each in tags if all(each[key] == identity[key] for key in NAMED)]
    return {each["seed"]: each[VERSION] for each in alike}


def take_over(client: MlflowClient, runs: Iterable[Run], sweep: str) -> Run | None:
    """Make the first of these runs that the user may change part of this sweep."""
    for run in runs:
        former = run.data.tags["sweep"]
        # The former sweep must still find it.
        tags = {"sweep": sweep} | ({f"{REUSED}{former}": "true"} if former != sweep else {})
        with contextlib.suppress(DeniedError):
            RunLog(client, run.info.run_id).write(tags=tags)
            return run
    return None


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
