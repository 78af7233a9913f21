"""Reading columns of numbers from the files that people save."""

from collections.abc import Sequence
from pathlib import Path

from neuroevo.arrays import Floats
from neuroevo.problems.tables.options import FileOptions

__all__ = ["FileOptions", "read_columns"]


def read_columns(
    path: str | Path, columns: Sequence[str | int], options: FileOptions = FileOptions()
) -> Floats:
    """Rows x columns, with NaN for empty cells. No row is dropped or shifted."""
    import pandas as pd

    frame = pd.read_csv(path, encoding=options.encoding)
    names = [frame.columns[c] if isinstance(c, int) else c for c in columns]
    return frame[names].to_numpy(float)
