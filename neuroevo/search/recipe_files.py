"""Reading the recipes in `conf/` without Hydra, whose state is global and whose start is slow."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import yaml

from neuroevo.common.errors import NeuroevoError, unknown_name
from neuroevo.search.discovery import config_packages
from neuroevo.search.registry import NONE, USE, DuplicateNameError


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads 1e-3 as a number, as Hydra does. To PyYAML it is text."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)

_folders: list[Path] = []


def use_folders(folders: Sequence[str]) -> None:
    """Look for config groups in these folders too, as `--config-dir` asks."""
    if _folders != (wanted := [Path(each) for each in folders]):
        _folders[:] = wanted
        options.cache_clear()
        compose.cache_clear()


@functools.cache
def options(group: str) -> dict[str, Traversable]:
    """The YAML files of a config group, by option name."""
    found: dict[str, Traversable] = {}
    roots: list[Traversable] = [*map(resources.files, config_packages()), *_folders]
    for folder in (root / group for root in roots):
        for file in folder.iterdir() if folder.is_dir() else ():
            name = file.name.removesuffix(".yaml")
            if name in found:
                raise DuplicateNameError(
                    f"The {group} {name!r} is defined twice: in {found[name]} and in {file}. "
                    "Rename one of them."
                )
            if name != file.name:
                found[name] = file
    return dict(sorted(found.items()))


@functools.cache
def compose(algorithm: str) -> Mapping[str, Any]:
    """The configuration that Hydra composes for `algorithm=...`. It is shared: never change it."""
    root = _read(resources.files(config_packages()[0]) / "config.yaml")
    entries = (entry for entry in root.pop("defaults") if isinstance(entry, dict))
    empty = {group: {USE: NONE} for entry in entries for group, v in entry.items() if v == NONE}
    return _with_recipe(root | empty | {"strategy": {USE: "single"}}, algorithm)


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with nested changes applied. A change to None is no change."""
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping):
            result[key] = merged(result.get(key) or {}, value)
        elif value is not None:
            result[key] = value
    return result


def _with_recipe(config: dict[str, Any], name: str) -> dict[str, Any]:
    if name not in options("algorithm"):
        raise unknown_name("algorithm", name, list(options("algorithm")))
    recipe = _read(options("algorithm")[name])
    for entry in recipe.pop("defaults", []):
        if isinstance(entry, dict):
            config = config | {key.removeprefix("override /"): {USE: v} for key, v in entry.items()}
        elif entry != "_self_":
            config = _with_recipe(config, entry)
    return merged(config, recipe)


def _read(file: Traversable) -> dict[str, Any]:
    try:
        return dict(yaml.load(file.read_bytes(), _Loader))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise NeuroevoError(f"{file} is not a YAML mapping: {reason}. Correct it.") from error
