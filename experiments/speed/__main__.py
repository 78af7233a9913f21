"""Time neuroevo beside its peers, and print Markdown with a verdict against each target."""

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
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from experiments.speed.timing import HEADER, MISSED, Options


class Section(NamedTuple):
    module: str  # which has a function of the section's name
    cores: tuple[int, ...]  # it is run on each of these numbers of cores
    title: str


SECTIONS = {
    "loss": Section("kernels", (1, 2), "Loss and gradient of a population"),
    "free_run": Section("kernels", (1, 2), "Free run of a population"),
    "peak": Section("kernels", (1,), "Share of the arithmetic peak"),
    "no_avx512": Section("kernels", (1,), "With AVX-512 turned off"),
    "searches": Section("searches", (1, 2), "Whole DE, PSO and GA fits"),
    "minimize": Section("searches", (1,), "`minimize` on a cheap batched function"),
    "least_squares": Section("fits", (1, 2), "Levenberg-Marquardt to a given error"),
    "auto": Section("fits", (2,), "`auto` to a peer's final error"),
    "simulate": Section("fits", (1,), "Simulation"),
    "threads": Section("scaling", (2,), "Two threads against one"),
    "neighbour": Section("scaling", (2,), "Beside a busy process"),
    "growth": Section("scaling", (1,), "At ten times the size"),
    "waiting": Section("commands", (2,), "Waiting at the command line"),
    "sweep": Section("commands", (2,), "Long runs and sweeps at the command line"),
}
# A section that hangs is ended after this long, so that the later ones still run.
MOST_SECONDS = 600
WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+f16c,+sse4.2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m experiments.speed", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"default: all of {', '.join(SECTIONS)}")
    parser.add_argument("--seed", type=int, help="repeats the drawn sizes of an earlier run")
    parser.add_argument("--cores", type=int, choices=(1, 2), help="only the runs on so many cores")
    parser.add_argument("--sysidentpy", metavar="PYTHON", help="an interpreter that has SysIdentPy")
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


def run_pinned(section: str, cores: list[int], flags: list[str]) -> int:
    """Run a section in a process of its own, in which both sides see only these cores.

    Returns how many targets it missed. A section that fails counts as a miss.
    """
    missed = 0
    with tempfile.TemporaryDirectory() as cache:
        other = WITHOUT_AVX512 | {"NUMBA_CACHE_DIR": cache} if section == "no_avx512" else {}
        with subprocess.Popen(
            [sys.executable, "-m", "experiments.speed", "--child", section, *flags],
            env=os.environ | other,
            preexec_fn=functools.partial(os.sched_setaffinity, 0, cores),
            stdout=subprocess.PIPE,
            text=True,
        ) as child:
            for line in child.stdout:
                print(line, end="", flush=True)
                missed += MISSED in line
    if child.returncode:
        print(f"| The section failed | | | | | | {MISSED} |")
    return missed + bool(child.returncode)


def describe_machine() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ("numba", "numpy", "scipy", "jax", "evosax", "scikit-learn", "fastcan")
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    processor = name[1] if name else platform.machine()
    return f"{processor}, {len(os.sched_getaffinity(0))} cores; {versions}"


def main() -> int:
    arguments = parse()
    seed = secrets.randbelow(10**6) if arguments.seed is None else arguments.seed
    if arguments.child:
        signal.alarm(MOST_SECONDS)
        print_rows(arguments.sections[0], Options(seed, arguments.tiny, arguments.sysidentpy))
        return 0
    flags = [f"--seed={seed}", *["--tiny"] * arguments.tiny]
    flags += [f"--sysidentpy={arguments.sysidentpy}"] if arguments.sysidentpy else []
    print(f"{describe_machine()}. Sizes drawn with `--seed {seed}`.")
    available, started, missed = sorted(os.sched_getaffinity(0)), time.perf_counter(), 0
    for section in arguments.sections or SECTIONS:
        for count in SECTIONS[section].cores:
            if arguments.cores not in (None, count):
                continue
            print(
                f"\n### {SECTIONS[section].title}, on {'one core' if count == 1 else 'two cores'}\n"
            )
            if count > len(available) or (
                section == "no_avx512" and platform.machine() != "x86_64"
            ):
                print("Not measured: this machine cannot.")
                continue
            print(HEADER, flush=True)
            missed += run_pinned(section, available[:count], flags)
    print(f"\nTargets missed: {missed}. The run took {time.perf_counter() - started:.0f} s.")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
