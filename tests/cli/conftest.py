import re
import shlex
import sys
from typing import NamedTuple

import pytest

from neuroevo.cli import main
from neuroevo.search import discovery, recipe_files, registry


class Answer(NamedTuple):
    status: int
    out: str
    err: str


def forget_plugin_files():
    for module in [name for name in discovery._attempted if name.startswith("neuroevo_plugin_")]:
        registry.forget_module(module)
        sys.modules.pop(module, None)
        discovery._attempted.remove(module)
    discovery._broken.clear()
    recipe_files.use_folders([])


@pytest.fixture
def command(workspace, capsys):
    """Run a command line in this process. Like a new process, it knows no earlier plugin file."""

    def run(line):
        try:
            status = main(shlex.split(line))
        finally:
            forget_plugin_files()
        out, err = capsys.readouterr()
        # Whether these lines come depends on the cache and on how busy the machine is.
        waiting = re.compile(r"Compiling|.*: \d+%, error ")
        kept = [each for each in err.splitlines(keepends=True) if not waiting.match(each)]
        return Answer(status, out, "".join(kept))

    return run
