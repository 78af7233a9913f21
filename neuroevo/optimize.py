"""The recipes on any function."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from neuroevo.common.arrays import Floats
from neuroevo.fit import fit
from neuroevo.search.run import CurvePoint
from neuroevo.tasks.function import FunctionTask
from neuroevo.tasks.plan import plan_from_arguments


@dataclass(frozen=True, eq=False)
class Minimum:
    """The best point found. The short names are SciPy's."""

    x: Floats
    fun: float  # the function's value at x
    nfev: int  # the points evaluated
    nit: int  # the generations after the first population
    stop_reason: str
    curve: list[CurvePoint] = field(repr=False)  # the best value after each generation


def minimize(
    function: Callable[[Floats], Any],
    bounds: Any,
    algorithm: str = "lshade",
    *,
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

    The first of `generations`, `evaluations`, `seconds` and `target` to be reached stops the
    search. `operators` swaps parts of the recipe, as in `{"mutation": "de_best_1"}`, and `settings`
    is keyed by operator, as in `{"binomial": {"rate": 0.9}}`. None leaves a choice to the recipe.
    """
    task = FunctionTask(function, bounds, batched)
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
    finished = fit(task, plan, seed)
    result = finished.result
    return Minimum(
        finished.outcome.solution,
        result["best_value"],
        result["evaluations"],
        result["generations"],
        result["stop_reason"],
        finished.curve,
    )
