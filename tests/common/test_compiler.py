"""The cache of compiled functions: shared, damaged, or on a disk that refuses it."""

import errno
import os
import runpy
import subprocess
import sys

import numba
import pytest

from neuroevo.common import compiler

SOURCE = """
from neuroevo.common.compiler import compiled

@compiled
def halved(x):
    return x / 2
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "halving.py").write_text(SOURCE)
    return tmp_path / "halving.py"


def call(module, value):
    """As a new process would: the result, and whether its code came from the cache."""
    halved = runpy.run_path(module, run_name=__name__)["halved"]
    return halved(value), bool(halved.stats.cache_hits)


def entries(module):
    return sorted(file for file in (module.parent / "cache").rglob("*") if file.is_file())


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda code: code[:500], lambda code: code[:900] + bytes(64) + code[964:]],
    ids=["empty", "cut", "overwritten"],
)
def test_a_damaged_entry_costs_one_compilation(module, damage):
    assert [call(module, 3), call(module, 3)] == [(1.5, False), (1.5, True)]
    [entry] = entries(module)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [call(module, 3), call(module, 3)] == [(1.5, False), (1.5, True)]


def test_code_in_another_entrys_place_is_never_run(module):
    call(module, 3), call(module, 3.0)
    first, second = entries(module)
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0]), first.write_bytes(contents[1])
    assert [call(module, 3), call(module, 3.0)] == [(1.5, False)] * 2


def test_a_full_disk_only_costs_the_cache(module, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(compiler, "write_atomically", full)
    assert [call(module, 3), call(module, 3)] == [(1.5, False)] * 2


def test_an_edited_function_replaces_its_entry(module):
    call(module, 3)
    module.write_text(SOURCE.replace("/ 2", "/ 12"))
    assert call(module, 3) == (0.25, False) and len(entries(module)) == 1


def test_each_kind_of_processor_has_its_own_entry(module):
    call(module, 3)
    [ours] = entries(module)
    before = ours.read_bytes()
    other = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(module.parent / "cache")}
    program = [sys.executable, "-c", "from halving import halved; halved(3)"]
    subprocess.run(program, cwd=module.parent, env=os.environ | other, check=True)
    assert len(entries(module)) == 2 and ours.read_bytes() == before
    assert call(module, 3) == (1.5, True)
