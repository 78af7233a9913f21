"""The settings under `network` and `objective` in the configuration."""

from __future__ import annotations

import math
from dataclasses import dataclass

from neuroevo.common.errors import require, unknown_name
from neuroevo.common.limits import MAX_STATES
from neuroevo.common.settings import check_range
from neuroevo.network.layout import ACTIVATIONS

ERRORS, PRECISIONS = ["one_step", "free_run"], ["float32", "float64"]


@dataclass(frozen=True)
class NetworkSettings:
    """The network that a search starts from."""

    nodes: int = 10
    # A node is one unit of each.
    activations: tuple[str, ...] = ("tanh",)
    bound: float = math.inf  # every weight stays within +-bound
    spread: float = 1.0  # first weights are drawn within +-spread
    density: float = 1.0  # the chance that a switch starts on
    # Where the structure is searched: whether `nodes` is the size, and not only a bound on it.
    exact: bool = False
    states: int | None = None  # hidden ones; left unset, none unless the structure is searched

    def __post_init__(self) -> None:
        names = self.activations
        object.__setattr__(
            self, "activations", (names,) if isinstance(names, str) else tuple(names)
        )
        require(self.activations, f"activations is empty. Name any of {', '.join(ACTIVATIONS)}.")
        for name in self.activations:
            if name not in ACTIVATIONS:
                raise unknown_name("activation", name, list(ACTIVATIONS))
        check_range("states", self.states, 0, MAX_STATES)
        check_range("nodes", self.nodes, 1)
        require(self.bound > 0, f"bound must be positive, not {self.bound}.")
        require(0 < self.spread < math.inf, f"spread must be positive, not {self.spread}.")
        check_range("density", self.density, 0, 1)


@dataclass(frozen=True)
class ObjectiveSettings:
    """Which error a search minimises."""

    # one_step or free_run. Left unset it is one step, unless the strategy chooses.
    error: str | None = None
    # A free run restarts from measured outputs after this many rows, so that an unstable
    # candidate still has a finite error and a usable gradient. Left unset it is 200, unless the
    # strategy chooses.
    horizon: int | None = None
    # Of the loss and the gradient. Jacobians and all reported errors are float64.
    precision: str = "float32"
    # With folds, the structure is searched, weights have a prior, and fitness is cross-validated.
    folds: int | None = None

    def __post_init__(self) -> None:
        if self.error is not None and self.error not in ERRORS:
            raise unknown_name("error", self.error, ERRORS)
        if self.precision not in PRECISIONS:
            raise unknown_name("precision", self.precision, PRECISIONS)
        check_range("folds", self.folds, 2, 20)
        check_range("horizon", self.horizon, 1)
