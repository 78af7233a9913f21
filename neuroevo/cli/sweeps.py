"""A sweep as its own process sees it: launching the jobs, stopping them, and summing up."""

from __future__ import annotations

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from hydra._internal.callbacks import Callbacks
from hydra._internal.hydra import Hydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from neuroevo.cli.composition import ROOT, literal
from neuroevo.cli.job import Command, Failure
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.text import printable
from neuroevo.tracking import recovery, store
from neuroevo.tracking.messages import INTERRUPTED, one_line, say, warn
from neuroevo.tracking.run_files import shown
from neuroevo.tracking.stopping import on_stop_signals

if TYPE_CHECKING:
    from mlflow import MlflowClient

_RESUME = "Repeat the command with resume=true to"
_MOST_LISTED = 20


def launch(hydra: Hydra, master: DictConfig, command: Command, overrides: list[str]) -> int:
    """Hand the jobs to Hydra's sweeper and launcher, and return the exit status."""
    launcher = master.hydra.launcher
    require(
        "Slurm" not in launcher._target_ or not store.database_file(command.uri),
        store.ONE_MACHINE_ONLY,
    )
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    command = replace(
        command,
        worker_threads=_cores_of_a_job(launcher),
        workers_are_children="joblib" in launcher._target_,
    )
    # Jobs compose their own configuration, and a worker's working directory may be another.
    master.hydra.mode = RunMode.MULTIRUN
    folder = literal("hydra.sweep.dir", str(command.folder))
    master.hydra.overrides.hydra.extend(["hydra.mode=MULTIRUN", folder])

    def sweep() -> list[Failure]:
        callbacks = Callbacks(master)
        callbacks.on_multirun_start(config=master, config_name=ROOT)
        context = HydraContext(hydra.config_loader, callbacks)
        batches = (
            Plugins.instance()
            .instantiate_sweeper(config=master, hydra_context=context, task_function=command)
            .sweep(arguments=overrides)
        )
        callbacks.on_multirun_end(config=master, config_name=ROOT)
        return [failure for batch in batches for job in batch for failure in job.return_value]

    return conduct(command, sweep)


def conduct(command: Command, run_jobs: Callable[[], list[Failure]]) -> int:
    """Run a sweep's jobs, then print its report and its failures. Returns the exit status."""
    client = store.open_client(command.uri, create=True)
    store.experiment_id(client, command.experiment)
    recovery.close_dead_runs(client)
    try:
        with on_stop_signals(lambda number, frame: _stop_workers(command)):
            failures = run_jobs()
    except KeyboardInterrupt:
        with contextlib.suppress(store.StoreError):
            recovery.close_dead_runs(client)
        warn(f"Interrupted. {_RESUME} continue.")
        return INTERRUPTED
    except (NeuroevoError, HydraException, OmegaConfBaseException):
        raise
    except Exception as error:  # each launcher has its own for a worker that died
        recovery.close_dead_runs(client)
        cause = one_line(error)[:300]
        raise NeuroevoError(f"The sweep broke off. {cause} {_RESUME} continue.") from error
    try:
        finished = f"tags.sweep = '{command.sweep}' and attributes.status = 'FINISHED'"
        if failures and not any(store.find_runs(client, finished)):
            require(len({each.reason for each in failures}) > 1, failures[0].reason)
        else:
            _print_report(client, command)
    except store.StoreError:
        if not failures:  # which say more than the missing report would
            raise
    if failures:
        warn(_listed(failures))
    return 1 if failures else 0


def _print_report(client: MlflowClient, command: Command) -> None:
    from neuroevo.analysis.report.short import short_form
    from neuroevo.analysis.report.study import build_study
    from neuroevo.tracking.stored_runs import sweep_runs

    say(f"\n{short_form(build_study(sweep_runs(client, [command.sweep])))}\n")
    say("For figures, tests and tables: neuroevo report")
    say(f"To browse the runs: neuroevo ui\nFiles: {shown(command.folder)}")


def _cores_of_a_job(launcher: DictConfig) -> int | None:
    """Ray and submitit start a job for each core they are given, and do not tell numba."""
    if "ray" in launcher:
        return max(1, int(OmegaConf.select(launcher, "ray.remote.num_cpus") or 1))
    return int(launcher.cpus_per_task or 1) if "cpus_per_task" in launcher else None


def _stop_workers(command: Command) -> None:
    """Let the workers save before the launcher kills them. A second Ctrl-C does not wait."""
    if command.folder.is_dir() and not command.stop_file.exists():
        command.stop_file.touch()
        while any(map(recovery.is_held, command.folder.glob(command.lock("*").name))):
            time.sleep(0.05)
    raise KeyboardInterrupt


def _listed(failures: list[Failure]) -> str:
    seeds: dict[tuple[str, str], list[int]] = defaultdict(list)
    for failure in failures:
        seeds[failure.job, failure.reason].append(failure.seed)
    lines = [f"\n{len(failures)} run{'s' if len(failures) > 1 else ''} failed:"]
    for (job, reason), numbers in list(seeds.items())[:_MOST_LISTED]:
        which = ", ".join(map(str, numbers[:5])) + (", ..." if len(numbers) > 5 else "")
        lines.append(printable(f"  {job} (seed {which}): {reason}"))
    if len(seeds) > _MOST_LISTED:
        lines.append("  The others have their reasons in MLflow, in the tag `failure`.")
    return "\n".join([*lines, f"{_RESUME} run only what is missing."])
