"""Names for operators, strategies and problems, and how one is built from settings."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar

from neuroevo.common.errors import NeuroevoError, require, unknown_name
from neuroevo.common.settings import from_settings

# The option of every slot that leaves it empty.
NONE = "none"
# The key that names the plugin in a slot's configuration, beside its settings.
USE = "use"


class Plugin:
    """Anything that `register` accepts: a dataclass whose fields are its settings."""

    kind: ClassVar[str]
    plugin_name: ClassVar[str] = "an unregistered plugin"


PluginClass = TypeVar("PluginClass", bound=type[Plugin])

_registered: dict[str, type[Plugin]] = {}


def register(name: str) -> Callable[[PluginClass], PluginClass]:
    """Make a dataclass an option of its kind under `name`. Put it above `@dataclass`."""
    require(
        isinstance(name, str) and name.isidentifier() and name != NONE,
        f'Cannot register the name {name!r}. Write @register("name") with letters, digits and _.',
    )

    def add(plugin: PluginClass) -> PluginClass:
        require(
            issubclass(plugin, Plugin) and hasattr(plugin, "kind"),
            f"{name} has no kind. Derive it from Mutation, Crossover, LocalSearch, Selection, "
            "TopologyJump, Strategy or Problem.",
        )
        require(
            "__dataclass_fields__" in vars(plugin),
            f"{name} is not a dataclass. Put @dataclass between @register and the class.",
        )
        missing = ", ".join(sorted(getattr(plugin, "__abstractmethods__", ())))
        require(not missing, f"{name} lacks a method of its kind. Define {missing}.")
        require(
            USE not in {field.name for field in dataclasses.fields(plugin)},  # type: ignore[arg-type]
            f"{name} has a setting called {USE!r}, which is reserved. Rename it.",
        )
        if name in _registered:
            first = _registered[name]
            raise DuplicateNameError(
                f"The name {name!r} is registered twice: by {first.__module__}.{first.__name__} "
                f"and by {plugin.__module__}.{plugin.__name__}. Rename one of them."
            )
        plugin.plugin_name = name
        _registered[name] = plugin
        return plugin

    return add


class DuplicateNameError(NeuroevoError):
    """Two plugins claim one name, so a run could use the wrong one."""


def registered(kind: str | None = None) -> dict[str, type[Plugin]]:
    """The plugins known so far, of one kind or of all, by name."""
    return {name: cls for name, cls in sorted(_registered.items()) if kind in (None, cls.kind)}


def forget_module(module: str) -> None:
    """Drop what a module registered before its import failed."""
    for name in [name for name, cls in _registered.items() if cls.__module__ == module]:
        del _registered[name]


def lookup(name: str, kind: str | None = None) -> type[Plugin]:
    """The plugin of that name, which must be of the given kind."""
    plugin = _registered.get(name)
    if plugin is None or kind not in (None, plugin.kind):
        raise unknown_name(kind or "operator", name, list(registered(kind)))
    return plugin


def build(name: str, settings: Mapping[str, Any], kind: str | None = None) -> Any:
    """A new instance of a plugin, with its settings checked."""
    return from_settings(lookup(name, kind), settings, name)
