"""The `--plugin` flag, which several commands have."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from neuroevo.discovery import discover
from neuroevo.tracking.identity import remember_sources
from neuroevo.tracking.messages import warn


def add_plugin_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--plugin FILE`."""
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE",
        help="a Python file that registers operators or problems (may be repeated)",
    )


def load_plugins(files: Sequence[str]) -> list[str]:
    """Import all plugins and name the broken ones. Returns the files' absolute paths."""
    for source, reason in discover(files).items():
        warn(f"warning: The plugin {source} is broken and was left out: {reason}")
    remember_sources()
    return [str(Path(file).resolve()) for file in files]
