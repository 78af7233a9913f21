"""Finding test data that is a copy of training data, whose error would flatter any model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.errors import require
from neuroevo.common.text import first_notes
from neuroevo.data.dataset import Record

# Sensors are quantised, so single values of a series recur. This many in a row do not.
_WINDOW = 32
_REFUSED_SHARE_OF_SERIES = 0.05
# Real tables hold some duplicates. This is on top of the training rows' own share of them.
_REFUSED_SHARE_OF_TABLE = 0.2
# A copy that went through a spreadsheet or another format differs in its last digits.
_BITS = 36


def check_series(train: Sequence[Record], test: Sequence[Record], warmup: int) -> list[str]:
    """Refuse a test record whose scored outputs run as in training. Notes tell of short runs."""
    notes = []
    for record in test:
        scored = record.outputs[warmup:]
        window = max(1, min(_WINDOW, len(scored), max(map(len, train))))
        known = np.concatenate([_windows(each.outputs, window)[0] for each in train])
        hashes, lively = _windows(scored, window)
        found = np.isin(hashes, known)
        # A signal at rest repeats itself honestly.
        if not (count := int((found & lively).sum())) and not (len(found) and found.all()):
            continue
        rows = len(scored) if found.all() else count + window - 1
        require(
            rows <= _REFUSED_SHARE_OF_SERIES * min(len(scored), len(known)), _refusal(record, rows)
        )
        notes.append(_note(record, rows))
    return first_notes(notes)


def check_table(train: Record, test: Sequence[Record]) -> list[str]:
    """Refuse a test table with more training rows in it than chance explains. Notes count them."""
    known = _row_hashes(np.hstack([train.inputs, train.outputs]))
    counts = np.unique(known, return_counts=True)[1]
    allowed = _REFUSED_SHARE_OF_TABLE + counts[counts > 1].sum() / len(known)
    notes = []
    for record in test:
        hashes = _row_hashes(np.hstack([record.inputs, record.outputs]))
        if (found := np.isin(hashes, known)).any():
            share = max(found.mean(), np.isin(known, hashes).mean())
            require(share <= allowed and not found.all(), _refusal(record, int(found.sum())))
            notes.append(_note(record, int(found.sum())))
    return first_notes(notes)


def _note(record: Record, rows: int) -> str:
    return f"{rows:,} of the {len(record):,} rows of {record.name} are also in the training data."


def _refusal(record: Record, rows: int) -> str:
    return (
        f"The test data repeats the training data: {_note(record, rows)} Give other test data, "
        "or none, and a part is held out."
    )


def _row_hashes(values: Floats) -> Ints:
    import pandas as pd

    fractions, exponents = np.frexp(values)
    rounded = np.ldexp(np.rint(np.ldexp(fractions, _BITS)), exponents - _BITS)
    # Adding zero turns -0.0 into 0.0.
    return pd.util.hash_pandas_object(pd.DataFrame(rounded + 0.0), index=False).to_numpy()


def _windows(outputs: Floats, window: int) -> tuple[Ints, Bools]:
    """A hash of each gapless run of `window` rows, and whether the signal moves in that run."""
    rows = _row_hashes(outputs)
    count = max(0, len(rows) - window + 1)
    hashes = np.zeros(count, dtype=np.uint64)
    for offset in range(window):
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + rows[offset : offset + count]

    def in_window(flags: Bools) -> Ints:
        totals = np.append(0, np.cumsum(flags))
        return np.asarray(totals[window : window + count] - totals[:count])

    gapless = in_window(np.asarray(np.isnan(outputs).any(axis=1))) == 0
    moves = in_window(np.append(False, rows[1:] != rows[:-1]))
    return hashes[gapless], moves[gapless] >= window / 4
