"""The error of one run after each generation."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import require


class Curve(NamedTuple):
    """The columns of `curve.csv` after the generation."""

    evaluations: Floats
    seconds: Floats
    error: Floats


def read_curve(path: Path) -> Curve:
    """Read a `curve.csv`."""
    rows = path.read_text(encoding="utf-8").splitlines()[1:]
    require(rows, f"{path} holds no generation. Run the fit again.")
    evaluations, seconds, error = np.loadtxt(rows, delimiter=",", usecols=(1, 2, 3), ndmin=2).T
    return Curve(evaluations, seconds, np.where(np.isnan(error), np.inf, error))
