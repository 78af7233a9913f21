"""Convergence over many runs: the median and quartiles of their curves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuroevo.analysis.report.statistics import quartiles
from neuroevo.common.arrays import Floats

_POINTS = 200
# A run that costs this many times the upper quartile, as one that compiled the kernels does, would
# make its algorithm look slow if the band went on to its end.
_STRAGGLER = 3


class Band(NamedTuple):
    """The quartiles of the error after each cost."""

    cost: Floats
    low: Floats
    median: Floats
    high: Floats


def band(costs: Sequence[Floats], errors: Sequence[Floats]) -> Band:
    """Line up runs by cost. Each keeps its last error, and has none before its first."""
    ends = np.array([cost[-1] for cost in costs])
    usual = np.quantile(ends, 0.75, method="lower")
    first, last = min(cost[0] for cost in costs), ends[ends <= _STRAGGLER * usual].max()
    # Dense enough at the start for a logarithmic axis too.
    grid = np.union1d(np.linspace(first, last, _POINTS), np.geomspace(first or 1e-6, last or 1e-6))
    values = [
        np.append(np.inf, error)[np.searchsorted(cost, grid, side="right")]
        for cost, error in zip(costs, errors, strict=True)
    ]
    return Band(grid, *quartiles(np.array(values)))
