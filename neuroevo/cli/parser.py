"""The argument parser of the commands, and the flags that several have."""

import argparse
from typing import NoReturn

from neuroevo.common.errors import NeuroevoError


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, like any other bad input."""

    def error(self, message: str) -> NoReturn:
        raise NeuroevoError(f"{message}. See {self.prog} --help.")


def add_plugin_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--plugin FILE`."""
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE",
        help="a Python file that registers operators or problems (may be repeated)",
    )


def add_config_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--config-dir DIR`."""
    parser.add_argument(
        "-cd",
        "--config-dir",
        action="append",
        default=[],
        metavar="DIR",
        help="a folder with algorithm/, experiment/ or network/ files of your own",
    )
