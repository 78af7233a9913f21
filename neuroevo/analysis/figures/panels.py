"""Laying panels out in picture files."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# In the metadata of each figure that we draw.
FIGURE_MARK = "Drawn by neuroevo for one run"
Panel = Callable[[Axes], None]
_MOST_ROWS = 6


class Sheet(NamedTuple):
    """One figure: panels in rows. Past a few rows it continues in further files."""

    name: str
    panels: Sequence[Panel]
    columns: int
    panel_size: tuple[float, float] = (5.0, 3.2)  # inches

    def save(self, folder: Path) -> list[Path]:
        """Write NAME.png, then NAME_2.png and so on."""
        per_file = _MOST_ROWS * self.columns
        paths = []
        for number, first in enumerate(range(0, len(self.panels), per_file), 1):
            paths.append(folder / f"{self.name}{f'_{number}' if first else ''}.png")
            figure = self._figure(self.panels[first : first + per_file])
            figure.savefig(
                paths[-1], metadata={"Comment": FIGURE_MARK}, pil_kwargs={"compress_level": 3}
            )
        return paths

    def _figure(self, panels: Sequence[Panel]) -> Figure:
        columns = min(self.columns, len(panels))
        rows = math.ceil(len(panels) / columns)
        width, height = self.panel_size
        figure = Figure(figsize=(columns * width, rows * height))
        grid = figure.add_gridspec(rows, columns)
        for place, draw in enumerate(panels):
            draw(figure.add_subplot(grid[place]))
        figure.tight_layout()
        figure.set_layout_engine(None)  # or saving would draw it twice
        return figure
