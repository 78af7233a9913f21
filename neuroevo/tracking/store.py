"""Opening the MLflow store, and reading runs from it."""

from __future__ import annotations

import atexit
import contextlib
import errno
import functools
import itertools
import os
import re
import shlex
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from filelock import FileLock

from neuroevo.common.errors import NeuroevoError, require
from neuroevo.tracking import database

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

# The value of the tag `format`, which marks our runs and says what they hold.
FORMAT = "1"
ONE_MACHINE_ONLY = (
    "Several machines cannot share a SQLite store. Start `mlflow server`, and set "
    "MLFLOW_TRACKING_URI to its address."
)
_SQLITE = "sqlite:///"


class StoreError(NeuroevoError):
    """The store could not be read or written."""


class DeniedError(StoreError):
    """A server refused, as it does any change to another user's run."""


def tracking_uri(uri: str | None = None) -> str:
    """The store's address, in a form that does not depend on the working directory."""
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}mlflow.db"
    if not uri.startswith(_SQLITE):
        return uri
    path, mark, options = uri.removeprefix(_SQLITE).partition("?")
    absolute = Path(unquote(path)).absolute().as_posix()
    return _SQLITE + re.sub(r"[%?]", lambda found: quote(found[0]), absolute) + mark + options


def database_file(uri: str) -> Path | None:
    """The file of an embedded store, or None for a server."""
    if not uri.startswith(_SQLITE):
        return None
    return Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0]))


def without_password(text: str) -> str:
    """The text with the credentials of any address in it left out."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


@contextlib.contextmanager
def store_errors(uri: str) -> Iterator[None]:
    """Turn whatever MLflow, its database or its server raises into one line."""
    try:
        yield
    except NeuroevoError:
        raise
    except Exception as error:
        raise _explained(error, uri) from error


def _explained(error: Exception, uri: str) -> StoreError:
    from requests import exceptions as http

    causes: list[Any] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    uri, reason = without_password(uri), without_password(str(error).partition("\n")[0][:400])
    if any(map(_is_full_disk, causes)):
        return StoreError(f"The disk that holds the MLflow store {uri} is full. Free some space.")
    if any(isinstance(each, http.ConnectionError | http.Timeout) for each in causes):
        return StoreError(
            f"The MLflow tracking server {uri} is down or cannot be reached. Start it, or unset "
            "MLFLOW_TRACKING_URI to track in ./mlflow.db."
        )
    if getattr(error, "error_code", None) in ("PERMISSION_DENIED", "UNAUTHENTICATED"):
        return DeniedError(
            f"The MLflow server {uri} refused: {reason}. Check MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD, that you may write to the experiment "
            "MLFLOW_EXPERIMENT_NAME, and that the server's --allowed-hosts has this address."
        )
    return StoreError(f"The MLflow store {uri} failed: {reason}. Check it and MLFLOW_TRACKING_URI.")


def _is_full_disk(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL


def open_client(uri: str | None = None, create: bool = False) -> MlflowClient:
    """A client of a store that answers. Only `create` makes a store that is not there."""
    uri = tracking_uri(uri)
    file = database_file(uri)
    require(
        create or file is None or file.exists(),
        f"There are no runs: {file} does not exist. Go to the folder where you ran neuroevo, or "
        "set MLFLOW_TRACKING_URI.",
    )
    from mlflow import MlflowClient

    with store_errors(uri):
        if file and not file.exists():
            with _lock(file):
                if not file.exists():
                    database.create_database(file)
        if database.would_be_upgraded(uri):
            shown = without_password(uri)
            raise StoreError(
                f"The store {shown} was made by an older MLflow, which could not open it after an "
                f"upgrade. Back it up and run `mlflow db upgrade {shlex.quote(shown)}`, or set "
                "MLFLOW_TRACKING_URI to another store."
            )
        client = MlflowClient(uri)
        client.search_experiments(max_results=1)
        if file:
            database.follow_move(file)
    return client


def experiment_name() -> str:
    """The name of the experiment that new runs join."""
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "neuroevo"


def experiment_id(client: MlflowClient, wanted: str | None = None) -> str:
    """The id of an experiment, which is made if it is not there."""
    wanted = wanted or experiment_name()
    file = database_file(client.tracking_uri)
    with store_errors(client.tracking_uri), _lock(file) if file else contextlib.nullcontext():
        # The name of a deleted experiment cannot be used again.
        name, numbers = wanted, itertools.count(2)
        while (found := client.get_experiment_by_name(name)) and found.lifecycle_stage != "active":
            name = f"{wanted}-{next(numbers)}"
        return str(found.experiment_id) if found else _create_experiment(client, name, file)


def find_runs(
    client: MlflowClient, condition: str, experiment: str | None = None, **options: Any
) -> Iterator[Run]:
    """Our runs that meet a condition in MLflow's search syntax, the newest first."""
    query = f"tags.format = '{FORMAT}' and {condition}"
    with store_errors(client.tracking_uri):
        every = (each.experiment_id for each in _all_pages(client.search_experiments))
        experiments = [experiment] if experiment else list(every)
        yield from _all_pages(functools.partial(client.search_runs, experiments, query, **options))


def _all_pages(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


def get_run(client: MlflowClient, run_id: str) -> Run:
    """The run of that id."""
    from mlflow.exceptions import MlflowException

    with store_errors(client.tracking_uri):
        try:
            return client.get_run(run_id)
        except MlflowException as error:
            require(
                error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"),
                f"There is no run {run_id!r} in {without_password(client.tracking_uri)}. Copy its "
                "id from the summary or from `neuroevo ui`.",
            )
            raise


def local_artifacts(client: MlflowClient, artifact_uri: str) -> Path | None:
    """The folder of a run's artifacts, or None if only a server has them."""
    return database.artifact_folder(artifact_uri, database_file(client.tracking_uri))


def upload(client: MlflowClient, run_id: str, folder: Path, names: Iterable[str]) -> None:
    """Add some of a folder's files to a run's artifacts, under the same relative paths."""
    artifacts = local_artifacts(client, get_run(client, run_id).info.artifact_uri)
    with store_errors(client.tracking_uri):
        for name in names:
            if artifacts:
                (artifacts / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(folder / name, artifacts / name)
            else:
                client.log_artifact(run_id, str(folder / name), name.rpartition("/")[0] or None)


def run_folder(client: MlflowClient, run_id: str) -> Path:
    """A local folder that holds a run's artifacts: their own, or a copy until the process ends."""
    if folder := local_artifacts(client, get_run(client, run_id).info.artifact_uri):
        require(
            folder.is_dir(),
            f"The run {run_id} has no files in {folder}. It failed, or they were moved: choose "
            "another run, or give its output folder.",
        )
        return folder
    copy = tempfile.mkdtemp(prefix="neuroevo-")
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    with store_errors(client.tracking_uri):
        return Path(client.download_artifacts(run_id, "", copy))


def _lock(file: Path) -> FileLock:
    """Processes that create one store or one experiment at the same time crash without it."""
    return FileLock(file.with_name(f".{file.name}.lock"))


def _create_experiment(client: MlflowClient, name: str, file: Path | None) -> str:
    from mlflow.exceptions import MlflowException

    # MLflow's default is ./mlruns, wherever the database is.
    artifacts = database.experiment_folder(file, name).as_uri() if file else None
    training_view = {"mlflow.experimentKind": "custom_model_development"}
    try:
        return str(client.create_experiment(name, artifacts, training_view))
    except MlflowException:
        if found := client.get_experiment_by_name(name):  # another machine was quicker
            return str(found.experiment_id)
        raise
