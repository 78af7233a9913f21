"""The figures that show whether a model is any good."""

from neuroevo.analysis.figures.run_figures import draw_figures

__all__ = ["draw_figures"]
