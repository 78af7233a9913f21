"""The one builder: from a composed configuration, as plain data, to what a fit needs."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from neuroevo.common.errors import NeuroevoError, require, unknown_name
from neuroevo.common.settings import checked, from_settings, settings_of
from neuroevo.data.dataset import Dataset
from neuroevo.search import recipe_files, registry
from neuroevo.search.budget import Budget
from neuroevo.search.discovery import discover
from neuroevo.search.loop import Schedule, Slot
from neuroevo.search.operators import Operator, TopologyJump
from neuroevo.search.recipe import Recipe
from neuroevo.search.registry import NONE, USE
from neuroevo.search.task import Task
from neuroevo.tasks.network_settings import NetworkSettings, ObjectiveSettings
from neuroevo.tasks.network_task import NetworkTask

# The slots that are config groups, and the kind of plugin that fills each.
GROUP_KINDS = {
    "mates": "selection",
    "mutation": "mutation",
    "crossover": "crossover",
    "topology_jump": "topology_jump",
    "local_search": "local_search",
    "selection": "selection",
    "strategy": "strategy",
}
# A topology jump needs switches that differ, so with one they do not all start on.
JUMP_DENSITY = 0.7


@dataclass(frozen=True)
class Plan:
    """Everything about a fit but the problem and the seed."""

    recipe: Recipe
    network: NetworkSettings
    objective: ObjectiveSettings

    def task(self, loaded: Dataset | Task) -> Task:
        """What a problem loaded, as a task. Data becomes the training of a network on it."""
        if isinstance(loaded, Task):
            return loaded
        return NetworkTask(loaded, self.network, self.objective)

    def check(self, task: Task) -> None:
        """Refuse what cannot serve that task, or can have no effect on it."""
        require(
            isinstance(task, NetworkTask) or not self.objective.folds,
            f"{self.recipe.name} chooses networks on held-out rows, and this problem is a "
            "function, which has none. Use algorithm=portfolio, without objective.folds.",
        )
        if any(slot.name in self.recipe.swapped for slot in self.recipe.slots):
            self.recipe.check_swaps(task.fresh().objective())

    def describe(self) -> dict[str, Any]:
        """Every setting as built, defaults included, as nested plain data."""
        own = {"network": settings_of(self.network), "objective": settings_of(self.objective)}
        return self.recipe.describe() | own


def plan_from_arguments(
    algorithm: str,
    population: int | None = None,
    generations: int | None = None,
    evaluations: int | None = None,
    seconds: float | None = None,
    target: float | None = None,
    operators: Mapping[str, str] | None = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    bound_handling: str | None = None,
    network: Mapping[str, Any] | None = None,
    objective: Mapping[str, Any] | None = None,
) -> Plan:
    """The plan for the arguments of the Python interface. None leaves a choice to the recipe.

    `operators` fills slots, as in `{"mutation": "de_best_1"}`. `settings` is keyed by operator,
    as in `{"binomial": {"rate": 0.9}}`.
    """
    require(isinstance(algorithm, str), f"algorithm must be a recipe's name, not {algorithm!r}.")
    require(
        _is_mapping_of(operators, str),
        'operators must give a name for each slot, as in {"mutation": "de_best_1"}.',
    )
    require(
        _is_mapping_of(settings, Mapping),
        'settings must be keyed by operator, as in {"binomial": {"rate": 0.9}}.',
    )
    named_slots = recipe_files.compose(algorithm)["algorithm"]["slots"]
    own_slots = [name for name in named_slots if name not in GROUP_KINDS]
    choices = {slot: {USE: name} for slot, name in (operators or {}).items()}
    for slot in choices.keys() - {*GROUP_KINDS, *own_slots}:
        raise unknown_name("slot", slot, [*GROUP_KINDS, *own_slots])
    overrides = {
        "algorithm": {
            "population": population,
            "bound_handling": bound_handling,
            "settings": settings,
            "slots": {slot: choices[slot] for slot in own_slots if slot in choices},
        },
        "budget": {
            "generations": generations,
            "evaluations": evaluations,
            "seconds": seconds,
            "target": target,
        },
        "network": network,
        "objective": objective,
    }
    return plan_for(algorithm, overrides | {g: choices[g] for g in GROUP_KINDS if g in choices})


def _is_mapping_of(given: object, kind: type) -> bool:
    return given is None or (
        isinstance(given, Mapping) and all(isinstance(value, kind) for value in given.values())
    )


def plan_for(algorithm: str, overrides: Mapping[str, Any] | None = None) -> Plan:
    """The plan of a recipe, without Hydra.

    `overrides` has the shape of the configuration, such as `{"budget": {"generations": 50},
    "mutation": {"use": "de_best_1"}}`. Values of None are ignored.
    """
    for source, reason in discover().items():
        warnings.warn(f"The plugin {source} is broken and left out: {reason}", stacklevel=2)
    overrides = overrides or {}
    config = recipe_files.merged(recipe_files.compose(algorithm), overrides)
    given = recipe_files.merged({}, overrides.get("algorithm", {}))
    plan = build_plan(config, [f"algorithm.{key}" for key in given])
    in_use = [slot.operator.plugin_name for slot in plan.recipe.slots]
    in_use.append(plan.recipe.strategy.plugin_name)
    for name in overrides.get("algorithm", {}).get("settings") or {}:
        if name not in in_use:
            raise unknown_name(f"operator of {algorithm}", name, in_use)
    return plan


def build_plan(config: Mapping[str, Any], overrides: Iterable[str] = ()) -> Plan:
    """Check a configuration and build it. Plugins must have been discovered.

    `overrides` are the user's keys, with or without `=value`. They tell a value that was given
    from an equal one of the recipe's.
    """
    algorithm = config["algorithm"]
    for name, settings in algorithm["settings"].items():
        registry.build(name, settings)
    slots = _slots(config)
    strategy = _plugin(config, "strategy")
    require(strategy, "A run needs a strategy. Leave the setting out, or use strategy=single.")
    require(slots, "Every slot is empty, so nothing would search. Choose an operator for one.")
    swaps = _swaps(config)
    listed = ",".join(f"{slot}={choice}" for slot, choice in swaps.items())
    usual = recipe_files.compose(algorithm["name"])["algorithm"]
    given = {word.partition("=")[0].lstrip("+") for word in overrides}
    recipe = Recipe(
        algorithm["name"],
        f"{algorithm['name']}[{listed}]" if swaps else algorithm["name"],
        checked(algorithm["population"], int, "algorithm.population"),
        algorithm["bound_handling"],
        slots,
        strategy,
        _budget(config),
        "algorithm.population" in given or algorithm["population"] != usual["population"],
        tuple(swaps),
    ).fitted()
    jumps = any(isinstance(slot.operator, TopologyJump) for slot in slots)
    # With no operator to change it, a number of nodes that the user gives is the size.
    exact = config["network"].get("nodes") is not None and not jumps
    network = {"density": JUMP_DENSITY} if jumps else {}
    network |= _section(config, "network")
    network |= {"exact": True} if exact and _section(config, "objective").get("folds") else {}
    return Plan(
        recipe,
        from_settings(NetworkSettings, network, "network"),
        from_settings(ObjectiveSettings, _section(config, "objective"), "objective"),
    )


def _section(config: Mapping[str, Any], name: str) -> dict[str, Any]:
    """What the user set, over what the recipe sets."""
    return recipe_files.merged(config["algorithm"][name], config[name])


def _budget(config: Mapping[str, Any]) -> Budget:
    """A limit that the user sets replaces the recipe's limits. A target only adds to them."""
    own = recipe_files.merged({}, config["budget"])
    limits = own if own.keys() - {"target"} else _section(config, "budget")
    return from_settings(Budget, limits, "budget")


def _built(config: Mapping[str, Any], chosen: Mapping[str, Any], kind: str | None) -> Any:
    name = chosen[USE]
    if name == NONE:
        return None
    own = {key: value for key, value in chosen.items() if key != USE}
    return registry.build(name, {**config["algorithm"]["settings"].get(name, {}), **own}, kind)


def _plugin(config: Mapping[str, Any], group: str) -> Any:
    return _built(config, config[group], GROUP_KINDS[group])


def _slots(config: Mapping[str, Any]) -> tuple[Slot, ...]:
    order, specifications = config["algorithm"]["order"], config["algorithm"]["slots"]
    for name in specifications.keys() - set(order):
        raise unknown_name("slot", name, list(order))
    for group in GROUP_KINDS.keys() - {"strategy", *order}:
        require(config[group][USE] == NONE, f"algorithm.order has no place for {group}. Add it.")
    slots = []
    for name in order:
        schedule = copy.copy(specifications.get(name, {}))
        group, named = schedule.pop("same_as", name), schedule.pop(USE, None)
        if named is not None:
            operator = _built(config, {USE: named}, None)
        elif group in GROUP_KINDS:
            operator = _plugin(config, group)
        else:
            raise NeuroevoError(
                f"The slot {name} is empty. Give it `use` or `same_as` in algorithm.slots."
            )
        if operator is not None:
            require(isinstance(operator, Operator), f"The slot {name} needs an operator. Name one.")
            slots.append(
                Slot(name, operator, from_settings(Schedule, schedule, f"algorithm.slots.{name}"))
            )
    return tuple(slots)


def _swaps(config: Mapping[str, Any]) -> dict[str, str]:
    name = config["algorithm"]["name"]
    require(
        name in recipe_files.options("algorithm"),
        f"algorithm.name is {name!r}, and no recipe file is called so. Give it its file's name.",
    )
    usual, chosen = _choices(recipe_files.compose(name)), _choices(config)
    return {slot: choice for slot, choice in chosen.items() if choice != usual.get(slot)}


def _choices(config: Mapping[str, Any]) -> dict[str, str]:
    named = {
        name: slot[USE] for name, slot in config["algorithm"]["slots"].items() if slot.get(USE)
    }
    return {group: config[group][USE] for group in GROUP_KINDS} | named
