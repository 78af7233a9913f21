"""The argument parser of the commands."""

import argparse
from typing import NoReturn

from neuroevo.errors import NeuroevoError


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, like any other bad input."""

    def error(self, message: str) -> NoReturn:
        raise NeuroevoError(f"{message}. See {self.prog} --help.")
