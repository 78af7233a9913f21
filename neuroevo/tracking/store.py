"""Opening the MLflow store, and reading runs from it."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlparse
from urllib.request import url2pathname

from filelock import FileLock

from neuroevo.common.errors import NeuroevoError, require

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
        reason = " ".join(str(error).partition("[SQL:")[0].split())[:300]
        if re.search("disk is full|No space left|quota exceeded", str(error)):
            message = f"The disk that holds the MLflow store {uri} is full. Free some space."
        elif re.search(
            "Max retries exceeded|timeout exception|Connection (aborted|refused)", reason
        ):
            message = (
                f"The MLflow tracking server {uri} is down or cannot be reached. Start it, or "
                "unset MLFLOW_TRACKING_URI to track in ./mlflow.db."
            )
        else:
            message = f"The MLflow store {uri} failed: {reason}. Check it and MLFLOW_TRACKING_URI."
        raise StoreError(without_password(message)) from error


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
                _create_database(file)
        client = MlflowClient(uri)
        client.search_experiments(max_results=1)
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


def find_runs(client: MlflowClient, condition: str, **options: Any) -> Iterator[Run]:
    """Our runs that meet a condition in MLflow's search syntax, the newest first."""
    with store_errors(client.tracking_uri):
        experiments = [each.experiment_id for each in client.search_experiments()]
        query, token = f"tags.format = '{FORMAT}' and {condition}", None
        while True:
            page = client.search_runs(experiments, query, page_token=token, **options)
            yield from page
            if not (token := page.token):
                return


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


def local_artifacts(run: Run) -> Path | None:
    """The folder of a run's artifacts, or None if a server keeps them."""
    address = urlparse(run.info.artifact_uri)
    return Path(url2pathname(address.path)) if address.scheme in ("", "file") else None


def run_folder(client: MlflowClient, run_id: str) -> Path:
    """A local folder that holds a run's artifacts: their own, or a copy until the process ends."""
    if folder := local_artifacts(get_run(client, run_id)):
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


def _create_database(file: Path) -> None:
    """Build the tables under another name, as a store that is half made never opens again."""
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import URL, create_engine, event

    if file.exists():
        return
    with tempfile.TemporaryDirectory(prefix=f".{file.name}.", dir=file.parent) as scratch:
        draft = Path(scratch) / "draft.db"
        engine = create_engine(URL.create("sqlite", database=str(draft)))
        event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = OFF"))
        _initialize_tables(engine)
        engine.dispose()
        draft.replace(file)


def _create_experiment(client: MlflowClient, name: str, file: Path | None) -> str:
    from mlflow.exceptions import MlflowException

    # MLflow's default is ./mlruns, wherever the database is.
    artifacts = (file.parent / "mlruns" / quote(name, safe="")).as_uri() if file else None
    training_view = {"mlflow.experimentKind": "custom_model_development"}
    try:
        return str(client.create_experiment(name, artifacts, training_view))
    except MlflowException:
        if found := client.get_experiment_by_name(name):  # another machine was quicker
            return str(found.experiment_id)
        raise
