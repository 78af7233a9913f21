"""Problems that minimise a function."""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
import inspect
import runpy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import NeuroevoError, require, unknown_name
from neuroevo.common.limits import MAX_WEIGHTS
from neuroevo.common.settings import check_range
from neuroevo.search.registry import register
from neuroevo.tasks.function import FunctionTask
from neuroevo.tasks.problem import Problem

BBOB_FUNCTIONS = 24
BBOB_BOUNDS = (-5.0, 5.0)
BBOB_PRECISION = 1e-8  # the suite's last target
# Its rotations are square matrices of this side, which ioh builds in cubic time.
BBOB_MAX_DIMENSIONS = 640


class FunctionProblem(Problem, ABC):
    """A problem that stands in for its function, so that a checkpoint holds only its settings."""

    @abstractmethod
    def make_function(self) -> Callable[[Floats], Any]:
        """The function itself, which need not survive pickling."""

    @cached_property
    def _function(self) -> Callable[[Floats], Any]:
        return self.make_function()

    def __call__(self, x: Floats) -> Any:
        return self._function(x)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_function"}


@register("function")
@dataclass(kw_only=True)
class UserFunction(FunctionProblem):
    """Minimise a function of your own, from a Python file or a module, within bounds."""

    file: str | None = field(default=None, metadata={"path": True})
    module: str | None = None
    name: str | None = None
    # A [lowest, highest] pair for each variable, or one pair and `dimensions`.
    bounds: Any = None
    dimensions: int | None = None
    batched: bool = False

    def __post_init__(self) -> None:
        check_range("dimensions", self.dimensions, 1, MAX_WEIGHTS)

    def label(self) -> str:
        return f"function:{self.name}"

    def load(self) -> FunctionTask:
        require(
            (self.file is None) != (self.module is None) and self.name and self.bounds is not None,
            "problem=function needs a file (or a module), a name and bounds, as in "
            "problem.file=f.py problem.name=sphere problem.bounds=[-5,5] problem.dimensions=3.",
        )
        bounds = self.bounds
        if self.dimensions is not None and np.array(bounds, dtype=object).shape == (2,):
            bounds = [bounds] * self.dimensions
        task = FunctionTask(self, bounds, self.batched, self._identity())
        require(
            self.dimensions in (None, len(task.box.lower)),
            f"bounds has {len(task.box.lower)} pairs for {self.dimensions} dimensions. Give one "
            "pair for each, or a single pair for all.",
        )
        return task

    def make_function(self) -> Callable[[Floats], Any]:
        source = self.file or self.module
        require(
            self.file is None or Path(self.file).is_file(),
            f"The file {self.file} does not exist. Check problem.file.",
        )
        try:
            if self.file is None:
                names = vars(importlib.import_module(str(self.module)))
            else:
                names = runpy.run_path(self.file)
        except Exception as error:
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            raise NeuroevoError(f"Cannot import {source}: {reason}. Check it.") from error
        functions = {name: f for name, f in names.items() if callable(f) and name[0] != "_"}
        if not callable(function := names.get(str(self.name))):
            raise unknown_name(f"function of {source}", self.name, list(functions))
        found: Callable[[Floats], Any] = function
        return found

    def _identity(self) -> str:
        """The function's name, and a hash of the file that defines it."""
        defined_in = inspect.getmodule(self._function)
        path = self.file or getattr(defined_in, "__file__", None)
        digest = hashlib.sha256(Path(path).read_bytes()).hexdigest() if path else self.module
        return f"{self.name} {digest}"


@register("bbob")
@dataclass(kw_only=True)
class Bbob(FunctionProblem):
    """A function of the BBOB suite, less its optimum: values are the gap that remains."""

    function: int = 1
    instance: int = 1
    dimensions: int = 5

    def __post_init__(self) -> None:
        check_range("function", self.function, 1, BBOB_FUNCTIONS)
        check_range("instance", self.instance, 1, 100_000)
        check_range("dimensions", self.dimensions, 2, BBOB_MAX_DIMENSIONS)

    def label(self) -> str:
        return f"bbob:f{self.function}_i{self.instance}_d{self.dimensions}"

    def load(self) -> FunctionTask:
        require(
            importlib.util.find_spec("ioh"),
            "problem=bbob needs the package ioh. Install it with: pip install 'neuroevo[bbob]'",
        )
        bounds = [BBOB_BOUNDS] * self.dimensions
        return FunctionTask(self, bounds, True, self.label(), BBOB_PRECISION)

    def make_function(self) -> Callable[[Floats], Any]:
        import ioh

        problem: Any = ioh.get_problem(
            self.function, self.instance, self.dimensions, ioh.ProblemClass.BBOB
        )
        optimum = problem.optimum.y
        return lambda points: np.asarray(problem(points)) - optimum
