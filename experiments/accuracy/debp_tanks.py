"""Default DEBP on a measured record: `python -m experiments.accuracy.debp_tanks DATA_FOLDER`."""

import sys
from pathlib import Path

import numpy as np

from experiments.accuracy import datasets
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_for


def main(folder: Path) -> None:
    dataset = datasets.series(folder, "cascaded_tanks")
    results = [fit(dataset, plan_for("debp"), seed).result for seed in range(5)]
    for key in ("test_rmse", "test_free_run_rmse"):
        values = [result[key] for result in results]
        print(f"{key}: median {np.median(values):.3g} V, largest {max(values):.3g} V")
    steps = np.diff(dataset.test[0].outputs[dataset.dynamics.warmup - 1 :, 0])
    print(f"repeating the last output: {np.sqrt(np.mean(steps**2)):.3g} V")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
