"""A sweep as its own process sees it: launching the jobs, stopping them, and summing up."""

from __future__ import annotations

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import yaml
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from neuroevo.cli.command import Command
from neuroevo.cli.composition import literal
from neuroevo.cli.hydra_internals import Hydra, run_sweeper
from neuroevo.cli.job import Failure, run_job
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.text import printable
from neuroevo.tracking import recovery, store
from neuroevo.tracking.messages import INTERRUPTED, one_line, say, shown, warn
from neuroevo.tracking.stopping import on_stop_signals
from neuroevo.tracking.stored_runs import tracked
from neuroevo.tracking.tidying import tidy

if TYPE_CHECKING:
    from mlflow.entities import Run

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
    master.hydra.overrides.hydra.append(literal("hydra.sweep.dir", str(command.folder)))
    record = command.folder / "multirun.yaml"
    require(
        not record.exists() or b"config_sources:" in record.read_bytes(),
        f"{shown(record)} would be replaced, and no sweep wrote it. Move it, or choose another "
        "folder with hydra.sweep.dir.",
    )
    tunes = master.hydra.runtime.choices["hydra/sweeper"] != "basic"

    def sweep() -> list[Failure]:
        batches = run_sweeper(hydra, master, partial(run_job, command), overrides)
        if tunes:  # such a sweeper keeps only the number that each job returns
            return _stored_failures(command)
        return [each for batch in batches for job in batch for each in job.return_value.failures]

    return conduct(command, sweep, tunes)


def conduct(command: Command, run_jobs: Callable[[], list[Failure]], tunes: bool = False) -> int:
    """Run a sweep's jobs, then print its report and its failures. Returns the exit status."""
    client = store.open_client(command.uri, create=True)
    store.experiment_id(client, command.experiment)
    recovery.close_dead_runs(client)
    of_sweep = f"tags.sweep = '{command.sweep}'"
    try:
        with on_stop_signals(lambda number, frame: _stop_workers(command)):
            failures = run_jobs()
    except KeyboardInterrupt:
        with contextlib.suppress(store.StoreError):
            recovery.close_dead_runs(client)
            tidy(client, store.find_runs(client, of_sweep))
        warn(f"Interrupted. {_RESUME} continue.")
        return INTERRUPTED
    except (NeuroevoError, HydraException, OmegaConfBaseException):
        raise
    except Exception as error:  # each launcher has its own for a worker that died
        recovery.close_dead_runs(client)
        cause = one_line(error)[:300]
        raise NeuroevoError(f"The sweep broke off. {cause} {_RESUME} continue.") from error
    try:
        runs = list(store.find_runs(client, of_sweep))
        tidy(client, runs)
        if failures and all(run.info.status != "FINISHED" for run in runs):
            require(len({each.reason for each in failures}) > 1, failures[0].reason)
        else:
            _print_report(runs, command, tunes)
    except store.StoreError:
        if not failures:  # which say more than the missing report would
            raise
    if failures:
        warn(_listed(failures))
    return 1 if failures else 0


def _stored_failures(command: Command) -> list[Failure]:
    client = store.open_client(command.uri)
    condition = f"tags.sweep = '{command.sweep}' and attributes.status != 'FINISHED'"
    return [
        Failure(
            run.data.params.get("overrides", run.data.tags["algorithm"]),
            int(run.data.tags["seed"]),
            run.data.tags.get("failure", "It did not finish."),
        )
        for run in store.find_runs(client, condition)
    ]


def _print_report(runs: list[Run], command: Command, tunes: bool) -> None:
    from neuroevo.analysis.report.short import short_form
    from neuroevo.analysis.report.study import build_study

    best = command.folder / "optimization_results.yaml"
    if tunes and best.is_file():  # a ranking by test error would invite choosing by it
        found = yaml.safe_load(best.read_bytes())
        settings = " ".join(f"{key}={value}" for key, value in found["best_params"].items())
        say(f"\nThe best trial, at {found['best_value']:.4g}: {settings}\n")
    else:
        oldest_first = sorted(map(tracked, runs), key=lambda run: run.started)
        say(f"\n{short_form(build_study(oldest_first))}\n")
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
