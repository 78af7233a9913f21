"""A model beside data, as a pyplot figure for a script or a notebook."""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence

from matplotlib import pyplot
from matplotlib.figure import Figure

from neuroevo.analysis.figures import predictions, style
from neuroevo.analysis.figures.evidence import evidence_on
from neuroevo.analysis.scoring import check_scorable
from neuroevo.data.dataset import Record
from neuroevo.network.model import Model


class _ShownOnce(Figure):
    """A notebook shows each open figure after a cell, and would again as the cell's value."""

    def _ipython_display_(self) -> None:
        self.savefig(png := io.BytesIO(), format="png", dpi=110)
        sys.modules["IPython.display"].display_png(png.getvalue(), raw=True)
        pyplot.close(self)


def plot(model: Model, records: Sequence[Record], warmup: int, runs_free: bool) -> Figure:
    """The error that judges the model, on these records."""
    check_scorable(records, warmup, "given")
    evidence = evidence_on(model, records, warmup, runs_free, "given data")
    if model.dynamic:
        sheet = predictions.over_time(evidence, evidence.runs_free)
    else:
        sheet = predictions.measured_against_predicted(evidence)
    # Outside our style, which would undo the settings that a notebook's backend makes as it loads.
    figure = pyplot.figure(FigureClass=_ShownOnce)
    with style.applied():
        return sheet.draw(figure, sheet.panels)
