"""Which figures a run gets."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from neuroevo.analysis.curve import read_curve
from neuroevo.analysis.figures import predictions, style
from neuroevo.analysis.figures.convergence import convergence
from neuroevo.analysis.figures.correlations import residual_correlations
from neuroevo.analysis.figures.diagram import network
from neuroevo.analysis.figures.evidence import Evidence, gather
from neuroevo.analysis.figures.panels import Sheet
from neuroevo.analysis.figures.responses import response_sheets
from neuroevo.analysis.figures.sizes import error_against_size
from neuroevo.common.threads import single_threaded_blas
from neuroevo.data.dataset import Dataset
from neuroevo.network.model import Model, load


def draw_figures(folder: Path, dataset: Dataset | None) -> list[Path]:
    """Draw `figures/*.png` from a run's files. Without the data, only those that need none."""
    target = folder / "figures"
    with style.applied(), single_threaded_blas:
        sheets = list(_sheets(folder, dataset))
        target.mkdir(exist_ok=True)
        return [path for sheet in sheets for path in sheet.save(target)]


def _sheets(folder: Path, dataset: Dataset | None) -> Iterator[Sheet]:
    result = json.loads((folder / "result.json").read_bytes())
    of_function = not (folder / "model.json").exists()
    if not of_function:
        model = load(folder / "model.json")
        if dataset is not None:
            yield from _against_data(model, gather(model, dataset))
        yield from response_sheets(model)
        yield network(model)
        yield error_against_size(folder, result)
    yield convergence(read_curve(folder / "curve.csv"), of_function)


def _against_data(model: Model, evidence: Evidence) -> Iterator[Sheet]:
    if model.dynamic:
        yield predictions.over_time(evidence, runs_free=True)
        yield residual_correlations(evidence, model.longest_lag)
    yield predictions.measured_against_predicted(evidence)
    yield predictions.errors(evidence)
