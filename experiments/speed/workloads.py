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


def table(rows: int, inputs: int, outputs: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Standardised inputs, and smooth functions of them with a little noise."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (rows, inputs))
    a, b, c = x @ rng.normal(size=(3, inputs, outputs)) / np.sqrt(inputs)
    y = np.sin(3 * a) + 2 * b * c + 0.05 * rng.normal(size=a.shape)
    return (x - x.mean(0)) / x.std(0), (y - y.mean(0)) / y.std(0)


def series(rows: int, plant: str = "saturating", seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The input and the noisy output, as columns, of a resonant plant that starts at rest."""
    rng = np.random.default_rng(seed)
    u, y = np.repeat(rng.uniform(-1.5, 1.5, rows // 4 + 1), 4)[:rows], np.zeros(rows)
    for k in range(2, rows):
        if plant == "saturating":
            force = 0.6 * np.tanh(2 * u[k - 1]) - 0.2 * np.sin(y[k - 1]) * u[k - 2]
        else:
            force = 0.3 * u[k - 1] - 0.05 * y[k - 1] ** 3 + 0.05 * u[k - 2] ** 2
        y[k] = 1.1 * y[k - 1] - 0.5 * y[k - 2] + force
    return u[:, None], (y + 0.02 * rng.normal(size=rows))[:, None]


class Size(NamedTuple):
    individuals: int
    rows: int
    inputs: int
    nodes: int
    activations: tuple[str, ...] = ("tanh",)
    outputs: int = 1
    density: float = 1.0

    def __str__(self) -> str:
        parts = [" x ".join(f"{count:,}" for count in self[:4]), "+".join(self.activations)]
        parts += [f"{self.outputs} outputs"] * (self.outputs > 1)
        return ", ".join(parts + [f"density {self.density}"] * (self.density < 1))

    def objective(self, precision: str, free_run: bool = False) -> NetworkObjective:
        """In a free run, half the network's inputs (rounded down) are its own past outputs."""
        dynamics = None
        if free_run:
            fed_back = self.inputs // 2
            lags = ((tuple(range(1, count + 1)),) for count in (self.inputs - fed_back, fed_back))
            dynamics = Dynamics(*lags)
        x, y = series(self.rows) if free_run else table(self.rows, self.inputs, self.outputs)
        names = (
            tuple(f"{letter}{i}" for i in range(v.shape[1])) for letter, v in (("x", x), ("y", y))
        )
        # Small weights keep a free run stable, so that the two sides can be compared.
        spread = (self.inputs * self.nodes * len(self.activations)) ** -0.35
        return NetworkTask(
            Dataset((Record(x, y),), (), *names, dynamics),
            NetworkSettings(self.nodes, self.activations, spread=spread, density=self.density),
            ObjectiveSettings("free_run" if free_run else "one_step", self.rows, precision),
        ).objective()

    def population(self, objective: NetworkObjective) -> tuple[np.ndarray, np.ndarray]:
        drawn = objective.sample(self.individuals, np.random.default_rng(0))
        return drawn.weights, drawn.mask

    def regressor(self, algorithm: str, generations: int, **others) -> NetworkRegressor:
        return NetworkRegressor(
            algorithm,
            nodes=self.nodes,
            activations=self.activations,
            population=self.individuals,
            generations=generations,
            random_state=0,
            **others,
        )


SMALL, MEDIUM, LARGE = Size(20, 500, 2, 21), Size(100, 4_000, 6, 10), Size(128, 30_000, 10, 32)
