"""`neuroevo list`: what can be chosen, each with its settings and one line on what it does."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import json
import shutil
import textwrap
from collections.abc import Callable, Iterator
from importlib.resources.abc import Traversable
from typing import Any, NamedTuple

from neuroevo.cli.parser import Parser, add_config_flag, add_plugin_flag
from neuroevo.cli.plugin_files import load_config_folders, load_plugins
from neuroevo.common.errors import NeuroevoError, unknown_name
from neuroevo.common.settings import settings_of
from neuroevo.search import recipe_files, registry
from neuroevo.tasks.plan import GROUP_KINDS, plan_for
from neuroevo.tracking.run_files import plain


class Option(NamedTuple):
    """One option of a group."""

    name: str
    purpose: str
    settings: list[str]


def main(arguments: list[str]) -> int:
    """Print all groups, or those asked for."""
    sections: dict[str, Callable[[], Iterator[Option]]] = {"algorithm": _algorithms}
    for kind in dict.fromkeys([*GROUP_KINDS.values(), "problem"]):
        sections[kind] = functools.partial(_plugins, kind)
    sections |= {group: functools.partial(_files, group) for group in ("network", "experiment")}
    parser = Parser(
        prog="neuroevo list", description="Show what can be chosen, with its default settings."
    )
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(sections))
    add_plugin_flag(parser)
    add_config_flag(parser)
    flags = parser.parse_args(arguments)
    load_plugins(flags.plugin)
    load_config_folders(flags.config_dir)
    wanted = [GROUP_KINDS.get(group, group) for group in flags.groups] or list(sections)
    for group in set(wanted) - set(sections):
        raise unknown_name("group", group, list(sections))
    print("\n\n".join(_section(group, list(sections[group]())) for group in wanted))
    return 0


def _section(kind: str, options: list[Option]) -> str:
    groups = [group for group, each in GROUP_KINDS.items() if each == kind] or [kind]
    margin = " " * 24
    wrap = textwrap.TextWrapper(
        max(60, shutil.get_terminal_size((100, 24)).columns), margin, margin, break_on_hyphens=False
    )
    lines = [" or ".join(f"{group}=" for group in groups)]
    for name, purpose, settings in options:
        lines.append(f"  {name:<21} {purpose}".rstrip())
        lines += wrap.wrap(" ".join(settings))
    return "\n".join(lines)


def _algorithms() -> Iterator[Option]:
    for name, file in recipe_files.options("algorithm").items():
        try:
            recipe = plan_for(name).recipe
        except NeuroevoError as error:
            yield Option(name, f"Broken: {error}", [])
            continue
        parts = {slot.name: slot.operator.plugin_name for slot in recipe.slots}
        parts["strategy"] = recipe.strategy.plugin_name
        parts = {slot: choice for slot, choice in parts.items() if slot in GROUP_KINDS}
        limits = {f"budget.{k}": v for k, v in settings_of(recipe.budget).items() if v is not None}
        values = parts | {"algorithm.population": recipe.population} | limits
        yield Option(name, _first_comment(file), [_assignment(*pair) for pair in values.items()])


def _plugins(kind: str) -> Iterator[Option]:
    for name, plugin in registry.registered(kind).items():
        fields = [each for each in dataclasses.fields(plugin) if each.init]  # type: ignore[arg-type]
        text = inspect.cleandoc(plugin.__doc__ or "")
        # A dataclass with no docstring is given its signature as one.
        purpose = "" if text.startswith(f"{plugin.__name__}(") else text.partition("\n\n")[0]
        settings = [_assignment(each.name, _default(each)) for each in fields]
        yield Option(name, " ".join(purpose.split()), settings)


def _files(group: str) -> Iterator[Option]:
    for name, file in recipe_files.options(group).items():
        yield Option(name, _first_comment(file), [])


def _default(field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return "???" if field.default is dataclasses.MISSING else field.default


def _assignment(name: str, value: Any) -> str:
    if not isinstance(value, str | float):
        value = json.dumps(plain(value), separators=(",", ":")).replace('"', "")
    return f"{name}={value}"


def _first_comment(file: Traversable) -> str:
    lines = file.read_text(encoding="utf-8").splitlines()
    comments = (line[1:].strip() for line in lines if line.startswith("#"))
    return next((each for each in comments if not each.startswith("@package")), "")
