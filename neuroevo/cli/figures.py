"""`neuroevo figures RUN`: what a sweep leaves for later."""

from __future__ import annotations

import json
import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from neuroevo.analysis.figures import draw_figures
from neuroevo.cli.parser import Parser, add_plugin_flag
from neuroevo.cli.plugin_files import load_plugins
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.data.checks import checked
from neuroevo.data.dataset import Dataset
from neuroevo.search import registry
from neuroevo.search.registry import USE
from neuroevo.tasks.table_problems import Regression
from neuroevo.tracking import store
from neuroevo.tracking.identity import path_settings
from neuroevo.tracking.messages import say, shown, warn
from neuroevo.tracking.progress import compile_notice
from neuroevo.tracking.run_files import figures_and_package
from neuroevo.tracking.run_folder import CONFIG, MODEL, RUN_ID, USUAL_FILES, RunFolder, claimed


def main(arguments: list[str]) -> int:
    """Add figures and the MLflow model to each run."""
    parser = Parser(
        prog="neuroevo figures",
        description="Draw a run's figures and package its model, in its folder and in MLflow.",
    )
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run's id or its folder")
    add_plugin_flag(parser)
    flags = parser.parse_args(arguments)
    load_plugins(flags.plugin)
    with compile_notice():
        for run in flags.runs:
            (_complete_folder if Path(run).is_dir() else _complete_run)(run)
    return 0


def _complete_run(run_id: str) -> None:
    client = store.open_client()
    run = store.get_run(client, run_id)
    # The folder that the run wrote gets them too, if it is still here.
    original = Path(run.data.tags.get("folder", ""))
    if _run_id(original) == run_id:
        made = _complete(original)
        store.upload(client, run_id, original, made)
        say(f"Added {_listed(made)} to the MLflow run {run_id}.\nFiles: {shown(original)}")
        return
    with tempfile.TemporaryDirectory(prefix="neuroevo-") as scratch:
        copy = shutil.copytree(store.run_folder(client, run_id), Path(scratch, run_id))
        made = _complete(copy)
        store.upload(client, run_id, copy, made)
    say(f"Added {_listed(made)} to the MLflow run {run_id}.")


def _complete_folder(given: str) -> None:
    folder = Path(given).absolute()
    made = _complete(folder)
    say(f"Added {_listed(made)} to {shown(folder)}.")
    if run_id := _run_id(folder):
        try:
            store.upload(store.open_client(), run_id, folder, made)
        except NeuroevoError as error:
            warn(f"warning: They are not in MLflow. {error}")


def _run_id(folder: Path) -> str | None:
    return (folder / RUN_ID).read_text().strip() if (folder / RUN_ID).is_file() else None


def _listed(files: list[str]) -> str:
    return " and ".join(sorted({name.partition("/")[0] for name in files}))


def _complete(folder: Path) -> list[str]:
    require(
        (folder / CONFIG).is_file(),
        f"{shown(folder)} is not a run's folder. Give one that holds {CONFIG}, or a run's id.",
    )
    with claimed(folder, "run"):
        target = RunFolder(folder)
        # The user may have edited one of these, such as a path in the configuration.
        files = {
            name: (folder / name).read_bytes() for name in USUAL_FILES if (folder / name).is_file()
        }
        # A function problem has no model, and its figures need none of the user's code.
        dataset = _dataset(folder) if MODEL in files else None
        made = figures_and_package(target.written() | files, partial(draw_figures, dataset=dataset))
        target.write(made)
    return list(made)


def _dataset(folder: Path) -> Dataset:
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        settings: dict[str, Any] = dict(config["problem"])
        name, data_hash, plugins = settings.pop(USE), config["data_hash"], config["plugins"]
    except (ValueError, KeyError, TypeError) as error:
        raise NeuroevoError(f"{folder / CONFIG} is damaged. Run the fit again.") from error
    # A run may be someone else's, so a file that it names is imported only when the user asks.
    require(
        name in registry.registered("problem") or not plugins,
        f"The problem {name} comes from a plugin. Add --plugin with its file: the run had "
        f"{', '.join(plugins)}.",
    )
    require(name != "function", f"{folder / CONFIG} does not belong to {MODEL}. Run the fit again.")
    for key in path_settings(registry.lookup(name, "problem")) & settings.keys():
        settings[key] = _followed(settings[key], [Path.cwd(), *folder.parents])
    problem = registry.build(name, settings, "problem")
    dataset = problem.load()
    if isinstance(problem, Regression) and dataset.fingerprint() != data_hash:
        dataset = problem.load_complete_numbers()
    require(
        isinstance(dataset, Dataset) and dataset.fingerprint() == data_hash,
        "The data has changed since this run, so its figures would be wrong. Restore the files "
        f"that {shown(folder / CONFIG)} names, or run the fit again.",
    )
    assert isinstance(dataset, Dataset)
    return checked(dataset)


def _followed(paths: Any, places: list[Path]) -> Any:
    """Where files are after their project was moved. The data's hash confirms the find."""
    if isinstance(paths, list):
        return [_followed(each, places) for each in paths]
    if paths is None or Path(paths).exists():
        return paths
    parts = Path(paths).parts
    moved = (place.joinpath(*parts[at:]) for at in range(1, len(parts)) for place in places)
    return str(next(filter(Path.is_file, moved), paths))
