"""One run from start to end: fit, save, record, and lose nothing if one of them fails."""

from __future__ import annotations

import contextlib
import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuroevo.common.errors import NeuroevoError
from neuroevo.common.settings import settings_of
from neuroevo.fit import Fit, Interrupted, fit
from neuroevo.search.registry import USE
from neuroevo.search.run import Listener, Run
from neuroevo.search.task import Task
from neuroevo.tasks.plan import Plan
from neuroevo.tasks.problem import Problem
from neuroevo.tracking import recovery
from neuroevo.tracking.checkpoints import Checkpointer, checkpoint_file, load_checkpoint
from neuroevo.tracking.identity import identity_tags
from neuroevo.tracking.messages import one_line
from neuroevo.tracking.run_files import RUN_ID, plain, save_fit
from neuroevo.tracking.run_log import RunLog
from neuroevo.tracking.stopping import StopRequest
from neuroevo.tracking.store import StoreError

if TYPE_CHECKING:
    import mlflow.entities
    from mlflow import MlflowClient


@dataclass(frozen=True)
class Setup:
    """What the runs of one job share: all but the seed."""

    plan: Plan
    task: Task
    config: dict[str, Any]  # what config.json holds
    tags: dict[str, str]

    @classmethod
    def load(cls, problem: Problem, plan: Plan, plugins: Sequence[str]) -> Setup:
        """Read the problem."""
        task = plan.task(problem.load())
        settings = {USE: problem.plugin_name, **settings_of(problem)}
        tags = identity_tags(problem, task, plan)
        sources = {"problem": settings, "data_hash": tags["data_hash"], "plugins": list(plugins)}
        return cls(plan, task, plan.describe() | sources, tags)


@dataclass(frozen=True)
class Tracker:
    """Where a job's runs are recorded."""

    client: MlflowClient
    experiment: str  # its id
    tags: dict[str, str]  # the sweep, and the process's sign of life

    def begin(
        self,
        tags: Mapping[str, str],
        config: Mapping[str, Any],
        stopped: mlflow.entities.Run | None = None,
    ) -> RunLog:
        """Record a new run, or the continuation of a stopped one."""
        tags = {**tags, **self.tags}
        if stopped is None:
            return RunLog.start(self.client, self.experiment, tags, config)
        tags |= recovery.joining_tags(stopped, tags["sweep"])
        return RunLog.reopen(self.client, stopped.info.run_id, tags, config)


@dataclass
class Ending:
    """How a run ended."""

    seed: int
    folder: Path
    run_id: str | None  # None if it was not tracked
    result: dict[str, Any] | None = None  # None if there is nothing to show
    interrupted: bool = False
    errors: list[BaseException] = field(default_factory=list)


def run_tracked(
    setup: Setup,
    seed: int,
    folder: Path,
    tracker: Tracker | None,
    stop: StopRequest,
    progress: Listener,
    stopped: mlflow.entities.Run | None = None,
) -> Ending:
    """Run one seed, or continue a `stopped` run of it. Errors after the start are returned."""
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = _take_over_checkpoint(stopped, folder) if stopped else None
    judging = {"judged_by": setup.task.judged_by, "precision": repr(setup.task.precision)}
    tags = setup.tags | judging | {"seed": str(seed), "folder": str(folder)}
    log = tracker.begin(tags, setup.config | {"seed": seed}, stopped) if tracker else None
    ending = Ending(seed, folder, log.run_id if log else None)
    checkpointer = Checkpointer(checkpoint_file(folder, log.run_id)) if log else None

    def stop_if_asked(run: Run) -> None:
        if stop.made:
            stop.obeyed = True
            if checkpointer:
                checkpointer.save(run)
            raise KeyboardInterrupt

    listeners = [each for each in (progress, log, checkpointer, stop_if_asked) if each]
    finished = None
    try:
        with stop.breakable():
            finished = fit(setup.task, setup.plan, seed, listeners, checkpoint)
    except KeyboardInterrupt as interruption:
        ending.interrupted = True
        finished = interruption.fit if isinstance(interruption, Interrupted) else None
    except (Exception, SystemExit) as error:  # a plugin may do anything
        ending.errors.append(error)
    files = []
    if finished:
        names = {"algorithm": tags["algorithm"], "problem": tags["problem"], "seed": seed}
        ending.result = names | finished.result | {"notes": finished.notes}
        files = _save(ending, finished, setup)
    if log:
        _record(ending, log, finished, files)
    if checkpointer and not ending.interrupted and not (finished and ending.errors):
        checkpointer.file.unlink(missing_ok=True)
    return ending


def _take_over_checkpoint(stopped: mlflow.entities.Run, folder: Path) -> Run | None:
    """Load a stopped run's checkpoint, and move it to where the next resumption will look."""
    run_id = stopped.info.run_id
    earlier = checkpoint_file(Path(stopped.data.tags["folder"]), run_id)
    run = load_checkpoint(earlier)
    if run:
        with contextlib.suppress(OSError):
            shutil.move(earlier, checkpoint_file(folder, run_id))
    return run


def _save(ending: Ending, finished: Fit, setup: Setup) -> list[Path]:
    """Write the files to the run's folder, or else to a temporary one, or else to the terminal."""
    assert ending.result is not None
    contents = (finished, setup.task, ending.result, setup.config)
    try:
        files = save_fit(ending.folder, *contents)
        if ending.run_id:
            (ending.folder / RUN_ID).write_text(f"{ending.run_id}\n")
        return files
    except OSError as error:
        cause = one_line(error)
    try:
        rescue = Path(tempfile.mkdtemp(prefix="neuroevo-"))
        files, ending.folder = save_fit(rescue, *contents), rescue
        ending.errors.append(NeuroevoError(f"{cause} The run's files are in {rescue} instead."))
        return files
    except OSError:
        own = setup.task.files(finished.outcome)
        most_valued = next(iter(own.values()), json.dumps(plain(ending.result)).encode())
        print(json.dumps(json.loads(most_valued)), flush=True)  # on one line
        ending.errors.append(NeuroevoError(f"{cause} The fit is printed as JSON instead."))
        return []


def _record(ending: Ending, log: RunLog, finished: Fit | None, files: list[Path]) -> None:
    try:
        if finished and ending.result and files:
            status = "KILLED" if ending.interrupted else "FINISHED"
            log.finish(status, ending.result, finished.curve, files)
        elif ending.errors:
            log.abandon("FAILED", one_line(ending.errors[0]))
        else:
            log.abandon("KILLED", "It was interrupted before it had a result.")
    except StoreError as error:
        kept = f" The fit is saved in {ending.folder}." if files else ""
        ending.errors.append(StoreError(f"{error}{kept}"))
