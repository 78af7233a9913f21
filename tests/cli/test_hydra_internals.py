"""Our short cuts through Hydra do what its own entry points do."""

import ast
import inspect
import textwrap

import pytest

from neuroevo.cli import hydra_internals
from neuroevo.cli.hydra_internals import Hydra


def calls(function):
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    called = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
    return {getattr(each, "attr", None) or each.id for each in called}


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [(Hydra.run, hydra_internals.run_one), (Hydra.multirun, hydra_internals.run_sweeper)],
)
def test_no_step_of_hydras_own_is_left_out(theirs, ours):
    left_to_the_caller = {"compose_config", "to_container", "isinstance"}
    assert calls(theirs) - left_to_the_caller <= calls(ours)
