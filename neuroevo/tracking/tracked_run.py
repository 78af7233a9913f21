"""One run from start to end: fit, save, record, and lose nothing if one of them fails."""

from __future__ import annotations

import contextlib
import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuroevo.analysis.summary import summary
from neuroevo.common.errors import NeuroevoError
from neuroevo.common.settings import settings_of
from neuroevo.fit import Fit, Interrupted, fit
from neuroevo.search.registry import USE
from neuroevo.search.run import Listener, Run
from neuroevo.search.task import Task
from neuroevo.tasks.plan import Plan
from neuroevo.tasks.problem import Problem
from neuroevo.tracking.checkpoints import Checkpointer, checkpoint_file, load_checkpoint
from neuroevo.tracking.description import description
from neuroevo.tracking.identity import identity_tags, path_settings, run_hash
from neuroevo.tracking.messages import one_line, warn
from neuroevo.tracking.recorder import Recorder, Tracker
from neuroevo.tracking.run_files import files_of
from neuroevo.tracking.run_folder import MODEL, RESULT, RUN_ID, USUAL_FILES, RunFolder
from neuroevo.tracking.run_log import LONGEST_TAG
from neuroevo.tracking.stopping import StopRequest
from neuroevo.tracking.store import StoreError

if TYPE_CHECKING:
    import mlflow.entities


@dataclass(frozen=True)
class Setup:
    """What the runs of one job share: all but the seed."""

    plan: Plan
    task: Task
    config: dict[str, Any]  # what config.json holds
    tags: dict[str, str]
    inputs: list[Path]  # the files that the problem reads
    command: str  # with a seed, it repeats a run

    @classmethod
    def load(cls, problem: Problem, plan: Plan, plugins: Sequence[str], command: str) -> Setup:
        """Read the problem."""
        task = plan.task(problem.load())
        plan.check(task)
        settings = {USE: problem.plugin_name, **settings_of(problem)}
        tags = identity_tags(problem, task, plan)
        sources = {"problem": settings, "data_hash": tags["data_hash"], "plugins": list(plugins)}
        named = [settings[key] or [] for key in path_settings(type(problem))]
        inputs = [Path(f) for n in named for f in (n if isinstance(n, list | tuple) else [n])]
        return cls(plan, task, plan.describe() | sources, tags, inputs, command)


@dataclass
class Ending:
    """How a run ended."""

    seed: int
    folder: RunFolder
    run_id: str | None = None  # None if it was not tracked
    result: dict[str, Any] | None = None  # None if there is nothing to show
    files: dict[str, bytes] = field(default_factory=dict)  # those that were saved
    summary: str = ""
    interrupted: bool = False
    errors: list[BaseException] = field(default_factory=list)


def run_tracked(
    setup: Setup,
    seed: int,
    folder: Path,
    tracker: Tracker,
    stop: StopRequest,
    progress: Listener,
    stopped: mlflow.entities.Run | None = None,
    in_sweep: bool = False,
) -> Ending:
    """Run one seed, or continue a `stopped` run of it. Errors after the start are returned."""
    ending = Ending(seed, RunFolder(folder, setup.inputs))
    ending.folder.check_free(USUAL_FILES)
    tags = setup.tags | {"judged_by": setup.task.judged_by, "precision": repr(setup.task.precision)}
    tags |= {"seed": str(seed), "folder": str(folder)}
    if len(command := f"{setup.command} seed={seed}") <= LONGEST_TAG:  # a cut one would mislead
        tags["command"] = command
    begin = partial(tracker.begin, tags, setup.config | {"seed": seed})
    recorder = Recorder(tracker.uri, partial(begin, stopped.info.run_id if stopped else None), stop)
    if recorder.refusal:
        if in_sweep:
            raise recorder.refusal
        warn("warning: MLflow cannot be used, so this run will only be saved as files.")
    checkpointer = Checkpointer(checkpoint_file(folder, run_hash(setup.tags, seed)))
    checkpoint = _take_over_checkpoint(stopped, checkpointer.file) if stopped else None

    def stop_if_asked(run: Run) -> None:
        if stop.made:
            stop.obeyed = True
            checkpointer.save(run)
            raise KeyboardInterrupt

    listeners: list[Listener] = [progress, recorder, checkpointer, stop_if_asked]
    finished = None
    try:
        with stop.breakable():
            finished = fit(setup.task, setup.plan, seed, listeners, checkpoint)
    except KeyboardInterrupt as interruption:
        ending.interrupted = True
        finished = interruption.fit if isinstance(interruption, Interrupted) else None
    except (Exception, SystemExit) as error:  # a plugin may do anything
        ending.errors.append(error)
    if finished:
        names = {"algorithm": tags["algorithm"], "problem": tags["problem"], "seed": seed}
        ending.result = names | finished.result | {"notes": finished.notes}
        _save(ending, files_of(finished, setup.task, ending.result, setup.config))
        # To explain a model takes longer than a small search.
        explained = None if in_sweep else finished.outcome.solution
        ending.summary = summary(ending.result, setup.task, explained)
    try:
        _record(ending, recorder, finished, tags.get("command"))
    except StoreError as error:
        kept = f" The fit is saved in {ending.folder.path}." if ending.files else ""
        ending.errors.append(StoreError(f"{error}{kept}"))
    if recorder.refusal or not (ending.interrupted or (finished and ending.errors)):
        checkpointer.file.unlink(missing_ok=True)
    return ending


def _take_over_checkpoint(stopped: mlflow.entities.Run, file: Path) -> Run | None:
    """Load a stopped run's checkpoint, and move it to where the next resumption will look."""
    earlier = Path(stopped.data.tags["folder"], file.name)
    run = load_checkpoint(earlier)
    if run:
        with contextlib.suppress(OSError):
            shutil.move(earlier, file)
    return run


def _save(ending: Ending, files: dict[str, bytes]) -> None:
    """Write the files to the run's folder, or else to a temporary one, or else to the terminal."""
    try:
        ending.folder.write(files, new_run=True)
    except (OSError, NeuroevoError) as error:
        try:
            rescue = RunFolder(Path(tempfile.mkdtemp(prefix="neuroevo-")))
            rescue.write(files)
            ending.folder, instead = rescue, f"The run's files are in {rescue.path}"
        except OSError:
            print(json.dumps(json.loads(files.get(MODEL, files[RESULT]))), flush=True)  # one line
            files, instead = {}, "The fit is printed as JSON"
        ending.errors.append(NeuroevoError(f"{one_line(error)} {instead} instead."))
    ending.files = files


def _record(ending: Ending, recorder: Recorder, finished: Fit | None, command: str | None) -> None:
    ending.run_id, result = recorder.run_id(), ending.result
    if finished and result and ending.files:
        with contextlib.suppress(OSError, NeuroevoError):  # the tag `folder` also links the two
            ending.folder.write({RUN_ID: f"{ending.run_id}\n".encode()})
        note = description(ending.summary, result, ending.files, command)
        tags = {"stop_reason": result["stop_reason"], "mlflow.note.content": note}
        status = "KILLED" if ending.interrupted else "FINISHED"
        files = list(ending.files)
        recorder.finish(status, result, finished.curve, tags, ending.folder.path, files)
    elif ending.errors:
        recorder.abandon("FAILED", one_line(ending.errors[0]))
    else:
        recorder.abandon("KILLED", "It was interrupted before it had a result.")
