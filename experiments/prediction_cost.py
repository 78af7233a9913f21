"""The time and memory that `neuroevo predict` takes, from start-up to the written file."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Run in a process of its own, as a child's peak memory would otherwise count this one's.
PREPARE = """
import numpy as np, pyarrow as pa, pyarrow.csv
from neuroevo import NarxRegressor, NetworkRegressor
x = np.random.default_rng(0).uniform(-1, 1, (1_000_000, 10)).round(6)
quick = {"algorithm": "lm", "generations": 2, "random_state": 0}
NetworkRegressor(**quick).fit(x[:500], x[:500, 0]).save("static.json")
table = pa.table({f"x{i}": column for i, column in enumerate(x.T)})
first = table[:500].to_pandas()
NarxRegressor(**quick).fit(first.iloc[:, :9], first["x9"]).save("dynamic.json")
for rows in (100, 1_000_000):
    pyarrow.csv.write_csv(table[:rows], f"{rows}.csv")
"""
CASES = {
    "Static, 100 rows": "static.json 100.csv",
    "Static, 1,000,000 rows": "static.json 1000000.csv",
    "Free run, 1,000,000 rows": "dynamic.json 1000000.csv --simulate",
}


def cost(folder, arguments):
    """Seconds by the clock, seconds of CPU, and the peak of memory in MB."""
    program = Path(sys.executable).with_name("neuroevo")
    command = [program, "predict", *arguments.split(), "-o", "out.csv"]
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    print("| File of 10 columns | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", PREPARE], cwd=folder, check=True)
        for name, arguments in CASES.items():
            seconds, cpu, peak = sorted(cost(folder, arguments) for _ in range(3))[1]
            print(f"| {name} | {seconds:.2f} | {cpu:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
