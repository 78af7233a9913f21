"""Which algorithm wins: runs from MLflow, grouped, tested and laid out as tables and a page."""

from neuroevo.analysis.report.short import short_report

__all__ = ["short_report"]
