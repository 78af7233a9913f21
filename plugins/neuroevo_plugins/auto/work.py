"""What training costs, in a unit that is about a second of one core.

No clock is read, so a seed always gives the same model.
"""

from neuroevo import Design, Steps
from neuroevo_plugins.auto.candidate import Candidate


def jacobian_work(candidate: Candidate, design: Design, size: int) -> float:
    """Of a Jacobian over `size` weights, and of the step from it."""
    layout = candidate.layout
    per_row = layout.n_outputs * size * (size + 40) * 1.2e-11 + layout.n_weights * 3e-10
    n_rows = len(design.rows)
    if isinstance(design.rows, Steps):
        n_rows = len(design.rows.rows)
        per_row += 6e-8 + layout.n_weights * 6e-10
        per_row += layout.n_outputs * size * layout.n_inputs * 5e-11
    return 1.5e-4 + n_rows * per_row + size**2 * 2e-9 + size**3 * 3e-11


def cutting_work(n_cut: int, size: int) -> float:
    """Of removing that many of `size` weights."""
    return n_cut * size**2 * 2e-9
