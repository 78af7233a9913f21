"""The largest inputs accepted. Each is checked before the memory for it is taken."""

from neuroevo.errors import require

MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_LAG = 2_000
MAX_WEIGHTS = 100_000
# Second-order methods hold a square matrix of this side.
MAX_JACOBIAN_WEIGHTS = 5_000
# Values in any one array: rows x columns, rows x regressors or individuals x weights.
MAX_CELLS = 400_000_000


def check_limit(what: str, count: int, limit: int, remedy: str) -> None:
    """Refuse a count past its limit."""
    require(count <= limit, f"Too many {what}: {count:,}, and the limit is {limit:,}. {remedy}")
