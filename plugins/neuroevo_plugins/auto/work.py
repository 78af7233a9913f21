"""What training costs, in a unit that is about a second of one core.

No clock is read, so a seed always gives the same model.
"""

from neuroevo import Design, Steps
from neuroevo_plugins.auto.candidate import Candidate

# Of one product in J'J.
PRODUCT_WORK = 1.2e-11


def affordable_weights(work: float, n_values: int) -> int:
    """The size of a network that this much work trains on rows x outputs values, in 40 steps."""
    return int((work / (40 * n_values * PRODUCT_WORK)) ** 0.5)


def jacobian_work(candidate: Candidate, design: Design, size: int) -> float:
    """Of a Jacobian over `size` weights, and of the step from it."""
    layout = candidate.layout
    per_row = layout.n_outputs * size * (size + 40) * PRODUCT_WORK + layout.n_weights * 3e-10
    n_rows = len(design.rows)
    if isinstance(design.rows, Steps):
        n_rows = len(design.rows.rows)
        per_row += 6e-8 + layout.n_weights * 6e-10
        per_row += layout.n_outputs * size * layout.n_inputs * 5e-11
    return 1.5e-4 + n_rows * per_row + size**2 * 2e-9 + size**3 * 3e-11


def cutting_work(n_cut: int, size: int) -> float:
    """Of removing that many of `size` weights."""
    return n_cut * size**2 * 2e-9
