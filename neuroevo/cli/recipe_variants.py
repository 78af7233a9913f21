"""`algorithm=de,de[mutation=cauchy]`: a recipe with overrides that hold for it alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import ChoiceSweep, Override
from hydra.types import RunMode
from omegaconf import OmegaConf

from neuroevo.cli.composition import parse_override
from neuroevo.cli.hydra_internals import ROOT, Hydra
from neuroevo.common.errors import require
from neuroevo.tasks.plan import GROUP_KINDS

_GROUPS = (*GROUP_KINDS, "network")
_SECTIONS = (*_GROUPS, "algorithm", "budget", "objective")
_VARIANT = re.compile(r"([\w-]+)\[([^/]+)\]")


def quote_variants(word: str) -> str:
    """A word of the command line, with its variants in the quotes that Hydra's grammar needs."""
    key, _, value = word.partition("=")
    if key != "algorithm" or "[" not in value:
        return word
    names = (f"'{name}'" if _VARIANT.fullmatch(name) else name for name in _split(value))
    return f"{key}={','.join(names)}"


def register_variants(overrides: Sequence[Override], hydra: Hydra) -> None:
    """Store each variant as a recipe of that name."""
    for override in overrides:
        if override.key_or_group == "algorithm":
            given = override.value()
            for name in given.list if isinstance(given, ChoiceSweep) else [given]:
                if found := _VARIANT.fullmatch(str(getattr(name, "text", name))):
                    _register(found, overrides, hydra)


def _register(variant: re.Match[str], shared: Sequence[Override], hydra: Hydra) -> None:
    name, base = variant[0], variant[1]
    own = [parse_override(word) for word in _split(variant[2])]
    defaults: list[Any] = [base, "_self_"]
    recipe = OmegaConf.create()
    for each in own:
        key = each.key_or_group
        require(
            (key in _GROUPS or ("." in key and key.partition(".")[0] in _SECTIONS))
            and not (each.is_sweep_override() or each.is_delete() or key == "algorithm.name"),
            f"{name} cannot hold {each.input_line}. Brackets take operators and settings of the "
            "algorithm, with one value each.",
        )
        require(
            all(other.key_or_group != key for other in shared),
            f"{key} is set both in {name} and for all algorithms. Set it in the brackets of each.",
        )
        if key in _GROUPS:
            defaults.append({f"override /{key}": each.value()})
        else:
            OmegaConf.update(recipe, key, each.value())
    recipe.defaults = defaults
    ConfigStore.instance().store(name, recipe, "algorithm", "_global_", "neuroevo")
    # A recipe may add any key unnoticed, and yields to an experiment. Ordinary overrides do not.
    groups = [o for o in shared if o.key_or_group in (*_GROUPS, "experiment")]
    context = [str(each.input_line) for each in groups if not each.is_sweep_override()]
    meant, found = (
        hydra.compose_config(ROOT, [*context, *lines], RunMode.RUN)
        for lines in (
            [f"algorithm={base}", *(str(each.input_line) for each in own)],
            [f"algorithm='{name}'"],
        )
    )
    require(
        all(meant[section] == found[section] for section in _SECTIONS),
        f"The experiment or the network replaces a setting of {name}. Leave one of them out.",
    )


def _split(text: str) -> list[str]:
    """At the commas outside brackets."""
    parts: list[str] = []
    for piece in text.split(","):
        if parts and parts[-1].count("[") > parts[-1].count("]"):
            parts[-1] += f",{piece.strip()}"
        else:
            parts.append(piece.strip())
    return parts
