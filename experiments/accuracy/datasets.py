"""The benchmark sets. Measured data is read from a folder and is no part of this project."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from neuroevo import Dataset, Dynamics, Record
from neuroevo.search.discovery import discover
from neuroevo.search.registry import build

# Each series has a folder of train*.csv and test*.csv, with inputs u* and outputs y*.
OFFICIAL_WARMUPS = {
    "silverbox": 50,
    "wiener_hammerstein": 50,
    "emps": 20,
    "cascaded_tanks": 50,
    "ced": 10,
}
UNOFFICIAL = ("gas_furnace", "daisy_hair_dryer", "daisy_industrial_dryer", "daisy_steam_generator")
UNOFFICIAL_WARMUP = 20
# Each table has a folder of data.csv, whose first columns are the inputs and whose next is the
# target, and splits.csv, which lists each split's test rows.
TABLE_INPUTS = {"concrete": 8, "yacht": 6, "energy": 8}
BUILT_IN = ("lin_lee", "wavelet", "narendra_li", "slope")


def series(folder: Path, name: str) -> Dataset:
    """A measured dynamic set, with every lag left open."""

    def records(role: str) -> tuple[Record, ...]:
        tables = {path.stem: pd.read_csv(path) for path in sorted(folder.glob(f"{name}/{role}*"))}
        return tuple(
            Record(table.filter(regex="^u").to_numpy(), table.filter(regex="^y").to_numpy(), stem)
            for stem, table in tables.items()
        )

    train = records("train")
    inputs = tuple(f"u{i}" for i in range(train[0].inputs.shape[1]))
    outputs = tuple(f"y{i}" for i in range(train[0].outputs.shape[1]))
    warmup = OFFICIAL_WARMUPS.get(name, UNOFFICIAL_WARMUP)
    dynamics = Dynamics((None,) * len(inputs), (None,) * len(outputs), warmup=warmup)
    return Dataset(train, records("test"), inputs, outputs, dynamics)


def table_splits(folder: Path, name: str) -> list[Dataset]:
    """A regression table under each of its standard splits."""
    table, width = pd.read_csv(folder / name / "data.csv"), TABLE_INPUTS[name]
    values, names = table.to_numpy(dtype=np.float64), tuple(table.columns)
    whole = Record(values[:, :width], values[:, width : width + 1])
    splits = pd.read_csv(folder / name / "splits.csv").groupby("split")["test_row"]
    held_out = [np.isin(np.arange(len(whole)), rows) for _, rows in splits]
    return [
        Dataset((whole.rows(~test),), (whole.rows(test),), names[:width], (names[width],))
        for test in held_out
    ]


def built_in(name: str) -> Dataset:
    discover()
    return build(name, {}, "problem").load()


def download_missing(folder: Path) -> None:
    """Fetch the official series that the folder lacks, through their own loader."""
    missing = [name for name in OFFICIAL_WARMUPS if not (folder / name).is_dir()]
    if not missing:
        return
    import nonlinear_benchmarks as official

    whole = {"always_return_tuples_of_datasets": True}
    loaders = {
        "silverbox": (official.Silverbox, ["_multisine", "_arrow_full", "_arrow_no_extrapolation"]),
        "wiener_hammerstein": (official.WienerHammerBenchMark, [""]),
        "emps": (official.EMPS, [""]),
        "cascaded_tanks": (official.Cascaded_Tanks, [""]),
        "ced": (official.CED, ["_1", "_2"]),
    }
    for name in missing:
        load, endings = loaders[name]
        train, test = load(**whole)
        stems = [f"train_{i + 1}" for i in range(len(train))] + [f"test{end}" for end in endings]
        (folder / name).mkdir(parents=True)
        for stem, record in zip(stems, [*train, *test], strict=True):
            table = pd.DataFrame({"u": record.u, "y": record.y})
            table.to_csv(folder / name / f"{stem}.csv", index=False)
