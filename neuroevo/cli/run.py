"""`neuroevo KEY=VALUE ...`: one run or a sweep, configured by Hydra."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig

from neuroevo.cli import sweeps
from neuroevo.cli.command import Command, Options
from neuroevo.cli.composition import as_built, hydra_session, parse_override
from neuroevo.cli.hydra_internals import ROOT, Hydra, run_one
from neuroevo.cli.job import JobResult, run_job
from neuroevo.cli.parser import Parser, add_config_flag, add_plugin_flag
from neuroevo.cli.plugin_files import load_config_folders, load_plugins
from neuroevo.cli.recipe_variants import quote_variants, register_variants
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.search.registry import USE
from neuroevo.tracking.messages import one_line
from neuroevo.tracking.run_folder import claimed

_PLUGINS = ("launcher", "sweeper")


def main(arguments: list[str]) -> int:
    """Run a command line."""
    return run_with_problem({}, arguments)


def run_with_problem(problem: Mapping[str, Any], overrides: Sequence[str]) -> int:
    """Run a command line on a problem given as plain data, whose text Hydra never sees."""
    parser = Parser(prog="neuroevo", add_help=False)
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"])
    add_config_flag(parser)
    add_plugin_flag(parser)
    parser.add_argument("overrides", nargs="*")
    flags = parser.parse_intermixed_args(overrides)
    parsed = [parse_override(quote_variants(word)) for word in flags.overrides]
    if problem:
        require(
            all(each.key_or_group != "problem" for each in parsed),
            "The file and the flags already choose the problem. Leave problem= out.",
        )
        parsed.insert(0, parse_override(f"problem={problem[USE]}"))
    for each in parsed:
        require(
            not (flags.cfg and each.is_sweep_override()),
            f"--cfg shows one run, and {each.input_line} names several. Choose one value.",
        )
        require(
            flags.multirun or not each.is_sweep_override(),
            f"{each.input_line} names several values. Add -m to sweep over them, or write a list "
            "as [a,b] and text with a comma in quotes.",
        )
    plugins, recipes = load_plugins(flags.plugin), load_config_folders(flags.config_dir)
    # It sorts by time, and commands that start together still differ.
    sweep = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3] + f"-{secrets.token_hex(2)}"
    with hydra_session(sweep, recipes) as hydra:
        register_variants(parsed, hydra)
        if flags.cfg == "job":
            print(
                as_built(hydra.compose_config(ROOT, _lines(parsed), RunMode.RUN), problem), end=""
            )
            return 0
        if flags.cfg:
            hydra.show_cfg(ROOT, _lines(parsed), flags.cfg, None)
            return 0
        master = _sweep_config(hydra, parsed, flags.multirun)
        if master is not None:
            listed = (master.hydra.sweeper.get("params") or {}).get("algorithm")
            if listed and all(each.key_or_group != "algorithm" for each in parsed):
                register_variants([*parsed, parse_override(f"algorithm={listed}")], hydra)
            folder = Path(master.hydra.sweep.dir).absolute()
            command = Command(sweep, folder, True, plugins, recipes, problem)
            jobs = _lines([each for each in parsed if not each.is_hydra_override()])
            with claimed(folder, "command"):
                return sweeps.launch(hydra, master, command, jobs)
        config = hydra.compose_config(ROOT, _lines(parsed), RunMode.RUN)
        folder = Path(config.hydra.run.dir).absolute()
        command = Command(sweep, folder, Options.of(config).repeats > 1, plugins, recipes, problem)
        with claimed(folder, "command"):
            if command.is_sweep:
                return sweeps.conduct(command, lambda: _run_here(hydra, config, command).failures)
            _run_here(hydra, config, command)
        return 0


def _lines(overrides: Sequence[Override]) -> list[str]:
    return [str(each.input_line) for each in overrides]


def _sweep_config(hydra: Hydra, overrides: list[Override], asked: bool) -> DictConfig | None:
    """What configures the sweeper and the launcher, or None if there is one job to run here."""
    # The other overrides are left to the jobs: `mutation.factor` may suit every algorithm of
    # the sweep, and yet not the default one that this configuration would hold.
    own = [each for each in overrides if each.is_hydra_override() or _is_experiment(each)]
    require(
        not any(_is_experiment(each) and each.is_sweep_override() for each in own),
        "Each experiment is a sweep of its own. Run them one at a time.",
    )
    if not asked and not any(map(_may_sweep, own)):
        return None
    master = hydra.compose_config(ROOT, _lines(own), RunMode.MULTIRUN)
    settings = master.hydra
    launches = any(settings.runtime.choices[f"hydra/{each}"] != "basic" for each in _PLUGINS)
    implied = launches or settings.sweeper.get("params") or settings.mode == RunMode.MULTIRUN
    return master if asked or implied else None


def _is_experiment(override: Override) -> bool:
    return override.key_or_group == "experiment"


def _may_sweep(override: Override) -> bool:
    return not override.key_or_group.startswith(("hydra.run.", "hydra.job."))


def _run_here(hydra: Hydra, config: DictConfig, command: Command) -> JobResult:
    try:
        result: JobResult = run_one(hydra, config, partial(run_job, command))
    except Exception as error:  # a plugin may raise anything
        raise NeuroevoError(one_line(error)) from error
    return result
