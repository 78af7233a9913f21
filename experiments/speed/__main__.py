"""Time neuroevo beside its peers, and print Markdown with a verdict against each target."""

import argparse
import contextlib
import functools
import importlib
import os
import platform
import re
import secrets
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from experiments.speed.timing import HEADER, MISSED, Options

# Each section's module, and the numbers of cores that it is run on.
SECTIONS = {
    "loss": ("kernels", (1, 2)),
    "free_run": ("kernels", (1, 2)),
    "peak": ("kernels", (1,)),
    "no_avx512": ("kernels", (1,)),
    "searches": ("searches", (1, 2)),
    "minimize": ("searches", (1,)),
    "least_squares": ("fits", (1, 2)),
    "auto": ("fits", (2,)),
    "simulate": ("fits", (1,)),
    "threads": ("scaling", (2,)),
    "neighbour": ("scaling", (2,)),
    "growth": ("scaling", (1,)),
    "waiting": ("waiting", (2,)),
}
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
        module = importlib.import_module(f"experiments.speed.{SECTIONS[section][0]}")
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
    return f"{name[1] if name else platform.machine()}; {versions}"


def main() -> int:
    arguments = parse()
    seed = secrets.randbelow(10**6) if arguments.seed is None else arguments.seed
    if arguments.child:
        print_rows(arguments.sections[0], Options(seed, arguments.tiny, arguments.sysidentpy))
        return 0
    flags = [f"--seed={seed}", *["--tiny"] * arguments.tiny]
    flags += [f"--sysidentpy={arguments.sysidentpy}"] if arguments.sysidentpy else []
    print(f"{describe_machine()}. Sizes drawn with `--seed {seed}`.")
    available, started, missed = sorted(os.sched_getaffinity(0)), time.perf_counter(), 0
    for section in arguments.sections or SECTIONS:
        for count in SECTIONS[section][1]:
            if arguments.cores not in (None, count):
                continue
            print(f"\n## {section}, on {'one core' if count == 1 else 'two cores'}\n")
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
