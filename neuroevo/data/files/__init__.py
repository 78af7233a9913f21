"""Reading columns of numbers from the files that people save."""

from neuroevo.data.files.options import FileOptions
from neuroevo.data.files.reader import read_table
from neuroevo.data.files.table import Table

__all__ = ["FileOptions", "Table", "read_table"]
