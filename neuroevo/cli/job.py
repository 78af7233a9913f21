"""One Hydra job: the runs of one configuration, in whichever process the launcher chose."""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from neuroevo.analysis.summary import headline, summary
from neuroevo.cli.composition import as_plain_data, explained
from neuroevo.cli.garbage import collect_garbage_rarely
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.settings import check_range, from_settings
from neuroevo.common.text import printable
from neuroevo.common.threads import use_threads
from neuroevo.search import recipe_files, registry
from neuroevo.search.discovery import discover
from neuroevo.search.registry import USE
from neuroevo.tasks.plan import build_plan
from neuroevo.tracking import recovery, store
from neuroevo.tracking.identity import path_settings, remember_sources
from neuroevo.tracking.messages import one_line, say, warn
from neuroevo.tracking.progress import compile_notice, progress
from neuroevo.tracking.run_files import add_figures_and_package, shown
from neuroevo.tracking.run_log import upload
from neuroevo.tracking.stopping import StopRequest
from neuroevo.tracking.tracked_run import Ending, Setup, Tracker, run_tracked


@dataclass(frozen=True)
class Options:
    """The settings at the top of the configuration."""

    seed: int
    repeats: int
    resume: bool
    threads: int | None
    figures: bool | None

    def __post_init__(self) -> None:
        check_range("seed", self.seed, 0)
        check_range("repeats", self.repeats, 1)
        check_range("threads", self.threads, 1)

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Options:
        """Read and check them."""
        try:
            return from_settings(cls, {key: config.get(key) for key in cls.__annotations__}, "run")
        except NeuroevoError as error:
            raise NeuroevoError(str(error).removeprefix("run").lstrip(".: ")) from None

    @property
    def seeds(self) -> range:
        """One for each run."""
        return range(self.seed, self.seed + self.repeats)


class Failure(NamedTuple):
    """A run that did not end well."""

    job: str  # its overrides
    seed: int
    reason: str


@dataclass(frozen=True)
class Command:
    """What every job of a command line needs. A worker shares neither folder nor environment."""

    sweep: str
    folder: Path  # of all its output
    is_sweep: bool
    plugins: list[str]
    config_folders: list[str]
    problem: Mapping[str, Any]  # settings that must not pass through Hydra's grammar
    worker_threads: int | None = None  # None leaves it to numba, whose count joblib shares out
    workers_are_children: bool = False
    uri: str = field(default_factory=store.tracking_uri)
    experiment: str = field(default_factory=store.experiment_name)
    directory: Path = field(default_factory=Path.cwd)
    host: str = field(default_factory=socket.gethostname)
    process: int = field(default_factory=os.getpid)

    @property
    def stop_file(self) -> Path:
        """While it exists, workers stop."""
        return self.folder / f".stop-{self.sweep}"

    def lock(self, job: object) -> Path:
        """What a job holds while it works."""
        return self.folder / f".running-{self.sweep}-{job}"

    def __call__(self, config: DictConfig) -> list[Failure]:
        """Hydra's task function."""
        collect_garbage_rarely()  # a worker has not been through `main`
        return _Job(self, config).run()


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
        self.ended: set[int] = set()

    def run(self) -> list[Failure]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.stop.listening(self._told_to_stop, self.in_worker))
            stack.enter_context(compile_notice())
            life = stack.enter_context(recovery.sign_of_life(self.command.lock(self.number)))
            options = Options.of(self.config)
            stack.enter_context(use_threads(options.threads or self.command.worker_threads))
            tags = life | {"sweep": self.command.sweep}
            with contextlib.suppress(KeyboardInterrupt):
                (self._run_in_sweep if self.command.is_sweep else self._run_alone)(options, tags)
        if self.stop.made and not self.in_worker:
            raise KeyboardInterrupt
        self._fail_the_rest(options, "Its worker was told to stop.")
        return self.failures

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
                config = as_plain_data(self.config)
            except OmegaConfBaseException as error:
                raise explained(error) from error
            plan = build_plan(config, HydraConfig.get().overrides.task)
            settings = {**self.command.problem, **config["problem"]}
            name = settings.pop(USE)
            for key in path_settings(registry.lookup(name, "problem")) & settings.keys():
                settings[key] = _absolute(settings[key], self.command.directory)
            return Setup.load(registry.build(name, settings, "problem"), plan, self.command.plugins)

    def _tracker(self, tags: dict[str, str]) -> Tracker:
        require(
            socket.gethostname() == self.command.host or not store.database_file(self.command.uri),
            store.ONE_MACHINE_ONLY,
        )
        client = store.open_client(self.command.uri, create=True)
        return Tracker(client, store.experiment_id(client, self.command.experiment), tags)

    def _run_alone(self, options: Options, tags: dict[str, str]) -> None:
        """Bad input raises, and is no run. A store that is down does not prevent the fit."""
        setup, tracker, store_error = self._setup(), None, None
        try:
            tracker = self._tracker(tags)
            recovery.close_dead_runs(tracker.client)
        except store.StoreError as error:
            if options.resume:
                raise
            tracker, store_error = None, error
            warn("warning: MLflow cannot be used, so this run will only be saved as files.")
        for name, ending in self._endings(setup, options, tracker):
            if ending.result:
                tracked = f"\nMLflow run: {ending.run_id}" if ending.run_id else ""
                files = shown(ending.folder, self.command.directory)
                say(f"{name}\n{summary(ending.result, setup.task)}\n\nFiles: {files}{tracked}")
            if ending.interrupted and ending.run_id:
                say("To continue this run, repeat the command with resume=true.")
            if errors := [*ending.errors, *filter(None, [store_error])]:
                self._add_extras(setup, ending, None, options.figures is not False)
                raise NeuroevoError(" ".join(map(one_line, errors))) from errors[0]
            self._add_extras(setup, ending, tracker, options.figures is not False)

    def _run_in_sweep(self, options: Options, tags: dict[str, str]) -> None:
        """Nothing raises, so that the other jobs go on and the sweep can list what failed."""
        if self.stop.made:
            return
        try:
            tracker = self._tracker(tags)
            try:
                setup = self._setup()
            except (Exception, SystemExit) as error:
                self._record_refusal(tracker, options, one_line(error))
                raise
            for name, ending in self._endings(setup, options, tracker):
                if ending.errors:
                    reason = " ".join(map(one_line, ending.errors))
                    self.failures.append(Failure(self.name, ending.seed, reason))
                    warn(f"{name}: FAILED")
                elif ending.result:
                    stopped = ", interrupted" if ending.interrupted else ""
                    say(f"{name}: {headline(ending.result)}{stopped}")
                    self._add_extras(setup, ending, tracker, bool(options.figures))
        except (Exception, SystemExit) as error:
            warn(f"{printable(self.name)}: FAILED")
            self._fail_the_rest(options, one_line(error))

    def _endings(
        self, setup: Setup, options: Options, tracker: Tracker | None
    ) -> Iterator[tuple[str, Ending]]:
        """Run the seeds that still need it."""
        earlier = {}
        if tracker and options.resume:
            earlier = recovery.earlier_runs(tracker.client, tracker.experiment, setup.tags)
        title = printable(f"{setup.tags['algorithm']} on {setup.tags['problem']}")
        for seed in options.seeds:
            if self.stop.made:
                return
            name, run = f"{title}, seed {seed}", earlier.get(str(seed))
            if tracker and run and run.info.status == "FINISHED":
                recovery.reuse(tracker.client, run, self.command.sweep)
                self.ended.add(seed)
                files = shown(Path(run.data.tags["folder"]), self.command.directory)
                say(f"{name}: finished before, in {files}")
                continue
            folder = self.folder if options.repeats == 1 else self.folder / f"seed_{seed}"
            with progress(name, owns_terminal=not self.in_worker) as listener:
                ending = run_tracked(setup, seed, folder, tracker, self.stop, listener, run)
            if ending.interrupted:
                self.stop.made = True
            else:
                self.ended.add(seed)
            yield name, ending

    def _add_extras(
        self, setup: Setup, ending: Ending, tracker: Tracker | None, wanted: bool
    ) -> None:
        if not (wanted and ending.result) or self.stop.made:
            return
        try:
            with self.stop.breakable():
                made = add_figures_and_package(ending.folder, setup.task.draw)
            if tracker and ending.run_id:
                upload(tracker.client, ending.run_id, made)
        except Exception as error:  # the fit is safe, and these can be made again
            warn(f"warning: No figures or MLflow model: {one_line(error)} Try `neuroevo figures`.")

    def _record_refusal(self, tracker: Tracker, options: Options, reason: str) -> None:
        """So that a report counts these runs as failed, and does not miss them."""
        names = {group: str(self.choices[group]) for group in ("algorithm", "problem")}
        for seed in options.seeds:
            log = tracker.begin(names | {"seed": str(seed)}, {"overrides": self.name})
            log.abandon("FAILED", reason)

    def _fail_the_rest(self, options: Options, reason: str) -> None:
        waiting = [seed for seed in options.seeds if seed not in self.ended]
        self.failures += [Failure(self.name, seed, reason) for seed in waiting]
        self.ended.update(waiting)


def _absolute(value: Any, directory: Path) -> Any:
    if isinstance(value, list | tuple):
        return [_absolute(each, directory) for each in value]
    return None if value is None else str(directory / Path(str(value)).expanduser())
