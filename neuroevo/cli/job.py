"""One Hydra job: the runs of one configuration, in whichever process the launcher chose."""

from __future__ import annotations

import contextlib
import math
import os
import socket
import statistics
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from neuroevo.analysis.summary import headline
from neuroevo.cli.command import Command, Options
from neuroevo.cli.composition import as_plain_data, explained
from neuroevo.cli.process import prepare_process
from neuroevo.cli.repeating import command_line
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.text import printable
from neuroevo.common.threads import use_threads
from neuroevo.search import recipe_files, registry
from neuroevo.search.discovery import discover
from neuroevo.search.registry import USE
from neuroevo.tasks.plan import build_plan
from neuroevo.tracking import recovery, store
from neuroevo.tracking.identity import path_settings, remember_sources
from neuroevo.tracking.messages import one_line, say, shown, warn
from neuroevo.tracking.progress import compile_notice, progress
from neuroevo.tracking.recorder import Tracker
from neuroevo.tracking.run_files import figures_and_package
from neuroevo.tracking.run_folder import claimed
from neuroevo.tracking.stopping import StopRequest
from neuroevo.tracking.tracked_run import Ending, Setup, run_tracked

if TYPE_CHECKING:
    from mlflow.entities import Run

# The first of these that a result has is its job's number. A test error never is.
_TUNED_BY = ("validation_rmse", "cv_rmse", "train_rmse", "best_value")


class Failure(NamedTuple):
    """A run that did not end well."""

    job: str  # its overrides
    seed: int
    reason: str


class JobResult(float):
    """What a tuning sweeper minimises: the mean over the job's seeds, or infinity if one failed."""

    failures: list[Failure]


def run_job(command: Command, config: DictConfig) -> JobResult:
    """With the command bound to it, Hydra's task function."""
    prepare_process()  # a worker has not been through `main`
    return _Job(command, config).run()


class _Job:
    def __init__(self, command: Command, config: DictConfig) -> None:
        self.command, self.config = command, config
        hydra = HydraConfig.get()
        self.folder = Path(hydra.runtime.output_dir)
        self.number = OmegaConf.select(cast(DictConfig, hydra), "job.num", default=0)
        overrides: Any = OmegaConf.to_container(hydra.overrides.task)
        self.name = " ".join(w for w in overrides if not w.startswith(("repeats=", "resume=")))
        self.choices = hydra.runtime.choices
        self.in_worker = (socket.gethostname(), os.getpid()) != (command.host, command.process)
        self.stop = StopRequest()
        self.failures: list[Failure] = []
        self.ended: dict[int, Mapping[str, Any]] = {}  # each seed's scores

    def run(self) -> JobResult:
        command = self.command
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.stop.listening(self._told_to_stop, self.in_worker))
            stack.enter_context(compile_notice())
            life = stack.enter_context(recovery.sign_of_life(command.lock(self.number)))
            options = Options.of(self.config)
            stack.enter_context(use_threads(options.threads or command.worker_threads))
            tags = life | {"sweep": command.sweep}
            tracker = Tracker(command.uri, command.experiment, tags, not command.is_sweep)
            with contextlib.suppress(KeyboardInterrupt):
                (self._run_in_sweep if command.is_sweep else self._run_alone)(options, tracker)
        if self.stop.made and not self.in_worker:
            raise KeyboardInterrupt
        if len(self.ended) < options.repeats:
            self.stop.pass_on_warning()
        self._fail_the_rest(options, "Its worker was told to stop.")
        result = JobResult(statistics.fmean(map(_tuned_by, self.ended.values())))
        result.failures = self.failures
        return result

    def _told_to_stop(self) -> bool:
        command = self.command
        orphaned = command.workers_are_children and os.getppid() != command.process
        return self.in_worker and (orphaned or command.stop_file.exists())

    def _setup(self) -> Setup:
        with self.stop.breakable():
            discover(self.command.plugins)
            recipe_files.use_folders(self.command.config_folders)
            remember_sources()
            try:
                config = as_plain_data(self.config, self.choices["algorithm"])
            except OmegaConfBaseException as error:
                raise explained(error) from error
            plan = build_plan(config, HydraConfig.get().overrides.task)
            settings = {**self.command.problem, **config["problem"]}
            name, command = settings.pop(USE), self.command
            for key in path_settings(registry.lookup(name, "problem")) & settings.keys():
                settings[key] = _absolute(settings[key], command.directory)
            problem = registry.build(name, settings, "problem")
            config["problem"] = {USE: name, **settings}
            line = command_line(config, command.plugins, command.config_folders)
            return Setup.load(problem, plan, command.plugins, line)

    def _run_alone(self, options: Options, tracker: Tracker) -> None:
        """Bad input raises, and is no run. A store that is down does not prevent the fit."""
        setup = self._setup()
        for name, ending in self._endings(setup, options, tracker):
            if ending.result:
                tracked = f"\nMLflow run: {ending.run_id}" if ending.run_id else ""
                files = shown(ending.folder.path, self.command.directory)
                say(f"{name}\n{ending.summary}\n\nFiles: {files}{tracked}")
            if ending.interrupted and ending.run_id:
                say("To continue this run, repeat the command with resume=true.")
            if options.figures is not False:
                self._add_extras(setup, ending, tracker)
            if ending.errors:
                raise NeuroevoError(" ".join(map(one_line, ending.errors))) from ending.errors[0]

    def _run_in_sweep(self, options: Options, tracker: Tracker) -> None:
        """Nothing raises, so that the other jobs go on and the sweep can list what failed."""
        if self.stop.made:
            return
        try:
            elsewhere = socket.gethostname() != self.command.host
            require(not (elsewhere and store.database_file(tracker.uri)), store.ONE_MACHINE_ONLY)
            setup = self._setup_or_record(options, tracker)
            for name, ending in self._endings(setup, options, tracker):
                if ending.errors:
                    reason = " ".join(map(one_line, ending.errors))
                    self.failures.append(Failure(self.name, ending.seed, reason))
                    warn(f"{name}: FAILED")
                    require(ending.run_id, one_line(ending.errors[-1]))  # the store is gone
                elif ending.result:
                    stopped = ", interrupted" if ending.interrupted else ""
                    say(f"{name}: {headline(ending.result)}{stopped}")
                    if options.figures:
                        self._add_extras(setup, ending, tracker)
        except (Exception, SystemExit) as error:
            warn(f"{printable(self.name)}: FAILED")
            self._fail_the_rest(options, one_line(error))

    def _setup_or_record(self, options: Options, tracker: Tracker) -> Setup:
        """A refusal is recorded, so that a report counts these runs as failed."""
        try:
            return self._setup()
        except (Exception, SystemExit) as error:
            names = {group: str(self.choices[group]) for group in ("algorithm", "problem")}
            for seed in options.seeds:
                log = tracker.begin(names | {"seed": str(seed)}, {"overrides": self.name})
                log.abandon("FAILED", one_line(error))
            raise

    def _endings(
        self, setup: Setup, options: Options, tracker: Tracker
    ) -> Iterator[tuple[str, Ending]]:
        """Run the seeds that still need it. Each has its folder to itself until the next."""
        command = self.command
        earlier, outdated = self._earlier_runs(setup, options, tracker)
        title = printable(f"{setup.tags['algorithm']} on {setup.tags['problem']}")
        for seed in options.seeds:
            if self.stop.made:
                return
            name, run = f"{title}, seed {seed}", None
            if own := [each for each in earlier if each.data.tags["seed"] == str(seed)]:
                run = recovery.take_over(tracker.connect()[0], own, command.sweep)
            if run and run.info.status == "FINISHED":
                self.ended[seed] = run.data.metrics
                files = shown(Path(run.data.tags["folder"]), command.directory)
                say(f"{name}: finished before, in {files}")
                continue
            if not run and (version := outdated.get(str(seed))):
                warn(f"{name}: starts again, as version {version} left it unfinished.")
            folder = self.folder if options.repeats == 1 else self.folder / f"seed_{seed}"
            with claimed(folder, "run"):
                with progress(name, owns_terminal=not self.in_worker) as listener:
                    ending = run_tracked(
                        setup, seed, folder, tracker, self.stop, listener, run, command.is_sweep
                    )
                if ending.interrupted:
                    self.stop.made = True
                else:
                    self.ended[seed] = ending.result or {}
                yield name, ending

    def _earlier_runs(
        self, setup: Setup, options: Options, tracker: Tracker
    ) -> tuple[list[Run], dict[str, str]]:
        """The runs to reuse or continue, and by seed the other versions that left one."""
        if not (options.resume or self.in_worker):
            return [], {}
        store_and_identity, lock = (*tracker.connect(), setup.tags), tracker.tags["lock"]
        if options.resume:
            outdated = recovery.stopped_by_other_versions(*store_and_identity)
            return recovery.earlier_runs(*store_and_identity, lock), outdated
        # Slurm requeues a job, and Ray repeats that of a dead worker.
        runs = recovery.earlier_runs(*store_and_identity, lock, only_sweep=self.command.sweep)
        return [run for run in runs if run.data.tags["lock"] == lock], {}

    def _add_extras(self, setup: Setup, ending: Ending, tracker: Tracker) -> None:
        if not ending.files or self.stop.made:
            return
        try:
            with self.stop.breakable():
                made = figures_and_package(ending.files, setup.task.draw)
                ending.folder.write(made)
                if ending.run_id and not ending.errors:
                    store.upload(tracker.connect()[0], ending.run_id, ending.folder.path, made)
        except Exception as error:  # the fit is safe, and these can be made again
            warn(f"warning: No figures or MLflow model: {one_line(error)} Try `neuroevo figures`.")

    def _fail_the_rest(self, options: Options, reason: str) -> None:
        waiting = [seed for seed in options.seeds if seed not in self.ended]
        self.failures += [Failure(self.name, seed, reason) for seed in waiting]
        self.ended |= {seed: {} for seed in waiting}


def _tuned_by(scores: Mapping[str, Any]) -> float:
    error = next((scores[key] for key in _TUNED_BY if key in scores), math.inf)
    return float(error) if error < sys.float_info.max else math.inf  # as MLflow stores it, or NaN


def _absolute(value: Any, directory: Path) -> Any:
    if isinstance(value, list | tuple):
        return [_absolute(each, directory) for each in value]
    return None if value is None else str(directory / Path(str(value)).expanduser())
