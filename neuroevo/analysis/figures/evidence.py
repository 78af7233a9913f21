"""A model's predictions beside the data, joined over records for drawing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuroevo.analysis import scoring
from neuroevo.analysis.figures.style import drawable, plottable
from neuroevo.common.arrays import Floats, Ints
from neuroevo.common.errors import require
from neuroevo.data.dataset import Dataset, Record
from neuroevo.network.model import Model


@dataclass(frozen=True, eq=False)
class Output:
    """One output on the scored rows. NaN stands where the model diverged."""

    name: str
    measured: Floats
    predicted: Floats
    free_run: Floats | None
    judged: Floats  # whichever of the two judges the model

    def rmse(self, values: Floats) -> float:
        return float(scoring.output_rmse([(values - self.measured)[:, None]])[0])


@dataclass(frozen=True, eq=False)
class Evidence:
    """The scored rows of some records."""

    role: str  # what data they are, for headings
    dynamic: bool
    runs_free: bool  # whether the free run judges it
    outputs: list[Output]
    inputs: list[tuple[str, Floats]]
    rows: Ints  # each row's place when the records follow one another
    breaks: Ints  # the indices at which a new gapless stretch starts
    record_starts: list[int]  # as places, of the records after the first
    sample_time: float | None


def gather(model: Model, dataset: Dataset) -> Evidence:
    """Predict and simulate the same rows that the run's errors were taken on."""
    require(
        (model.input_names, model.output_names) == (dataset.input_names, dataset.output_names),
        "The data has other columns than the model. Restore the data, or fit again.",
    )
    warmup = dataset.warmup if dataset.test and model.dynamic else model.max_lag
    role = "test data" if dataset.test else "training data"
    return evidence_on(
        model, dataset.test or dataset.train, warmup, dataset.judged_in_free_run, role
    )


def evidence_on(
    model: Model, records: Sequence[Record], warmup: int, runs_free: bool, role: str
) -> Evidence:
    """Predict and simulate the rows after each warm-up."""
    parts = scoring.compare(model, records, warmup)
    starts = np.cumsum([0, *map(len, records)])

    def joined(attribute: str) -> Floats:
        return np.concatenate([getattr(part, attribute) for part in parts])

    measured, predicted = joined("measured"), plottable(joined("predicted"))
    runs = plottable(joined("free_run")).T if model.dynamic else [None] * len(model.output_names)
    judged = np.asarray(runs) if runs_free else predicted.T
    rows = np.concatenate([starts[part.record] + part.rows for part in parts])
    ends = np.cumsum([len(part.measured) for part in parts])
    names = map(drawable, model.output_names)
    return Evidence(
        role,
        model.dynamic,
        runs_free,
        [Output(*each) for each in zip(names, measured.T, predicted.T, runs, judged, strict=True)],
        list(zip(map(drawable, model.input_names), joined("inputs").T, strict=True)),
        rows,
        np.union1d(np.flatnonzero(np.diff(rows) != 1) + 1, ends[:-1]),
        starts[1:-1].tolist(),
        model.sample_time,
    )
