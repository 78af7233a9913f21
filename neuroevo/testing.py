"""A check of the contract that the generation loop relies on, for the tests of an operator."""

from __future__ import annotations

import copy
import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from neuroevo.common.errors import NeuroevoError
from neuroevo.common.threads import single_threaded_blas
from neuroevo.data.dataset import Dataset, Dynamics, Record
from neuroevo.search import registry
from neuroevo.search.budget import Budget, Meter
from neuroevo.search.discovery import discover
from neuroevo.search.loop import SURVIVORS, Search, Slot
from neuroevo.search.operators import Mutation, Operator, Selection
from neuroevo.search.population import Population
from neuroevo.tasks.network_settings import NetworkSettings, ObjectiveSettings
from neuroevo.tasks.network_task import NetworkTask
from neuroevo.tasks.structure import NetworkObjective

GENERATIONS = 6
POPULATION = 11
# The trait by which the check tells individuals apart.
TAG = "contract_tag"


class ContractError(AssertionError):
    """An operator broke its contract."""


def check_operator(operator: Operator | type[Operator] | str) -> None:
    """Run an operator (an instance, a class or a registered name) on a small network.

    Raises `ContractError` unless it returns arrays of the right shapes with no NaN weight and no
    stale fitness, keeps each individual's traits, leaves its inputs unchanged, repeats itself
    from a seed, continues alike from a checkpoint, and keeps to a budget of evaluations. One
    that needs a mask must also do so among the networks of `auto`, with their lags and states.
    """
    if isinstance(operator, str):
        discover()
        operator = registry.build(operator, {})
    pattern = operator() if isinstance(operator, type) else operator
    if not isinstance(pattern, Operator):
        raise NeuroevoError(f"{pattern!r} is not an operator. Pass one, its class or its name.")
    with single_threaded_blas:
        _check(pattern, _on_table)
        if "mask" in pattern.needs:
            _check(pattern, _on_series)


def _check(pattern: Operator, make: Callable[[], NetworkObjective]) -> None:
    watched = partial(_WatchedSearch, pattern, make)
    budget = Budget(generations=GENERATIONS)
    whole = watched(budget).advanced(GENERATIONS)
    _expect(
        pattern,
        _equal(whole.arrays(), watched(budget).advanced(GENERATIONS).arrays()),
        "gave two results from one seed. Draw only from search.rng, and keep state in fields.",
    )
    half = watched(budget).advanced(GENERATIONS // 2)
    _expect(
        pattern,
        _equal(whole.arrays(), _restored(half, pattern).advanced(GENERATIONS).arrays()),
        "went another way after a checkpoint. Keep all its state in field(init=False) attributes.",
    )
    limit = max(POPULATION, pattern.min_population) * 5 // 2
    spent = watched(Budget(evaluations=limit)).advanced(GENERATIONS).meter.counter
    _expect(
        pattern,
        spent.evaluations <= limit,
        "spent more evaluations than allowed. Ask search.affords before calling the objective.",
    )


@dataclass
class _Noise(Mutation):
    """Gives the operators that follow a mutation something to work on."""

    def mutate(self, offspring: Population, search: Search) -> Population:
        noise = search.rng.normal(0, 0.1, offspring.weights.shape)
        return offspring.with_weights(offspring.weights + noise)


@dataclass
class _Tagging(Mutation):
    """Gives each individual a tag that no other has had."""

    def mutate(self, offspring: Population, search: Search) -> Population:
        return offspring.with_traits(**{TAG: search.rng.random(len(offspring))})


def _on_table() -> NetworkObjective:
    x = np.random.default_rng(0).uniform(-1, 1, (40, 2))
    dataset = Dataset((Record(x, np.sin(3 * x[:, :1]) * x[:, 1:]),), (), ("a", "b"), ("y",))
    network = NetworkSettings(nodes=3, bound=3.0, density=0.7)
    return NetworkTask(dataset, network, ObjectiveSettings(precision="float64")).objective()


def _on_series() -> NetworkObjective:
    u = np.random.default_rng(0).uniform(-1, 1, (120, 1))
    y = np.convolve(np.tanh(2 * u[:, 0]), 0.6 ** np.arange(20))[: len(u), None]
    dataset = Dataset((Record(u, y),), (), ("u",), ("y",), Dynamics((None,), (None,), max_lag=4))
    network = NetworkSettings(nodes=4, activations=("tanh", "hinge"))
    return NetworkTask(dataset, network, ObjectiveSettings(folds=2)).objective()


class _WatchedSearch(Search):
    """A search that inspects what goes into one operator and what comes out."""

    def __init__(
        self, pattern: Operator, make: Callable[[], NetworkObjective], budget: Budget
    ) -> None:
        self.watched = _restored(pattern, pattern)
        self.referee = make()  # its evaluations are not the search's
        slots = [Slot(SURVIVORS if pattern.kind == "selection" else pattern.kind, self.watched)]
        slots.insert(0, Slot("tagging", _Tagging()))
        if not isinstance(pattern, Mutation):
            slots.insert(0, Slot("mutation", _Noise()))
        objective, rng = make(), np.random.default_rng(0)
        parents = objective.sample(max(POPULATION, pattern.min_population), rng)
        parents = parents.with_traits(**{TAG: rng.random(len(parents))})
        super().__init__(objective, slots, parents, rng, Meter(budget, objective.counter))

    def advanced(self, generations: int) -> _WatchedSearch:
        while self.generation < generations and not self.meter.stop_reason(self.error):
            self.step()
            self.meter.generations += 1
        return self

    def arrays(self, *more: Population) -> list[Any]:
        """All that operators share."""
        populations = (self.parents, self.offspring, self.best, *more)
        own = [array for p in populations for array in (p.weights, p.mask, p.fitness)]
        own += [array for p in populations for array in p.traits.values()]
        return [*own, self.objective.box.lower, self.objective.box.upper]

    def _operate(self, slot: Slot, offspring: Population) -> Population:
        if slot.operator is not self.watched:
            return super()._operate(slot, offspring)
        shared = self.arrays(offspring)
        before = copy.deepcopy(shared)
        try:
            result = super()._operate(slot, offspring)
        except NeuroevoError as error:
            raise ContractError(str(error)) from error
        self._expect_unchanged(before, shared)
        self._expect_sound(result, len(offspring))
        self._expect_traits(result, offspring)
        return result

    def _observed(self, offspring: Population) -> Population:
        trials = self.score(offspring)
        shared = self.arrays(trials)
        before = copy.deepcopy(shared)
        trials = super()._observed(trials)
        self._expect_unchanged(before, shared)
        return trials

    def _expect_unchanged(self, before: list[Any], after: list[Any]) -> None:
        _expect(self.watched, _equal(before, after), "changed its input in place. Copy it first.")

    def _expect_traits(self, result: Population, offspring: Population) -> None:
        known = Population.concatenate([offspring, self.parents, self.best])
        owners = result.traits[TAG][:, None] == known.traits[TAG]
        if isinstance(self.watched, Selection):
            owners &= (result.weights[:, None] == known.weights).all(axis=2)
        _expect(
            self.watched,
            owners.any(axis=1).all(),
            "lost the traits of an individual, or gave it another's. Build the result with take, "
            "with_rows, with_weights and with_mask, which carry traits along.",
        )

    def _expect_sound(self, result: Population, size: int) -> None:
        operator = self.watched
        _expect(
            operator,
            isinstance(operator, Selection) or len(result) == size,
            f"returned {len(result)} individuals for {size}. Only a selection may do that.",
        )
        _expect(
            operator,
            result.weights.dtype == np.float64 and result.mask.dtype == np.bool_,
            "returned arrays of other types. Use with_weights and with_mask.",
        )
        _expect(operator, np.isfinite(result.weights).all(), "returned NaN or infinite weights.")
        referee, meter = self.referee, Meter(Budget(), self.referee.counter)
        judged = referee.judge(result, meter) if referee.validates else None
        actual = judged.fitness if judged else referee.loss(result.weights, result.mask)
        scored = np.isfinite(result.fitness)
        _expect(
            operator,
            np.allclose(result.fitness[scored], actual[scored], rtol=1e-9, atol=0),
            "returned a fitness that is not its individual's. Use with_weights and with_mask, "
            "which mark changed individuals as unscored.",
        )


def _restored(value: Any, pattern: Operator) -> Any:
    """A copy through pickle. The operator's class is passed on, so a test may define it locally."""

    class Writer(pickle.Pickler):
        def persistent_id(self, item: object) -> str | None:
            return "operator" if item is type(pattern) else None

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: object) -> type:
            return type(pattern)

    stream = io.BytesIO()
    try:
        Writer(stream).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise ContractError(
            f"{type(pattern).__name__} cannot be saved in a checkpoint: {error}. Keep only plain "
            "data in it."
        ) from error
    return Reader(io.BytesIO(stream.getvalue())).load()


def _equal(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(
        np.array_equal(a, b, equal_nan=True) for a, b in zip(first, second, strict=True)
    )


def _expect(operator: Operator, condition: object, complaint: str) -> None:
    if not condition:
        raise ContractError(f"{type(operator).__name__} {complaint}")
