"""Laying panels out in picture files."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# In the metadata of each figure that we draw.
FIGURE_MARK = "Drawn by neuroevo for one run"
Panel = Callable[[Axes], None]
_MOST_ROWS = 6
_LABEL_BELOW = 0.3  # inches
_MOST_TICKS = 6  # on an axis; they are most of what drawing costs


class Sheet(NamedTuple):
    """One figure: panels in rows. Past a few rows it continues in further files."""

    name: str
    panels: Sequence[Panel]
    columns: int
    panel_size: tuple[float, float] = (5.0, 3.2)  # inches
    # Left, right, bottom and top of each panel, in inches. None measures its labels, which is slow.
    margins: tuple[float, float, float, float] | None = (0.95, 0.3, 0.55, 0.62)

    def save(self, folder: Path) -> list[Path]:
        """Write NAME.png, then NAME_2.png and so on."""
        per_file = _MOST_ROWS * self.columns
        paths = []
        for number, first in enumerate(range(0, len(self.panels), per_file), 1):
            paths.append(folder / f"{self.name}{f'_{number}' if first else ''}.png")
            figure = self.draw(Figure(), self.panels[first : first + per_file])
            figure.savefig(
                paths[-1], metadata={"Comment": FIGURE_MARK}, pil_kwargs={"compress_level": 1}
            )
        return paths

    def draw(self, figure: Figure, panels: Sequence[Panel]) -> Figure:
        """Fill an empty figure with some of the panels."""
        columns = min(self.columns, len(panels))
        rows = math.ceil(len(panels) / columns)
        width, height = self.panel_size
        figure.set_size_inches(columns * width, rows * height)
        for place, draw in enumerate(panels):
            axes = self._axes(figure, rows, columns, place)
            axes.locator_params(nbins=_MOST_TICKS)
            draw(axes)
        if not self.margins:
            figure.tight_layout()
            figure.set_layout_engine(None)  # or saving would draw it twice
        return figure

    def _axes(self, figure: Figure, rows: int, columns: int, place: int) -> Axes:
        if not self.margins:
            return figure.add_subplot(rows, columns, place + 1)
        (left, right, bottom, top), (width, height) = self.margins, self.panel_size
        (row, column), inner = divmod(place, columns), (width - left - right, height - bottom - top)
        corner = column * width + left, (rows - 1 - row) * height + bottom
        axes = figure.add_axes(tuple(np.ravel([corner, inner] / figure.get_size_inches())))
        axes.xaxis.set_label_coords(0.5, -_LABEL_BELOW / inner[1])
        return axes
