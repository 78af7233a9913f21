"""Training a network on a dataset, as a task."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.analysis import intervals, scoring
from neuroevo.analysis.responses import about_responses
from neuroevo.analysis.summary import about_model
from neuroevo.analysis.verdict import input_effects, verdict
from neuroevo.common.arrays import Ints
from neuroevo.common.errors import require
from neuroevo.common.settings import check_range
from neuroevo.data.checks import checked
from neuroevo.data.dataset import Dataset, Record
from neuroevo.data.folds import assign_folds, related_rows
from neuroevo.network.export.mathematics import readable_equations
from neuroevo.network.model import Model
from neuroevo.search.objective import Counter
from neuroevo.search.strategy import Outcome
from neuroevo.search.task import Task
from neuroevo.tasks.linear_fits import linear_baseline
from neuroevo.tasks.network_settings import NetworkSettings, ObjectiveSettings
from neuroevo.tasks.structure import NetworkObjective
from neuroevo.tasks.training_data import TrainingData
from neuroevo.tasks.training_error import TrainingError
from neuroevo.tasks.validated.objective import ValidatedError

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
        require(
            not self.network.states or dataset.dynamics,
            "The rows of a table have no order for states to follow. Use problem=narx or "
            "--dynamic, or leave network.states out.",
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
        if dataset.dynamics:
            ahead = dataset.dynamics.steps_ahead or 1
            scoring.check_scorable(dataset.test, dataset.warmup + ahead - 1, "test")
        if dataset.folds:
            _folds(dataset)
        return task

    def check_start(self, solution: Any) -> None:
        data = self.data
        require(
            isinstance(solution, Model)
            and solution.dynamic == (data.dynamics is not None)
            and sorted(solution.input_names) == sorted(data.input_names)
            and sorted(solution.output_names) == sorted(data.output_names),
            f"A warm start needs a model of the same inputs and outputs as the data, not "
            f"{solution!r}. Pass the same columns, or start afresh.",
        )

    @property
    def runs_free(self) -> bool:
        """Whether states, or a searched structure, are trained and judged on their free run."""
        if self.settings.error:
            return self.settings.error == "free_run"
        return self.dataset.judged_in_free_run

    def warmup(self, with_states: bool) -> int:
        """The rows before the first that is trained on. Short fixed lags leave states no time."""
        dynamics, data = self.dataset.dynamics, self.data
        if dynamics is None:
            return 0
        needed = max(data.max_lag + max(data.dead_times, default=0), dynamics.longest_fixed_lag)
        return min(needed, (dynamics.warmup or needed) if with_states else data.warmup)

    def for_output(self, output: int) -> NetworkTask:
        """The task of that output alone, whose evaluations count as this one's."""
        dataset, own, dynamics = self.dataset, slice(output, output + 1), self.dataset.dynamics
        if dynamics:
            terms = (
                term._replace(output=0) for term in dynamics.fixed_terms if term.output == output
            )
            dynamics = replace(
                dynamics, output_lags=dynamics.output_lags[own], fixed_terms=tuple(terms)
            )
        train = tuple(replace(record, outputs=record.outputs[:, own]) for record in dataset.train)
        alone = replace(
            dataset, train=train, test=(), output_names=dataset.output_names[own], dynamics=dynamics
        )
        task = NetworkTask(alone, self.network, self.settings)
        task.counter = self.counter
        return task

    def objective(self) -> NetworkObjective:
        """With `objective.folds` the validated error of any structure, else the training error."""
        return ValidatedError(self) if self.settings.folds else TrainingError(self)

    def score(self, outcome: Outcome, error: float) -> dict[str, Any]:
        model = outcome.solution
        linear = partial(linear_baseline, self.data, model)
        scores = scoring.score(model, self.dataset, lambda: outcome.linear or linear())
        scores |= outcome.scores
        if not model.dynamic:
            scores |= input_effects(model, self.dataset)
        return scores | {"verdict": verdict(model, self.dataset, scores)}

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
            errors += [part.predicted - part.measured for part in scoring.compare(model, [held], 0)]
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
    table = Record.joined(dataset.train)
    labels = related_rows(table.inputs, dataset.groups)
    check_range("folds", dataset.folds, 2, int(labels.max()) + 1)
    return table, assign_folds(labels, dataset.folds, np.random.default_rng(0))
