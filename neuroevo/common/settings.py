"""From plain mappings to dataclasses and back, with errors that name the setting."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import math
import numbers
import sys
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from neuroevo.common.errors import NeuroevoError, require, unknown_name

T = TypeVar("T")

_SCALARS: dict[object, tuple[type, str]] = {
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    bool: (bool, "true or false"),
    str: (str, "text"),
}


def _setting_types(cls: type) -> dict[str, Any]:
    """The type of each setting of a dataclass. State (`init=False`) is not a setting."""
    return {field.name: _hint(cls, field) for field in dataclasses.fields(cls) if field.init}


setting_types: Callable[[type], dict[str, Any]] = functools.cache(_setting_types)


def _hint(cls: type, field: dataclasses.Field[Any]) -> Any:
    """Resolved one by one, since any of them may name what only a type checker imports."""
    owner = next(base for base in cls.__mro__ if field.name in inspect.get_annotations(base))
    alone = types.SimpleNamespace(__annotations__={field.name: field.type})
    names = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    try:
        return typing.get_type_hints(alone, names)[field.name]
    except NameError:
        return Any


def settings_of(instance: object) -> dict[str, Any]:
    """The settings that an instance was built with, defaults included."""
    return {name: getattr(instance, name) for name in setting_types(type(instance))}


def from_settings(cls: type[T], settings: Mapping[str, Any], owner: str) -> T:
    """Build a dataclass. `owner` is what messages call it."""
    hints = setting_types(cls)
    values = {}
    for key, value in settings.items():
        if key not in hints:
            raise unknown_name(f"setting of {owner}", key, list(hints))
        values[key] = checked(value, hints[key], f"{owner}.{key}")
    for field in dataclasses.fields(cls):  # type: ignore[arg-type]
        needed = field.init and field.default is field.default_factory is dataclasses.MISSING
        if needed and field.name not in values:
            raise NeuroevoError(f"{owner} has no value for {field.name}. Set it.")
    try:
        return cls(**values)
    except ValueError as error:
        raise NeuroevoError(f"{owner}: {error}") from error


def check_range(name: str, value: float | None, low: float, high: float = math.inf) -> None:
    """Refuse a setting outside [low, high]. None, which means unset, passes."""
    if value is not None and not (isinstance(value, numbers.Real) and low <= value <= high):
        allowed = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise NeuroevoError(f"{name} must be {allowed}, not {value}.")


def checked(value: Any, hint: Any, name: str) -> Any:
    """Check and convert plain scalar settings. A dataclass checks richer ones itself."""
    if type(value) is hint:
        return value
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    options = set(typing.get_args(hint)) if is_union else {hint}
    if value is None and type(None) in options:
        return None
    scalar, *others = options - {type(None)}
    if others or scalar not in _SCALARS:
        return value
    if scalar is int and isinstance(value, float) and value.is_integer():
        value = int(value)  # as in evaluations=1e5
    accepted, description = _SCALARS[scalar]
    require(
        isinstance(value, accepted) and (scalar is bool or not isinstance(value, bool)),
        f"{name} must be {description}, not {value!r}.",
    )
    return scalar(value)
