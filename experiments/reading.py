"""The time to read 1,000,000 rows of 10 columns, beside `pandas.read_csv` on the same file."""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from neuroevo.data.files import read_table

NAMES = [f"x{number}" for number in range(10)]


def read(path):
    """From the file to checked float64 columns, as `fit` and `predict` read it."""
    table = read_table(path, NAMES)
    return table.numbers_at([table.position(name) for name in NAMES])


def write_files(folder, rows):
    """The same numbers as plain CSV, and as a European spreadsheet saves them."""
    values = np.random.default_rng(0).normal(size=(rows, len(NAMES))).round(6)
    plain, european = folder / "plain.csv", folder / "european.csv"
    pyarrow.csv.write_csv(pa.table(dict(zip(NAMES, values.T, strict=True))), plain)
    text = plain.read_bytes().translate(bytes.maketrans(b",.", b";,"))
    european.write_bytes(b"Test rig\n" + text)
    np.testing.assert_allclose(read(european), values, rtol=1e-14)
    return plain, european


def cases(plain, european):
    """Each case's name, our call and pandas' call. Only pandas is told the file's form."""
    as_plain = partial(pd.read_csv, plain)
    as_european = partial(pd.read_csv, european, sep=";", decimal=",", skiprows=1)
    yield "Plain CSV", partial(read, plain), as_plain
    yield "Title, semicolons, decimal commas", partial(read, european), as_european


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    given = parser.parse_args()
    clock = time.process_time if given.cpu else time.perf_counter

    def seconds(call):
        began = clock()
        call()
        return clock() - began

    print("| Reading | neuroevo, s | pandas, s | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, *calls in cases(*write_files(Path(folder), given.rows)):
            turns = [list(map(seconds, calls)) for _ in range(given.repeats)]
            ours, theirs = map(statistics.median, zip(*turns, strict=True))
            print(f"| {name} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
