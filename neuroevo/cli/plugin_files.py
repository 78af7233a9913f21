"""Bringing in the user's own files, which `--plugin` and `--config-dir` name."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from neuroevo.common.errors import require
from neuroevo.search import recipe_files
from neuroevo.search.discovery import discover
from neuroevo.tracking.identity import remember_sources
from neuroevo.tracking.messages import warn


def load_config_folders(given: Sequence[str]) -> list[str]:
    """Make the recipes in these folders known. Returns the folders' absolute paths."""
    for folder in given:
        require(Path(folder).is_dir(), f"{folder} is not a folder. Check --config-dir.")
    folders = [str(Path(folder).resolve()) for folder in given]
    recipe_files.use_folders(folders)
    return folders


def load_plugins(files: Sequence[str]) -> list[str]:
    """Import all plugins and name the broken ones. Returns the files' absolute paths."""
    for source, reason in discover(files).items():
        warn(f"warning: The plugin {source} is broken and was left out: {reason}")
    remember_sources()
    return [str(Path(file).resolve()) for file in files]
