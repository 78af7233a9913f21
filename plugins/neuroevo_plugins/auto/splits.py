"""The training rows, divided into those that fit a network and those that judge it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from neuroevo import Bools, Ints, TrainingData, assign_folds, related_rows

FOLDS = 4
# The search trains on no more rows than this, and its choice then on all. Judging is far cheaper.
MOST_FITTED, MOST_HELD_OUT = 15_000, 40_000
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
    blocks: Ints = np.arange(len(rows))
    if data.dynamics:
        n_blocks = FOLDS * max(1, round(len(rows) / (FOLDS * BLOCK_ROWS)))
        blocks = blocks * n_blocks // len(rows)
        folds = blocks % FOLDS
    else:
        groups = None if data.groups is None else data.groups[rows]
        folds = assign_folds(related_rows(data.signals[rows, : data.n_inputs], groups), FOLDS, rng)

    def sample(inside: Bools, most: int) -> Ints:
        """Whole blocks, about `most` rows at most."""
        names = np.unique(blocks[inside])
        kept = rng.permutation(names)[: max(1, len(names) * most // int(inside.sum()))]
        return rows[np.isin(blocks, kept)]

    labels = np.unique(folds)
    needed = -(-ENOUGH_HELD_OUT * len(labels) // len(rows))
    return [
        # If all rows are related, none can be held out, and the fitted ones have to judge.
        Split(
            sample((folds != fold) | (len(labels) == 1), MOST_FITTED),
            sample(folds == fold, MOST_HELD_OUT),
        )
        for fold in labels[::-1][:needed]
    ]
