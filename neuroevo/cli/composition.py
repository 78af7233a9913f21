"""Hydra's side of a run: the config groups, composing, and its errors in our words."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Glob, Override, Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from hydra.version import setbase
from omegaconf import MISSING, DictConfig, OmegaConf, StringNode
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from neuroevo.cli.hydra_internals import Hydra, create_hydra
from neuroevo.common.errors import NeuroevoError, require, unknown_name
from neuroevo.common.settings import setting_types, settings_of
from neuroevo.search import recipe_files, registry
from neuroevo.search.discovery import config_packages
from neuroevo.search.registry import NONE, USE
from neuroevo.tasks.plan import GROUP_KINDS, build_plan
from neuroevo.tracking.run_files import plain

_GROUPS = (*GROUP_KINDS, "problem", "algorithm", "network", "experiment")
_SECTIONS = ("algorithm", "budget", "network", "objective")
# Keys under these are checked when the plan is built, and need not exist in the recipe.
_OPEN_SECTIONS = ("algorithm.settings.", "algorithm.slots.")
_EXTRAS = {
    "ray": "ray",
    "ray_cluster": "ray",
    "slurm": "slurm",
    "submitit_local": "slurm",
    "submitit_slurm": "slurm",
    "optuna": "optuna",
}


@contextlib.contextmanager
def hydra_session(job_name: str, config_folders: Sequence[str] = ()) -> Iterator[Hydra]:
    """Hydra, knowing every registered plugin. Within the block its errors become one line."""
    setbase("1.3")
    _register_groups()
    ours, *outside = config_packages()
    places = [f"pkg://{package}" for package in outside]
    places += [f"file://{folder}" for folder in config_folders]
    try:
        yield create_hydra(job_name, f"pkg://{ours}", places)
    except (HydraException, OmegaConfBaseException) as error:
        raise explained(error) from error
    finally:
        GlobalHydra.instance().clear()


def parse_override(word: str) -> Override:
    """One override of a command line."""
    require(
        "=" in word or word.startswith("~"),
        f"{word!r} is neither a command nor a key=value setting. See neuroevo --help.",
    )
    key, _, value = word.partition("=")
    if key.startswith(_OPEN_SECTIONS):
        key = f"++{key}"
    elif key.lstrip("+") in _GROUPS:  # Hydra's users are used to `+experiment=...`
        key = key.lstrip("+")
    forms = [word if word.startswith("~") else f"{key}={value}"]
    if key in GROUP_KINDS and value == "null":
        forms = [f"{key}={NONE}"]
    # Hydra's grammar refuses many a file name. With no list or sweep in it, it is plain text.
    if "," not in value and not value.startswith(("[", "{", "'", '"')):
        forms.append(literal(key, value))
    for form in forms:
        with contextlib.suppress(HydraException):
            override = OverridesParser.create().parse_override(form)
            break
    else:
        raise NeuroevoError(
            f"Hydra cannot read {word!r}. Put quotes round names with spaces, brackets or "
            "accents, as in \"problem.inputs=['flow (m3/s)']\", or use `neuroevo fit`."
        )
    if key in _GROUPS:
        given = override.value()
        names = given.list if isinstance(given, ChoiceSweep) else [given]
        require(
            all(isinstance(name, str | QuotedString | Glob) for name in names),
            f"{key} takes a name, not {value}. See `neuroevo list {key}`.",
        )
    return override


def literal(key: str, text: str) -> str:
    """The override that sets a key to exactly this text."""
    return f"{key}={quoted(text)}"


def quoted(text: str) -> str:
    """Text as a value that neither Hydra's grammar nor its interpolation changes."""
    escaped = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(escaped, Quote.double).with_quotes()


def as_plain_data(config: DictConfig, recipe: str) -> dict[str, Any]:
    """The configuration of a job of `algorithm=recipe`, without the settings that nobody gave."""
    data: Any = OmegaConf.to_container(config, resolve=True)
    for section in _SECTIONS:
        require(
            isinstance(data.get(section), dict),
            f"{section} is a section. Set its keys one by one, as in budget.generations=100.",
        )
    for group in (*GROUP_KINDS, "problem"):
        require(
            isinstance(data.get(group), dict) and USE in data[group],
            f"{group} is not set. Name one from `neuroevo list`, or leave the override out.",
        )
        data[group] = {key: value for key, value in data[group].items() if value != MISSING}
    name, recipe = data["algorithm"]["name"], recipe.partition("[")[0]
    require(
        name == recipe,
        f"algorithm.name is {name!r}, but the recipe that would run is {recipe}. Choose one with "
        "algorithm=NAME, and give a recipe of your own its file's name.",
    )
    _refuse_additions(data)
    return dict(data)


def _refuse_additions(data: dict[str, Any]) -> None:
    """Hydra lets a `+` or a YAML file add any key, and a misspelt one would be ignored."""
    usual = recipe_files.compose(data["algorithm"]["name"])
    known = [key for key in (*usual, "problem") if key != "hydra"]
    for name in data.keys() - set(known):
        raise _unknown_at_top(name, known, data)
    for name in data["algorithm"].keys() - usual["algorithm"].keys():
        raise unknown_name("setting of algorithm", name, list(usual["algorithm"]))


def as_built(config: DictConfig, problem: Mapping[str, Any]) -> str:
    """A configuration as YAML, with the defaults that recipes and plugins would fill in."""
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    data = as_plain_data(own, config.hydra.runtime.choices["algorithm"])
    settings = {**problem, **data["problem"]}
    built = registry.build(settings.pop(USE), settings, "problem")
    options = {key: value for key, value in data.items() if not isinstance(value, dict)}
    described = build_plan(data, config.hydra.overrides.task).describe()
    described["problem"] = {USE: built.plugin_name, **settings_of(built)}
    return yaml.safe_dump(plain(options | described), sort_keys=False, allow_unicode=True)


def explained(error: BaseException) -> NeuroevoError:
    """Hydra's error, with the choices where it knows them."""
    cause: Any = error.__cause__
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        if group.startswith("hydra/") and name in _EXTRAS:
            return NeuroevoError(
                f"{group}={name} is not installed. Install neuroevo with its extra "
                f'`{_EXTRAS[name]}`, as in pip install ".[{_EXTRAS[name]}]".'
            )
        return unknown_name(group, name, sorted(error.options or []))
    if isinstance(cause, ConfigAttributeError | ConfigKeyError) and cause.parent_node is not None:
        return _unknown_setting(cause.parent_node, str(cause.full_key))
    # After its first line, OmegaConf's message lists its own state.
    parts = (
        str(each) if isinstance(each, HydraException) else str(each).partition("\n")[0]
        for each in (error, cause)
        if each
    )
    reason = " ".join(": ".join(parts).split())
    return NeuroevoError(f"{reason.rstrip('.')}. See `neuroevo list` for the settings.")


def _unknown_setting(section: DictConfig, key: str) -> NeuroevoError:
    parent, _, name = key.rpartition(".")
    known = [str(each) for each in section if each not in (USE, "hydra")]
    chosen = section.get(USE)
    if not parent:
        return _unknown_at_top(name, known, section)
    if chosen is None:
        return unknown_name(f"setting of {parent}", name, known)
    kind = GROUP_KINDS.get(parent, parent)
    having = [n for n, cls in registry.registered(kind).items() if name in setting_types(cls)]
    remedies = [f"Its settings are: {', '.join(known)}."] if known else []
    if having:
        remedies.append(f"These have it: {', '.join(f'{parent}={each}' for each in having)}.")
    if having and parent != "problem":
        remedies.append(f"Where only some of a sweep do, set algorithm.settings.NAME.{name}.")
    remedy = " ".join(remedies) or "See `neuroevo list`."
    return NeuroevoError(f"{parent}={chosen} has no setting {name!r}. {remedy}")


def _unknown_at_top(name: str, known: list[str], config: Any) -> NeuroevoError:
    for section in _SECTIONS:
        if name in config[section]:
            return NeuroevoError(f"Unknown setting {name!r}. Write {section}.{name}.")
    return unknown_name("setting", name, known)


def _register_groups() -> None:
    store = ConfigStore.instance()
    for group, kind in (GROUP_KINDS | {"problem": "problem"}).items():
        store.repo.pop(group, None)
        if group != "problem":
            store.store(NONE, {USE: NONE}, group, provider="neuroevo")
        for name, plugin in registry.registered(kind).items():
            # Text is typed so that `sheet=2024` stays text. `from_settings` checks all the rest.
            settings = {
                key: StringNode(MISSING) if hint in (str, str | None) else MISSING
                for key, hint in setting_types(plugin).items()
            }
            store.store(name, {USE: name, **settings}, group, provider="neuroevo")
