"""A store's database, where MLflow's client offers no way: all use of its tables is here."""

from __future__ import annotations

import contextlib
import shlex
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlparse
from urllib.request import url2pathname

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

ARTIFACTS = "mlruns"
SERVED_ARTIFACTS = "mlartifacts"  # where `mlflow server` keeps them by default


def create_database(file: Path) -> None:
    """Build the tables under another name, as a store that is half made never opens again."""
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import URL, event

    with tempfile.TemporaryDirectory(prefix=f"{file.name}.", dir=file.parent) as scratch:
        draft = Path(scratch) / "draft.db"
        with _engine(URL.create("sqlite", database=str(draft))) as engine:
            event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = OFF"))
            _initialize_tables(engine)
        draft.replace(file)


def would_be_upgraded(uri: str) -> bool:
    """Whether MLflow would migrate this store on opening it, which locks older clients out."""
    from mlflow.store.db.db_types import DATABASE_ENGINES

    if urlparse(uri).scheme.partition("+")[0] not in DATABASE_ENGINES:
        return False
    from mlflow.store.db.utils import _all_tables_exist
    from sqlalchemy import inspect

    with _engine(uri) as engine:
        return inspect(engine).has_table("experiments") and not _all_tables_exist(engine)


def experiment_folder(file: Path, name: str) -> Path:
    """Where an experiment of ours keeps its artifacts: always beside the database."""
    return file.parent / ARTIFACTS / quote(name, safe="")


def artifact_folder(address: str, file: Path | None) -> Path | None:
    """Where the artifacts at an address are now, or None if only a server has them."""
    url = urlparse(address)
    if file and url.scheme == "mlflow-artifacts" and not url.netloc:
        return file.parent / SERVED_ARTIFACTS / url.path.lstrip("/")
    if (path := _path(address)) and file:
        _, found, rest = path.as_posix().rpartition(f"/{ARTIFACTS}/")
        if found and (moved := file.parent / ARTIFACTS / rest).is_dir():
            return moved
    return path


def follow_move(file: Path) -> None:
    """Correct the absolute paths in a store whose folder was moved or copied."""
    with contextlib.closing(sqlite3.connect(file)) as database:
        experiments = "SELECT experiment_id, name, artifact_location FROM experiments"
        for number, name, address in database.execute(experiments).fetchall():
            old = _path(address or "")
            if old is None or old.parent.name != ARTIFACTS:
                continue
            new = file.parent / ARTIFACTS / old.name
            follows = new == experiment_folder(file, name) or new.is_dir()
            if follows and old.resolve() != new.resolve():
                # A store that is read-only is still read, through `artifact_folder`.
                with contextlib.suppress(sqlite3.OperationalError), database:
                    _move_experiment(database, number, old, new)


def _move_experiment(database: sqlite3.Connection, number: int, old: Path, new: Path) -> None:
    change = "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?"
    database.execute(change, (new.as_uri(), number))
    runs = database.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", [number])
    for (run,) in runs.fetchall():
        if (files := new / run / "artifacts").is_dir() or not (old / run).is_dir():
            change = "UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?"
            database.execute(change, (files.as_uri(), run))
        tags = dict(database.execute("SELECT key, value FROM tags WHERE run_uuid = ?", [run]))
        changed = _moved_tags(tags, f"{old.parents[1]}/", f"{new.parents[1]}/")
        change = "UPDATE tags SET value = ? WHERE run_uuid = ? AND key = ?"
        database.executemany(change, [(value, run, key) for key, value in changed.items()])


def _moved_tags(tags: dict[str, str], old: str, new: str) -> dict[str, str]:
    if "settings_hash" not in tags:  # another program's run
        return {}
    paths = tags.keys() & {"folder", "lock"}
    changed = {key: f"{tags[key]}/".replace(old, new, 1)[:-1] for key in paths}
    with contextlib.suppress(KeyError, ValueError):  # the user may have edited either
        words, note = shlex.split(tags["command"]), "mlflow.note.content"
        changed["command"] = shlex.join(word.replace(old, new) for word in words)
        changed[note] = tags[note].replace(tags["command"], changed["command"])
    return changed


def _path(address: str) -> Path | None:
    url = urlparse(address)
    if url.scheme == "file":
        return Path(url2pathname(url.path))
    return None if url.scheme else Path(address)


@contextlib.contextmanager
def _engine(address: str | URL) -> Iterator[Engine]:
    from sqlalchemy import create_engine

    engine = create_engine(address)
    try:
        yield engine
    finally:
        engine.dispose()
