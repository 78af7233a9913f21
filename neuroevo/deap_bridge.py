"""The compiled networks as the fitness function of a DEAP script."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.errors import require
from neuroevo.common.settings import from_settings
from neuroevo.data.dataset import Dataset, Dynamics, Record, signal_lags
from neuroevo.data.in_memory import column_names
from neuroevo.network.columns import as_record
from neuroevo.network.model import Model
from neuroevo.tasks.network_settings import NetworkSettings, ObjectiveSettings
from neuroevo.tasks.network_task import NetworkTask

Individual = Sequence[float]


class DeapEvaluator:
    """Scores individuals of `n_weights` genes as networks. Lower is better.

        toolbox.register("evaluate", evaluator.evaluate)
        toolbox.register("map", evaluator.map)

    The data is standardised, so genes of about 1 suit any units. With `input_lags` or
    `output_lags` the rows are a series, and the network is a NARX model.
    """

    def __init__(
        self,
        inputs: Any,
        outputs: Any,
        *,
        nodes: int = NetworkSettings.nodes,
        activations: Sequence[str] = NetworkSettings.activations,
        input_lags: Any = None,
        output_lags: Any = None,
        precision: str = ObjectiveSettings.precision,
    ) -> None:
        task = NetworkTask(
            _dataset(inputs, outputs, input_lags, output_lags),
            from_settings(NetworkSettings, {"nodes": nodes, "activations": activations}, "network"),
            ObjectiveSettings(precision=precision),
        )
        self._objective = task.objective()
        self.n_weights = self._objective.layout.n_weights

    def evaluate(self, individual: Individual) -> tuple[float]:
        """The training RMSE in the data's units, as DEAP's tuple. A failure is infinity."""
        return self._errors([individual])[0]

    def map(self, function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
        """Like the built-in `map`, but `evaluate` scores all individuals in one compiled call."""
        registered = function.func if isinstance(function, functools.partial) else function
        if registered == self.evaluate:
            return self._errors(list(*iterables))
        return list(map(function, *iterables))

    def model(self, individual: Individual) -> Model:
        """An individual as a model that predicts, simulates and can be saved."""
        weights, mask = self._candidates([individual])
        return self._objective.solution(weights[0], mask[0])

    def _errors(self, individuals: list[Individual]) -> list[tuple[float]]:
        if not individuals:
            return []
        weights, mask = self._candidates(individuals)
        losses = self._objective.loss(weights, mask).tolist()
        return [
            (self._objective.error(loss, mask[0]) if math.isfinite(loss) else math.inf,)
            for loss in losses
        ]

    def _candidates(self, individuals: list[Individual]) -> tuple[Floats, Bools]:
        lengths = {len(individual) for individual in individuals} - {self.n_weights}
        require(
            not lengths,
            f"An individual has {min(lengths, default=0)} genes, and the network "
            f"{self.n_weights} weights. Make each of evaluator.n_weights genes.",
        )
        mask = np.ones((len(individuals), self._objective.layout.n_switches), dtype=np.bool_)
        return np.array(individuals, dtype=np.float64), mask


def _dataset(inputs: Any, outputs: Any, input_lags: Any, output_lags: Any) -> Dataset:
    input_names, output_names = column_names(inputs, outputs, "x")
    x, y = as_record(inputs, outputs, input_names, output_names)
    dynamics = None
    if input_lags is None and output_lags is None:
        require(
            not (np.isnan(x).any() or np.isnan(y).any()),
            "The data has missing values. Drop or fill their rows.",
        )
    else:
        dynamics = Dynamics(
            signal_lags(input_lags, len(input_names), "input_lags", 0),
            signal_lags(output_lags, len(output_names), "output_lags", 1),
        )
    return Dataset((Record(x, y),), (), input_names, output_names, dynamics)
