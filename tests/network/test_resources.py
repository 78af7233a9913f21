"""What the kernels do with threads, memory and their cache."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from neuroevo import use_threads
from neuroevo.common import threads
from neuroevo.network import kernels
from neuroevo.network.kernels.vectors import WIDE, lanes, store, zeros
from tests.network.cases import Series, Table


def everything(case, dtype):
    evaluator = case.evaluator(dtype)
    results = [evaluator.squared_errors(*case.population), *evaluator.gradients(*case.population)]
    if dtype is np.float64:
        results += evaluator.grams(*case.population, case.layout.live(case.mask))
    return results


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "case",
    [
        Table(rows=9000, size=9, density=0.8),
        Table(rows=300, size=37, density=0.8),
        Series(rows=4500, size=9, density=0.8, restart_share=0.01),
        Series(("tanh",) * 9, rows=100, size=3),
        Series(rows=4500, size=1, restart_share=0.01),
        Series(("tanh", "tanh", "tanh", "sinusoid"), rows=100, size=65, density=0.8),
    ],
)
def test_any_number_of_threads_gives_the_same_bits(case, dtype, monkeypatch):
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 1e-12)
    monkeypatch.setattr("neuroevo.network.evaluator.JACOBIAN_PARTS_FROM_SECONDS", (0, 0, 0))
    with use_threads(1):
        expected = everything(case, dtype)
    for count in (2, 3, 7):
        with use_threads(count):
            for actual, single in zip(everything(case, dtype), expected, strict=True):
                assert_array_equal(actual, single)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 assembly")
def test_a_kernels_frame_starts_on_a_cache_line():
    @numba.njit
    def clear(values):
        store(values, (0,), zeros(values, WIDE))

    clear(np.ones(lanes(np.float64)))
    assert re.search(r"andq\s+\$-64, %rsp", clear.inspect_asm(clear.signatures[0]))


def peak_bytes(call):
    call()
    tracemalloc.start()
    with use_threads(1):
        call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("kind", [Table, Series])
@pytest.mark.parametrize("method", ["squared_errors", "gradients"])
def test_memory_does_not_grow_with_individuals_times_rows(kind, method):
    case = kind(("tanh",), rows=10_000, size=300)
    evaluate = getattr(case.evaluator(), method)
    assert (
        peak_bytes(lambda: evaluate(*case.population)) < 10_000 * 300
    )  # an eighth of such an array


@pytest.mark.parametrize("kind", [Table, Series])
def test_a_jacobian_is_never_held_whole(kind):
    case = kind(("tanh",) * 20, rows=30_000, size=1)
    evaluator, live = case.evaluator(), case.layout.live(case.mask)
    assert peak_bytes(lambda: evaluator.grams(*case.population, live)) < 30_000 * live.sum() * 2


PROBE = """
from neuroevo.network.kernels.callee import factor
from neuroevo.network.kernels.compiler import kernel

@kernel
def scaled(x):
    return factor() * x
"""
CALLEE = """
from neuroevo.network.kernels.compiler import inlined

@inlined
def factor():
    return {}
"""


@pytest.fixture
def package(tmp_path):
    """The real compiler, with a kernel that compiles at once and calls into another file."""
    real, folder = Path(kernels.__file__).parent, tmp_path / "neuroevo/network/kernels"
    folder.mkdir(parents=True)
    shutil.copy(real / "compiler.py", folder)
    shutil.copytree(real.parents[1] / "common", tmp_path / "neuroevo/common")
    for path in (tmp_path / "neuroevo/__init__.py", folder.parent / "layout.py"):
        path.touch()
    (folder / "probe.py").write_text(PROBE)
    (folder / "callee.py").write_text(CALLEE.format(2))
    return folder


def result_and_cache_hits(folder, module="neuroevo.network.kernels.probe", **variables):
    program = f"from {module} import scaled; print(scaled(1), scaled.stats.cache_hits.total())"
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    printed = subprocess.check_output(
        [sys.executable, "-B", "-c", program], cwd=folder.parents[2], env=environment
    )
    return tuple(map(int, printed.split()))


def test_the_cache_serves_a_second_process_until_a_callee_changes(package):
    assert result_and_cache_hits(package) == (2, 0)
    assert result_and_cache_hits(package) == (2, 1)
    (package / "callee.py").write_text(CALLEE.format(3))
    assert result_and_cache_hits(package) == (3, 0)


def test_a_plugins_cache_notices_a_change_in_a_function_that_it_imports(package):
    root = package.parents[2]
    header = "from neuroevo.common.compiler import compiled\n"
    (root / "plugin.py").write_text(
        f"{header}from helper import factor\n@compiled\ndef scaled(x): return factor() * x"
    )
    for factor, hits in ((2, 0), (2, 1), (3, 0)):
        (root / "helper.py").write_text(f"{header}@compiled\ndef factor(): return {factor}")
        assert result_and_cache_hits(package, "plugin") == (factor, hits)


def test_kernels_run_where_no_cache_can_be_written(package):
    blocked = package / "__pycache__"
    blocked.touch()  # a file in a folder's place stops even root
    assert result_and_cache_hits(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (2, 0)
    assert not list(package.parents[2].rglob("*.nbc"))


def test_a_second_process_compiles_none_of_the_real_kernels():
    program = """
import numpy as np
from numba.core import event
from tests.network.test_resources import Series, Table, everything
with event.install_recorder("numba:compile") as recorder:
    everything(Table(), np.float64), everything(Series(), np.float64)
print(len(recorder.buffer))
"""
    everything(Table(), np.float64), everything(Series(), np.float64)
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[2]
    )
    assert int(printed) == 0
