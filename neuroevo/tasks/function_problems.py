"""Problems that minimise a function."""

from __future__ import annotations

import copy
import hashlib
import importlib
import importlib.util
import inspect
import runpy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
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
    def make_function(self) -> Callable[..., Any]:
        """The function itself, which need not survive pickling."""

    @cached_property
    def _function(self) -> Callable[..., Any]:
        return self.make_function()

    def __call__(self, x: Floats, *args: Any) -> Any:
        return self._function(x, *args)

    def __getstate__(self) -> dict[str, Any]:
        cached = ("_function", "_names")
        return {name: value for name, value in vars(self).items() if name not in cached}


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
    # These have the meaning that `minimize` gives them.
    x0: Any = None
    args: Any = ()
    integrality: Any = None
    constraints: str | None = None  # their name, beside the function
    workers: int = 1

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
        task = FunctionTask(
            self,
            bounds,
            self.batched,
            self._identity(),
            x0=self.x0,
            args=self.args,
            integrality=self.integrality,
            constraints=self._portable_constraints(),
            workers=self.workers,
        )
        require(
            self.dimensions in (None, len(task.box.lower)),
            f"bounds has {len(task.box.lower)} pairs for {self.dimensions} dimensions. Give one "
            "pair for each, or a single pair for all.",
        )
        return task

    @cached_property
    def _names(self) -> dict[str, Any]:
        """All that the file or the module defines."""
        source = self.file or self.module
        require(
            self.file is None or Path(self.file).is_file(),
            f"The file {self.file} does not exist. Check problem.file.",
        )
        try:
            if self.file is None:
                return vars(importlib.import_module(str(self.module)))
            return runpy.run_path(self.file)
        except Exception as error:
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            raise NeuroevoError(f"Cannot import {source}: {reason}. Check it.") from error

    def make_function(self) -> Callable[..., Any]:
        names, source = self._names, self.file or self.module
        functions = {name: f for name, f in names.items() if callable(f) and name[0] != "_"}
        if not callable(function := names.get(str(self.name))):
            raise unknown_name(f"function of {source}", self.name, list(functions))
        found: Callable[..., Any] = function
        return found

    def _constraints(self) -> list[Any]:
        if self.constraints is None:
            return []
        if self.constraints not in self._names:
            known = [name for name in self._names if name[0] != "_"]
            raise unknown_name(f"name in {self.file or self.module}", self.constraints, known)
        found = self._names[self.constraints]
        return list(found) if isinstance(found, list | tuple) else [found]

    def _portable_constraints(self) -> list[Any]:
        """With stand-ins for their functions too."""
        constraints = [copy.copy(each) for each in self._constraints()]
        for place, constraint in enumerate(constraints):
            if hasattr(constraint, "fun"):
                constraint.fun = partial(self._constraint_values, place)
        return constraints

    def _constraint_values(self, place: int, x: Floats) -> Any:
        return self._constraints()[place].fun(x)

    def _identity(self) -> str:
        """The function's name, a hash of the file that defines it, and what else shapes it."""
        defined_in = inspect.getmodule(self._function)
        path = self.file or getattr(defined_in, "__file__", None)
        digest = hashlib.sha256(Path(path).read_bytes()).hexdigest() if path else self.module
        shaping = (self.args, self.integrality, self.constraints)
        return f"{self.name} {digest}" + (f" {shaping}" if any(shaping) else "")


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

    def make_function(self) -> Callable[..., Any]:
        import ioh

        problem: Any = ioh.get_problem(
            self.function, self.instance, self.dimensions, ioh.ProblemClass.BBOB
        )
        optimum = problem.optimum.y
        return lambda points: np.asarray(problem(points)) - optimum
