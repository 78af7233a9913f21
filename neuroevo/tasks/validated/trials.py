"""Runs that show whether a dynamic network can be trusted beyond the one that judged it."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from neuroevo.network.free_run_evaluator import FreeRunEvaluator, Steps, trajectory
from neuroevo.tasks.design import Design
from neuroevo.tasks.stretches import Stretches
from neuroevo.tasks.training_data import TrainingData
from neuroevo.tasks.validated.folds import Folds
from neuroevo.tasks.validated.phenotype import Phenotype

# Inputs in use may well be somewhat larger than those in training.
OVERDRIVE = 1.25
# In multiples of the largest training output. An integrator may drift, but not this far.
ESCAPED = 10.0
_TRIAL_ROWS = 1_000
# Drift multiplies the MSE by at most this, since a plant may really integrate.
_MOST_FOR_DRIFT = 4.0
# One step ahead an observer may pass on noise, up to this many times the free run's MSE.
_NOISY_OBSERVER = 4.0
_LONG_ROWS = 25_000


class Trials:
    """One run takes the same inputs twice. Another takes larger ones, forwards and then back."""

    def __init__(self, data: TrainingData, folds: Folds) -> None:
        assert folds.stretches is not None
        self.horizon, warmup = folds.longest, folds.warmup
        first, end = max(folds.stretches.spans, key=lambda span: span[1] - span[0])
        inputs, outputs, fixed = Design(data, ()).signals()
        rows = np.arange(first - warmup, min(end, first + _TRIAL_ROWS))
        self.length, self.limit = len(rows) - warmup, ESCAPED * max(1.0, np.abs(outputs).max())
        twice, back = np.append(rows, rows[warmup:]), np.append(rows, rows[::-1][warmup:])
        self.signals = np.vstack([inputs[twice], OVERDRIVE * inputs[back]])
        self.measured = outputs[np.append(twice, back)]
        self.fixed = np.nan_to_num(np.vstack([fixed[twice], OVERDRIVE * fixed[back]]))
        own = np.arange(warmup, len(twice))
        visited = np.append(own, own + len(twice))
        self.steps = Steps(visited, visited % len(twice) == warmup, np.zeros(len(visited)))
        # A search on parts of a long record must still yield a network that runs through all of it.
        self.long = None
        if folds.everything and folds.longest < folds.most_horizon:
            first, end = max(folds.everything.spans, key=lambda span: span[1] - span[0])
            span = (first, min(end, first + _LONG_ROWS))
            if span[1] - first > 2 * self.horizon:
                self.long = replace(folds.everything, spans=[span])
        self._long_steps: dict[int, Steps] = {}

    def fragility(self, network: Phenotype, mse: float) -> float:
        """A factor of 1 or more on the network's MSE in a free run.

        It is infinite if a trial escapes. It grows if the same inputs give other outputs the
        second time, as when a slow state has learnt a drift of the data by heart, or if the
        network goes astray when it follows the measured outputs for long.
        """
        evaluator, layout = network.counted(self.horizon, 1, whole=True), network.layout
        assert isinstance(evaluator, FreeRunEvaluator)
        wiring = evaluator.wiring._replace(
            signals=self.signals, measured=self.measured, fixed=self.fixed
        )
        run = trajectory(layout, network.weights[0], network.mask[0], wiring, self.steps)
        run = run[:, : layout.n_measured]
        if not np.abs(run).max() < self.limit:
            return math.inf
        length, settled = self.length, self.length // 3
        drift = np.mean((run[settled:length] - run[length + settled : 2 * length]) ** 2)
        observed = network.mse(1) / _NOISY_OBSERVER if network.design.is_observer else 0.0
        worse = min(1 + drift / mse, _MOST_FOR_DRIFT)
        if self.long:
            worse = math.sqrt(max(1.0, self._long_mse(network, self.long) / mse))
        return float(worse * math.sqrt(max(1.0, observed / mse)))

    def _long_mse(self, network: Phenotype, long: Stretches) -> float:
        layout, lead = network.layout, network.design.lead
        if lead not in self._long_steps:
            self._long_steps[lead] = long.steps(_LONG_ROWS, lead)
        evaluator = network.design.evaluator(layout, self._long_steps[lead])
        network.counter.add(0, network.pass_work(evaluator))
        total = evaluator.squared_errors(layout, network.weights, network.mask).item()
        return total / (evaluator.n_scored * layout.n_measured)
