"""The largest inputs accepted. Each is checked before the memory for it is taken."""

from neuroevo.common.errors import NeuroevoError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_LAG = 2_000
MAX_STATES = 32
MAX_WEIGHTS = 100_000
# Second-order methods hold a square matrix of this side.
MAX_JACOBIAN_WEIGHTS = 5_000
# Values in any one array: rows x columns, rows x regressors or individuals x weights.
MAX_CELLS = 400_000_000


def check_limit(what: str, count: int, limit: int, remedy: str) -> None:
    """Refuse a count past its limit."""
    if count > limit:
        raise NeuroevoError(f"Too many {what}: {count:,}, and the limit is {limit:,}. {remedy}")


def check_table_size(n_rows: int, n_columns: int) -> None:
    """Refuse a file with too many rows, columns or cells."""
    check_limit("rows", n_rows, MAX_ROWS, "Save a part of the data, or resample it.")
    check_limit("columns", n_columns, MAX_COLUMNS, "Save fewer columns.")
    check_limit("cells", n_rows * n_columns, MAX_CELLS, "Save fewer rows or columns.")
