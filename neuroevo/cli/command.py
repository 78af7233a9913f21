"""What a command line hands to each of its jobs."""

from __future__ import annotations

import os
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neuroevo.common.settings import check_range, checked, setting_types
from neuroevo.tracking import store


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
        hints = setting_types(cls).items()
        return cls(**{key: checked(config.get(key), hint, key) for key, hint in hints})

    @property
    def seeds(self) -> range:
        """One for each run."""
        return range(self.seed, self.seed + self.repeats)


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
