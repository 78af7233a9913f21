"""The recipes on any function."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import require
from neuroevo.fit import fit
from neuroevo.search.run import CurvePoint, Run
from neuroevo.tasks.function import FunctionTask
from neuroevo.tasks.plan import plan_from_arguments


@dataclass(frozen=True, eq=False)
class Minimum:
    """The best point found. The short names are SciPy's."""

    x: Floats
    fun: float  # the function's value at x
    nfev: int  # the points at which the function was evaluated
    nit: int  # the generations after the first population
    stop_reason: str
    curve: list[CurvePoint] = field(repr=False)  # the best value after each generation


class _Listener:
    """Counts the function's calls, and calls back in either of SciPy's two ways."""

    def __init__(self, callback: Callable[..., Any] | None) -> None:
        require(
            callback is None or callable(callback),
            f"The callback {callback!r} is not a function. Pass the function itself.",
        )
        self.callback, self.calls = callback, 0
        self.names: set[str] = set()
        with contextlib.suppress(ValueError):  # a built-in such as print has no signature
            self.names = set(inspect.signature(callback).parameters) if callback else set()

    def __call__(self, run: Run) -> None:
        assert isinstance(run.task, FunctionTask)
        self.calls = run.task.calls
        if self.callback is None or not run.meter.generations:
            return
        from scipy.optimize import OptimizeResult  # slow to import, and most runs do without it

        x, convergence = run.strategy.outcome(run).solution, _convergence(run)
        try:
            if self.names == {"intermediate_result"}:
                state = OptimizeResult(x=x, fun=run.curve[-1].error, convergence=convergence)
                state.update(nfev=self.calls, nit=run.meter.generations)
                stop = self.callback(intermediate_result=state)
            else:
                stop = self.callback(x, convergence)
        except StopIteration:
            stop = True
        run.stop_request = "callback" if stop else None


def _convergence(run: Run) -> float:
    """SciPy's measure: above 1 once the population's values agree within a hundredth."""
    search = getattr(run.strategy, "search", None)
    if search is None or len(search.parents) < 2:
        return 0.0
    values = search.parents.fitness
    with np.errstate(all="ignore"):  # a failed or an infeasible individual gives 0
        measure = 0.01 / (values.std() / (abs(values.mean()) + 1e-300) + np.finfo(float).eps)
    return float(measure) if measure > 0 and np.isfinite(search.error) else 0.0


def minimize(
    function: Callable[..., Any],
    bounds: Any,
    algorithm: str = "portfolio",
    *,
    x0: Any = None,
    args: tuple[Any, ...] = (),
    callback: Callable[..., Any] | None = None,
    integrality: Any = None,
    constraints: Any = (),
    workers: int | Callable[..., Any] = 1,
    batched: bool = False,
    seed: int | None = None,
    population: int | None = None,
    generations: int | None = None,
    evaluations: int | None = None,
    seconds: float | None = None,
    target: float | None = None,
    operators: Mapping[str, str] | None = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    bound_handling: str | None = None,
) -> Minimum:
    """Minimise a function within bounds, given as a (lowest, highest) pair for each variable.

    `function` takes a point and returns a number or, if `batched`, takes points as rows and
    returns a number for each. A value that is not finite marks a point as a failure.

    As in SciPy's `differential_evolution`, `x0` is a first guess, `args` follow the point in each
    call, `callback` sees the best point after each generation and may stop the search,
    `integrality` marks the variables that are whole numbers, `constraints` holds SciPy's constraint
    objects, and `workers` is a number of processes or a function like `map`.

    The first of `generations`, `evaluations`, `seconds` and `target` to be reached stops the
    search. `operators` swaps parts of the recipe, as in `{"mutation": "de_best_1"}`, and `settings`
    is keyed by operator, as in `{"binomial": {"rate": 0.9}}`. None leaves a choice to the recipe.
    """
    task = FunctionTask(
        function,
        bounds,
        batched,
        x0=x0,
        args=args,
        integrality=integrality,
        constraints=constraints,
        workers=workers,
    )
    listener = _Listener(callback)
    plan = plan_from_arguments(
        algorithm,
        population,
        generations,
        evaluations,
        seconds,
        target,
        operators,
        settings,
        bound_handling,
    )
    with contextlib.closing(task):
        finished = fit(task, plan, seed, [listener])
    result = finished.result
    return Minimum(
        finished.outcome.solution,
        result["best_value"],
        listener.calls,
        result["generations"],
        result["stop_reason"],
        finished.curve,
    )
