"""Training a network on a dataset, as a task."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.analysis import intervals, scoring
from neuroevo.analysis.responses import about_responses
from neuroevo.analysis.summary import about_model
from neuroevo.common.arrays import Ints
from neuroevo.common.errors import require
from neuroevo.common.limits import MAX_WEIGHTS, check_limit
from neuroevo.common.settings import check_range
from neuroevo.data.checks import checked
from neuroevo.data.dataset import Dataset, Record
from neuroevo.data.folds import assign_folds, related_rows
from neuroevo.network.export.mathematics import readable_equations
from neuroevo.network.layout import Layout
from neuroevo.search.objective import (
    Counter,
)
from neuroevo.search.strategy import Outcome
from neuroevo.search.task import Task
from neuroevo.tasks.network_objective import NetworkObjective
from neuroevo.tasks.network_settings import NetworkSettings, ObjectiveSettings
from neuroevo.tasks.training_data import Design, TrainingData, free_run_steps, linear_baseline

DEFAULT_HORIZON = 200
# Errors that differ by less than this share of the outputs' spread differ by rounding.
_PRECISION = 1e-12


class NetworkTask(Task):
    """A dataset, with the settings for networks on it."""

    def __init__(
        self,
        dataset: Dataset,
        network: NetworkSettings | None = None,
        settings: ObjectiveSettings | None = None,
    ) -> None:
        self._given = dataset
        self.network = network or NetworkSettings()
        self.settings = settings or ObjectiveSettings()
        self.counter = Counter()
        require(
            self.settings.error != "free_run" or dataset.dynamics,
            "objective.error=free_run needs a dynamic problem. Use problem=narx, or leave it out.",
        )

    @cached_property
    def dataset(self) -> Dataset:
        """The data without its bad cells, and with its dead times and feedback."""
        return checked(self._given)

    @cached_property
    def data(self) -> TrainingData:
        """The training records, standardised."""
        return TrainingData(self.dataset)

    @property
    def precision(self) -> float:
        return _PRECISION * self.data.rmse(1.0)

    @property
    def judged_by(self) -> str:
        dataset = self.dataset
        role = "test" if dataset.test else "cv" if dataset.folds else "train"
        runs_free = dataset.judged_in_free_run
        return f"{role}_free_run_rmse" if runs_free else f"{role}_rmse"

    @property
    def notes(self) -> list[str]:
        return list(self.dataset.notes)

    def fresh(self) -> NetworkTask:
        dataset = self.dataset
        task = NetworkTask(replace(dataset, test=()), self.network, self.settings)
        task.data = self.data
        # What could not be scored is refused before the search, and not after it.
        ahead = (dataset.dynamics.steps_ahead or 1) if dataset.dynamics else 1
        scoring.check_scorable(dataset.test, dataset.warmup + ahead - 1, "test")
        if dataset.folds:
            _folds(dataset)
        return task

    @cached_property
    def design(self) -> Design:
        """The default regressors, on all rows, with the configured error."""
        regressors = self.data.default_regressors()
        rows = self.data.complete_rows(regressors)
        runs_free = self.settings.error == "free_run"
        return Design(
            regressors,
            free_run_steps(rows, self.settings.horizon or DEFAULT_HORIZON) if runs_free else rows,
        )

    def layout(self, nodes: int | None = None) -> Layout:
        """The configured network, or one like it with another number of nodes."""
        node, nodes = self.network.activations, self.network.nodes if nodes is None else nodes
        check_limit("nodes", nodes, MAX_WEIGHTS, "Lower network.nodes.")
        return Layout(len(self.design.regressors), self.data.n_outputs, node * nodes, len(node))

    def objective(
        self, layout: Layout | None = None, design: Design | None = None
    ) -> NetworkObjective:
        """The mean squared error of the standardised outputs."""
        return NetworkObjective(self, layout or self.layout(), design or self.design)

    def score(self, outcome: Outcome, error: float) -> dict[str, Any]:
        model = outcome.solution
        return scoring.score(model, self.dataset, lambda: linear_baseline(self.data, model))

    def score_method(self, solve: Callable[[Task], Outcome]) -> dict[str, Any]:
        """Repeat the whole fit without each fold, and score the fold."""
        if not (dataset := self.dataset).folds:
            return {}
        table, folds = _folds(dataset)
        errors = []
        for fold in np.unique(folds):
            kept, held = folds != fold, table.rows(folds == fold)
            groups = None if dataset.groups is None else dataset.groups[kept]
            rest = replace(dataset, train=(table.rows(kept),), test=(), groups=groups, folds=None)
            model = solve(NetworkTask(rest, self.network, self.settings)).solution
            errors.append(model.predict(held.inputs).reshape(held.outputs.shape) - held.outputs)
        return {"cv_rmse": scoring.pooled(scoring.output_rmse(errors))}

    def describe(self, result: Mapping[str, Any]) -> list[str]:
        return about_model(result)

    def explain(self, solution: Any) -> list[str]:
        return about_responses(solution)

    def files(self, outcome: Outcome) -> dict[str, bytes]:
        model = outcome.solution
        files = {"model.json": model.encode(), **readable_equations(model)}
        if self.dataset.test:
            files[intervals.FILE_NAME] = intervals.encode_held_out_errors(model, self.dataset)
        if outcome.by_size:
            lines = ["n_parameters,n_nodes,rmse,judged_on,file"]
            for sized, rmse in outcome.by_size:
                files[name := f"sizes/{sized.n_parameters}.json"] = sized.encode()
                lines.append(
                    f"{sized.n_parameters},{sized.n_nodes},{rmse},{outcome.judged_on},{name}"
                )
            files["sizes.csv"] = "\n".join([*lines, ""]).encode()
        return files

    def draw(self, folder: Path) -> list[Path]:
        from neuroevo.analysis.figures import draw_figures  # matplotlib loads slowly

        return draw_figures(folder, self.dataset)

    def fingerprint(self) -> str:
        return self._given.fingerprint()

    def signature(self, code_hash: Callable[..., str]) -> list[Any]:
        dataset = self._given
        return [dataset.input_names, dataset.output_names, repr(dataset.dynamics), dataset.folds]


def _folds(dataset: Dataset) -> tuple[Record, Ints]:
    """The training rows as one table, and each row's fold, which no run's seed changes."""
    assert dataset.folds is not None
    require(
        dataset.dynamics is None, "folds are for regression. Give a series test records instead."
    )
    table = Record(
        np.concatenate([record.inputs for record in dataset.train]),
        np.concatenate([record.outputs for record in dataset.train]),
    )
    labels = related_rows(table.inputs, dataset.groups)
    check_range("folds", dataset.folds, 2, int(labels.max()) + 1)
    return table, assign_folds(labels, dataset.folds, np.random.default_rng(0))
