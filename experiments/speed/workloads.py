"""The data and the sizes that both sides work on."""

from typing import NamedTuple

import numpy as np

from neuroevo import (
    Dataset,
    Dynamics,
    NetworkObjective,
    NetworkRegressor,
    NetworkSettings,
    NetworkTask,
    ObjectiveSettings,
    Record,
)
from neuroevo.network.terms import lagged


def table(rows: int, inputs: int, outputs: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Standardised inputs, and smooth functions of them with a little noise."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (rows, inputs))
    a, b, c = x @ rng.normal(size=(3, inputs, outputs)) / np.sqrt(inputs)
    y = np.sin(3 * a) + 2 * b * c + 0.05 * rng.normal(size=a.shape)
    return (x - x.mean(0)) / x.std(0), (y - y.mean(0)) / y.std(0)


def series(rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The input and the noisy output, as columns, of a resonant plant that starts at rest."""
    rng = np.random.default_rng(seed)
    u, y = np.repeat(rng.uniform(-1.5, 1.5, rows // 4 + 1), 4)[:rows], np.zeros(rows)
    for k in range(2, rows):
        force = 0.6 * np.tanh(2 * u[k - 1]) - 0.2 * np.sin(y[k - 1]) * u[k - 2]
        y[k] = 1.1 * y[k - 1] - 0.5 * y[k - 2] + force
    return u[:, None], (y + 0.02 * rng.normal(size=rows))[:, None]


def run_data(objective: NetworkObjective) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """A free run's lagged inputs, first lagged outputs, targets, and count of observed steps."""
    data, steps = objective.data, objective.rows
    inputs, outputs = (
        lagged(data.signals, tuple(each for each in objective.regressors if each.signal == signal))
        for signal in (0, 1)
    )
    lead = int(steps.observed.sum())
    return inputs[steps.rows], outputs[steps.rows[0]], data.targets[steps.rows, 0], lead


class Size(NamedTuple):
    individuals: int
    rows: int
    inputs: int
    nodes: int
    states: int = 0

    def __str__(self) -> str:
        return " x ".join(f"{count:,}" for count in self[:4])

    def objective(self, precision: str, free_run: bool = False) -> NetworkObjective:
        """In a free run without states, half the network's inputs are its own past outputs."""
        dynamics = None
        if free_run:
            fed_back = 0 if self.states else self.inputs // 2
            measured = self.inputs - (1 + self.states if self.states else fed_back)
            lags = ((tuple(range(1, count + 1)),) for count in (measured, fed_back))
            dynamics = Dynamics(*lags, warmup=20 if self.states else None)
        x, y = series(self.rows) if free_run else table(self.rows, self.inputs)
        names = tuple(f"x{i}" for i in range(x.shape[1])), ("y",)
        # Small weights keep a free run stable, so that the two sides can be compared.
        spread = (self.inputs * self.nodes) ** -0.35
        return NetworkTask(
            Dataset((Record(x, y),), (), *names, dynamics),
            NetworkSettings(self.nodes, ("tanh",), spread=spread, states=self.states),
            ObjectiveSettings("free_run" if free_run else "one_step", self.rows, precision),
        ).objective()

    def population(self, objective: NetworkObjective) -> tuple[np.ndarray, np.ndarray]:
        drawn = objective.sample(self.individuals, np.random.default_rng(0))
        noise = np.random.default_rng(1).normal(0, 0.003, drawn.weights.shape)
        return drawn.weights + noise, drawn.mask  # with states, units start with no gain

    def regressor(self, algorithm: str, generations: int, **others) -> NetworkRegressor:
        return NetworkRegressor(
            algorithm,
            nodes=self.nodes,
            activations=("tanh",),
            population=self.individuals,
            generations=generations,
            random_state=0,
            **others,
        )


TINY, MEDIUM = Size(20, 150, 3, 7), Size(100, 4_000, 6, 10)
WITH_STATES = MEDIUM._replace(states=4)
