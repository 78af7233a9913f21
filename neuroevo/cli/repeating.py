"""The command line that repeats a job, written from its configuration."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from neuroevo.cli.composition import parse_override, quoted
from neuroevo.search import recipe_files
from neuroevo.search.registry import USE

# These say which runs there are, and nothing about one of them.
_NOT_OF_A_RUN = ("seed", "repeats", "resume")


def command_line(
    config: Mapping[str, Any], plugins: Sequence[str], config_folders: Sequence[str]
) -> str:
    """The recipe, and all that differs from it. It needs no experiment, sweeper or launcher."""
    recipe = config["algorithm"]["name"]
    usual = recipe_files.compose(recipe)
    words = ["neuroevo", *(word for file in plugins for word in ("--plugin", file))]
    words += [word for folder in config_folders for word in ("--config-dir", folder)]
    words.append(f"algorithm={recipe}")
    for key, value in config.items():
        before = usual.get(key, {})
        if isinstance(value, Mapping) and USE in value and value[USE] != before.get(USE):
            words.append(f"{key}={value[USE]}")
            before = {USE: value[USE]}
        if key not in _NOT_OF_A_RUN:
            words += _overrides(key, value, before)
    return shlex.join(words)


def _overrides(key: str, value: Any, usual: Any) -> Iterator[str]:
    in_recipe = key.startswith("algorithm.")
    if isinstance(value, Mapping) and (in_recipe or "." not in key):
        for name, each in value.items():
            yield from _overrides(f"{key}.{name}", each, (usual or {}).get(name, {}))
    elif value != usual:
        yield f"{'++' if in_recipe and usual == {} else ''}{key}={_written(value)}"


def _written(value: Any) -> str:
    """A value in Hydra's grammar."""
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{key}:{_written(each)}' for key, each in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_written, value))}]"
    if value is None or isinstance(value, int | float):
        return "null" if value is None else str(value).lower()
    # A path is always quoted, as that of a moved folder may need it.
    text = str(value)
    bare = re.fullmatch(r"\w+", text, re.ASCII) and parse_override(f"key={text}").value() == text
    return text if bare else quoted(text)
