"""What a raw log needs before a fit: its bad cells, dead times and feedback are found here.

The checks know no network, and learn from the training records alone.
"""

from neuroevo.data.checks.inspection import bad_cells, checked

__all__ = ["bad_cells", "checked"]
