"""Reading columns of numbers from the files that people save."""

from neuroevo.problems.tables.options import FileOptions
from neuroevo.problems.tables.reader import read_table
from neuroevo.problems.tables.table import Table

__all__ = ["FileOptions", "Table", "read_table"]
