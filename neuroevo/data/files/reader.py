"""One way in for every kind of file. Each format's library is imported when it is needed."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.limits import check_table_size
from neuroevo.data.files.footer import without_footer
from neuroevo.data.files.options import FileOptions
from neuroevo.data.files.table import Table

_DEFAULTS = FileOptions()


def read_table(
    path: str | Path,
    wanted: Collection[object] = (),
    options: FileOptions = _DEFAULTS,
    also: Collection[object] = (),
) -> Table:
    """Read a file. The `wanted` names find its header and its sheet; `also` may be asked for."""
    file = Path(path).expanduser()
    require(file.exists(), f"The file {path} does not exist. Check its path.")
    require(file.is_file(), f"{path} is a folder or a stream. Name a file.")
    try:
        with warnings.catch_warnings(action="ignore"):  # about parts that are not used
            table = _read(file, wanted, options, also)
        require(len(table), "It has no rows of data. Check that it is the right file.")
    except NeuroevoError as error:
        raise NeuroevoError(f"{path}: {error}") from None
    except (MemoryError, PermissionError, ImportError):
        raise
    except Exception as error:  # the libraries raise a dozen types on a damaged file
        reason = " ".join(str(error).split())[:100]
        raise NeuroevoError(f"{path} cannot be read ({reason}). Save it again.") from error
    # Separators at the ends of rows make nameless, empty columns.
    width = table.n_columns
    while width > 1 and not any(table.header[width - 1 :]) and table.column(width - 1).count() == 0:
        width -= 1
    return replace(table, frame=table.frame.iloc[:, :width], header=table.header[:width])


def _read(
    path: Path, wanted: Collection[object], options: FileOptions, also: Collection[object]
) -> Table:
    """Go by the first bytes, as instruments write text under the suffix .xls."""
    with path.open("rb") as file:
        signature = file.read(4)
    if path.suffix.lower() == ".mat":
        from neuroevo.data.files.matlab import read_matlab

        return read_matlab(path, [*wanted, *also], options)
    if signature == b"PAR1":
        return _read_parquet(path, options)
    if signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0") and path.suffix.lower() != ".zip":
        from neuroevo.data.files.workbook import read_workbook

        return without_footer(read_workbook(path, wanted, options))
    from neuroevo.data.files.text import read_text

    return read_text(path, wanted, options)


def _read_parquet(path: Path, options: FileOptions) -> Table:
    """Every column, and then the index, which pandas may keep in the metadata alone."""
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        check_table_size(file.metadata.num_rows, file.metadata.num_columns)
        stored = file.read()
    frame = stored.to_pandas(ignore_metadata=True)
    for index in (stored.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and (index["name"] or index["step"] != 1):
            values = range(index["start"], index["stop"], index["step"])
            frame.insert(frame.shape[1], str(index["name"] or ""), values, allow_duplicates=True)
    return Table(str(path), frame, tuple(name.strip() for name in frame.columns), options)
