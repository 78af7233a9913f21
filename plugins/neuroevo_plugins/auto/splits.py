"""The training rows, divided into those that fit a network and those that judge it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from neuroevo import Ints, TrainingData, assign_folds, related_rows

FOLDS = 4
# The search sees no more rows than this. Its choice is then trained on all.
SEARCH_ROWS = 20_000
# Folds are held out in turn until this many rows have been: then the error is known well enough.
ENOUGH_HELD_OUT = 2_000
# A long series is cut into blocks of about this length, so that each fold samples all of it.
BLOCK_ROWS = 1_000


class Split(NamedTuple):
    """Rows of `TrainingData.signals`."""

    fitted: Ints
    held_out: Ints


def split_rows(data: TrainingData, rows: Ints, rng: np.random.Generator) -> list[Split]:
    """One split for each fold that is held out. Every network meets these, so errors compare."""
    rows, folds = _series_folds(rows) if data.dynamics else _table_folds(data, rows, rng)
    labels = np.unique(folds)
    if len(labels) == 1:  # all rows are related, so nothing can be held out
        return [Split(rows, rows)]
    needed = -(-ENOUGH_HELD_OUT * len(labels) // len(rows))
    return [Split(rows[folds != fold], rows[folds == fold]) for fold in labels[::-1][:needed]]


def _table_folds(data: TrainingData, rows: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    rows = np.sort(rng.permutation(rows)[:SEARCH_ROWS])
    groups = None if data.groups is None else data.groups[rows]
    labels = related_rows(data.signals[rows, : data.n_inputs], groups)
    return rows, assign_folds(labels, FOLDS, rng)


def _series_folds(rows: Ints) -> tuple[Ints, Ints]:
    if len(rows) > SEARCH_ROWS:
        starts = np.linspace(0, len(rows) - BLOCK_ROWS, SEARCH_ROWS // BLOCK_ROWS).astype(np.int64)
        rows = rows[(starts[:, None] + np.arange(BLOCK_ROWS)).ravel()]
    n_blocks = FOLDS * max(1, round(len(rows) / (FOLDS * BLOCK_ROWS)))
    return rows, np.arange(len(rows)) * n_blocks // len(rows) % FOLDS
