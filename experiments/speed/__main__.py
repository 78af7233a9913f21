"""Time neuroevo beside its peers, and print a table in Markdown."""

import argparse
import contextlib
import functools
import importlib
import os
import platform
import re
import secrets
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from experiments.peers import WHOLE_LOOPS
from experiments.speed.timing import HEADER, Options


class Section(NamedTuple):
    module: str  # which has a function of the section's name
    cores: int


SECTIONS = {
    "default_fit": Section("fits", 2),
    "jax_sysid": Section("fits", 2),
    "threads": Section("fits", 2),
    "command": Section("commands", 2),
    "population": Section("kernels", 1),
    "avx2": Section("kernels", 1),
    "jacobian": Section("jacobians", 1),
    "searches": Section("searches", 1),
    "growth": Section("features", 1),
    "features": Section("features", 1),
}
# A section that hangs is ended after this long, so that the later ones still run.
MOST_SECONDS = 600
WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+f16c,+sse4.2",
    # XLA's matrix libraries choose their own instructions. One takes a limit, and one is left out.
    "XLA_FLAGS": f"{WHOLE_LOOPS} --xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type=",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m experiments.speed", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"default: all of {', '.join(SECTIONS)}")
    parser.add_argument("--seed", type=int, help="repeats the drawn plants of an earlier run")
    parser.add_argument("--released", metavar="PYTHON", help="an interpreter with neuroevo 0.1.0")
    parser.add_argument("--tiny", action="store_true", help="only check that everything runs")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for name in set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {name!r}; choose from {', '.join(SECTIONS)}")
    return arguments


def print_rows(section: str, options: Options) -> None:
    table = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):  # some peers print as they work
        module = importlib.import_module(f"experiments.speed.{SECTIONS[section].module}")
        for row in getattr(module, section)(options):
            print(row, file=table, flush=True)


def run_pinned(section: str, cores: list[int], flags: list[str]) -> bool:
    """Run a section in a process in which both sides see only these cores. Did it succeed?"""
    environment = os.environ | {"XLA_FLAGS": WHOLE_LOOPS, "NUMBA_NUM_THREADS": str(len(cores))}
    return not subprocess.run(
        [sys.executable, "-m", "experiments.speed", "--child", section, *flags],
        env=environment | (WITHOUT_AVX512 if section == "avx2" else {}),
        preexec_fn=functools.partial(os.sched_setaffinity, 0, cores),
    ).returncode


def describe_machine() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ("numba", "numpy", "scipy", "jax", "evosax", "jax-sysid")
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    processor = name[1] if name else platform.machine()
    return f"{processor}, {len(os.sched_getaffinity(0))} cores; {versions}"


def main() -> int:
    arguments = parse()
    seed = secrets.randbelow(10**6) if arguments.seed is None else arguments.seed
    if arguments.child:
        signal.alarm(MOST_SECONDS)
        print_rows(arguments.sections[0], Options(seed, arguments.tiny, arguments.released))
        return 0
    flags = [f"--seed={seed}", *["--tiny"] * arguments.tiny]
    flags += [f"--released={Path(arguments.released).absolute()}"] if arguments.released else []
    print(f"{describe_machine()}. Plants drawn with `--seed {seed}`.\n\n{HEADER}", flush=True)
    available, started, failed = sorted(os.sched_getaffinity(0)), time.perf_counter(), False
    for section in arguments.sections or SECTIONS:
        count = SECTIONS[section].cores
        if count > len(available) or (section == "avx2" and platform.machine() != "x86_64"):
            print(f"| This machine cannot run the section `{section}` | | | |", flush=True)
        elif not run_pinned(section, available[:count], flags):
            print(f"| The section `{section}` failed | | | |", flush=True)
            failed = True
    print(f"\nThe run took {time.perf_counter() - started:.0f} s.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
