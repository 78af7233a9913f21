"""All use of Hydra's internals. `@hydra.main` would own the arguments, the errors and the exit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus, run_job
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

__all__ = ["ROOT", "Hydra", "create_hydra", "run_one", "run_sweeper"]

ROOT = "config"
Task = Callable[[DictConfig], Any]


def create_hydra(job_name: str, main_place: str, other_places: Sequence[str]) -> Hydra:
    """A Hydra that reads its configuration from places such as `pkg://name` and `file://path`."""
    search_path = create_config_search_path(main_place)
    for place in other_places:
        search_path.prepend("neuroevo", place, SearchPathQuery(provider="schema"))
    return Hydra.create_main_hydra2(job_name, search_path)


def run_one(hydra: Hydra, config: DictConfig, task: Task) -> Any:
    """What `Hydra.run` does, without composing again or printing a failed job's overrides."""
    config.hydra.mode = RunMode.RUN
    callbacks = Callbacks(config)
    callbacks.on_run_start(config=config, config_name=ROOT)
    job = run_job(task, config, "hydra.run.dir", None, HydraContext(hydra.config_loader, callbacks))
    callbacks.on_run_end(config=config, config_name=ROOT, job_return=job)
    if job.status == JobStatus.FAILED:
        raise job._return_value
    return job.return_value


def run_sweeper(hydra: Hydra, config: DictConfig, task: Task, overrides: list[str]) -> Any:
    """What `Hydra.multirun` does, with the jobs' overrides kept out of its own configuration."""
    config.hydra.mode = RunMode.MULTIRUN
    config.hydra.overrides.hydra.append("hydra.mode=MULTIRUN")
    callbacks = Callbacks(config)
    callbacks.on_multirun_start(config=config, config_name=ROOT)
    context = HydraContext(hydra.config_loader, callbacks)
    sweeper = Plugins.instance().instantiate_sweeper(
        config=config, hydra_context=context, task_function=task
    )
    returned = sweeper.sweep(arguments=overrides)
    callbacks.on_multirun_end(config=config, config_name=ROOT)
    return returned
