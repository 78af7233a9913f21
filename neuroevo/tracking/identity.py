"""What makes two runs the same run: hashes of their settings, their data and their code."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import neuroevo
from neuroevo.common.settings import settings_of
from neuroevo.search import registry
from neuroevo.search.task import Task
from neuroevo.tasks.plan import Plan
from neuroevo.tasks.problem import Problem

_LIBRARIES = {sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")}


def path_settings(plugin: type[Any]) -> set[str]:
    """The settings of a problem that name files."""
    return {field.name for field in dataclasses.fields(plugin) if field.metadata.get("path")}


def identity_tags(problem: Problem, task: Task, plan: Plan) -> dict[str, str]:
    """With the seed, these tags decide whether an earlier run can stand for a new one."""
    settings = settings_of(problem)
    about: list[Any] = [
        problem.plugin_name,
        {k: settings[k] for k in settings.keys() - path_settings(type(problem))},
    ]
    about += task.signature(lambda *definitions: _code_hash([type(problem), *definitions]))
    plugins = [plan.recipe.strategy, *(slot.operator for slot in plan.recipe.slots)]
    return {
        "algorithm": plan.recipe.label,
        "problem": problem.label(),
        "settings_hash": _hash(plan.describe()),
        "problem_hash": _hash(about),
        "data_hash": task.fingerprint(),
        "code_hash": _code_hash(type(plugin) for plugin in plugins),
    }


def run_hash(tags: dict[str, str], seed: int) -> str:
    """One hash for the identity tags and the seed."""
    return _hash([tags, seed])


def remember_sources() -> None:
    """Read the plugins' code now, so that a later edit is not credited to what was imported."""
    _code_hash(registry.registered().values())


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()


def _code_hash(definitions: Iterable[Any]) -> str:
    """Of neuroevo's version, the modules that define these, and the helpers that those import."""
    waiting = [name for each in definitions if (name := _module_of(each))]
    digests: dict[str, str] = {}
    while waiting:
        name = waiting.pop()
        if name not in digests and name in sys.modules:
            digests[name], helpers = _source(sys.modules[name])
            waiting += helpers
    # Not by name: a plugin file's module is named after its path, which may change.
    return _hash([neuroevo.__version__, *sorted(digests.values())])


@functools.cache
def _source(module: ModuleType) -> tuple[str, list[str]]:
    """The hash of a module's file, and the modules it uses that are neither core nor library."""
    package = module.__name__.partition(".")[0]

    def is_helper(name: str) -> bool:
        top, file = name.partition(".")[0], _file(sys.modules.get(name))
        installed = file is None or any(map(file.is_relative_to, _LIBRARIES))
        return top != "neuroevo" and (top == package or not installed)

    used = {name for value in list(vars(module).values()) if (name := _module_of(value))}
    file = _file(module)
    content = file.read_bytes() if file and file.is_file() else module.__name__.encode()
    return hashlib.sha256(content).hexdigest(), sorted(filter(is_helper, used))


def _module_of(value: Any) -> str | None:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return name if isinstance(name, str) else None


def _file(module: ModuleType | None) -> Path | None:
    file = vars(module).get("__file__") if module else None
    return Path(file) if file else None
