"""Finding plugins: built in, by entry point, and in files that the user names."""

from __future__ import annotations

import functools
import importlib
import importlib.metadata
import importlib.util
import pkgutil
import sys
import threading
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from neuroevo.common.errors import require
from neuroevo.search import registry

ENTRY_POINTS = "neuroevo.plugins"
RECIPE_ENTRY_POINTS = "neuroevo.recipes"

_lock = threading.RLock()
_attempted: set[str] = set()
_broken: dict[str, str] = {}


def discover(files: Iterable[str | Path] = ()) -> dict[str, str]:
    """Import each plugin once. Returns the broken ones, each with its reason.

    Call it in every process that runs a search: a worker's registry starts empty.
    """
    with _lock:
        for module in _installed_modules():
            _attempt(module, module, functools.partial(importlib.import_module, module))
        config_packages()
        for file in files:
            path = Path(file).resolve()
            require(path.is_file(), f"The plugin file {file} does not exist. Check its path.")
            # numba's cache and checkpoints refer to a module by name, so the name is stable.
            module = f"neuroevo_plugin_{zlib.crc32(bytes(path)):08x}"
            _attempt(str(file), module, functools.partial(_import_file, path, module))
        return dict(_broken)


@functools.cache
def config_packages() -> tuple[str, ...]:
    """The packages that hold `algorithm/*.yaml` and other config groups, ours first."""
    outside = sorted({e.module for e in importlib.metadata.entry_points(group=RECIPE_ENTRY_POINTS)})
    with _lock:
        for package in outside:
            _attempt(package, package, functools.partial(importlib.import_module, package))
        return ("neuroevo_conf", *(package for package in outside if package not in _broken))


@functools.cache
def _installed_modules() -> list[str]:
    package = importlib.util.find_spec("neuroevo_plugins")
    assert package is not None
    found = pkgutil.walk_packages(package.submodule_search_locations, "neuroevo_plugins.")
    outside = importlib.metadata.entry_points(group=ENTRY_POINTS)
    return [
        "neuroevo.tasks.builtin",
        *(module.name for module in found),
        *sorted(entry.module for entry in outside),
    ]


def _attempt(source: str, module: str, load: Callable[[], object]) -> None:
    if module in _attempted:
        return
    try:
        load()
    except (Exception, SystemExit) as error:
        registry.forget_module(module)
        sys.modules.pop(module, None)
        if isinstance(error, registry.DuplicateNameError):
            raise
        _broken[source] = " ".join(f"{type(error).__name__}: {error}".split())
    _attempted.add(module)


def _import_file(path: Path, name: str) -> None:
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("a plugin file must end in .py")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
