"""A run's folder, which one command uses at a time, and where no user's file is replaced."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from neuroevo.analysis.intervals import FILE_NAME as HELD_OUT_ERRORS
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.files import write_atomically
from neuroevo.tracking.messages import shown

CONFIG, RESULT, MODEL, RUN_ID = "config.json", "result.json", "model.json", "run_id.txt"
CURVE_FILE, EQUATIONS, PACKAGE = "curve.csv", "equations.txt", "mlflow_model"
USUAL_FILES = (MODEL, RESULT, CONFIG, CURVE_FILE, RUN_ID, HELD_OUT_ERRORS, EQUATIONS, "sizes.csv")
_NOTES = ".neuroevo"
_ELSEWHERE = "choose another folder with hydra.run.dir or hydra.sweep.dir."


@contextlib.contextmanager
def claimed(folder: Path, role: str) -> Iterator[None]:
    """Be the only command, or the only run, that uses a folder within this block."""
    (folder / _NOTES).mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / _NOTES / f"{role}.lock").acquire(timeout=0)
    except Timeout:
        message = f"Another {role} is using the folder {shown(folder)}. Wait, or {_ELSEWHERE}"
        raise NeuroevoError(message) from None
    with held:
        yield


@dataclass(frozen=True)
class RunFolder:
    """It notes the hash of each file that a run writes. No other file is replaced or removed."""

    path: Path
    inputs: Sequence[Path] = ()  # what the run reads is kept, whoever wrote it

    def written(self) -> dict[str, bytes]:
        """The files that a run wrote and nobody has changed since."""
        if not self._ledger.exists():
            return self._unlisted_run()
        lines = set(self._ledger.read_text("utf-8", "replace").splitlines())
        files = self._read({line.partition(" ")[2] for line in lines})
        return {name: content for name, content in files.items() if _line(name, content) in lines}

    def check_free(self, names: Iterable[str]) -> dict[str, bytes]:
        """Refuse to go on if one of these names is taken by another file. Gives `written`."""
        written = self.written()
        for file in (self.path / name for name in names if name not in written):
            require(
                not file.exists(),
                f"{shown(file)} would be replaced, and it is not an earlier run's output. Move "
                f"it, or {_ELSEWHERE}",
            )
        return written

    def write(self, files: Mapping[str, bytes], new_run: bool = False) -> None:
        """Write files in their order. Those of a `new_run` replace all of the earlier one's."""
        earlier = self.check_free(files)
        listed = files.items() if self._ledger.exists() else [*earlier.items(), *files.items()]
        self._ledger.parent.mkdir(parents=True, exist_ok=True)
        with self._ledger.open("a", encoding="utf-8") as ledger:
            ledger.writelines(f"{_line(name, content)}\n" for name, content in listed)
        for number, (name, content) in enumerate(files.items()):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path / name, content)
            if new_run and number == 0:  # the earlier run goes only once the new model is safe
                self._remove(earlier.keys() - {name})

    @property
    def _ledger(self) -> Path:
        return self.path / _NOTES / "written.txt"

    def _read(self, names: Iterable[str]) -> dict[str, bytes]:
        def is_output(file: Path) -> bool:
            inside = file.is_file() and file.parent.resolve().is_relative_to(self.path.resolve())
            return inside and not any(each.exists() and file.samefile(each) for each in self.inputs)

        return {n: (self.path / n).read_bytes() for n in names if is_output(self.path / n)}

    def _remove(self, names: Iterable[str]) -> None:
        for file in (self.path / name for name in names):
            file.unlink()
            if file.parent != self.path and not any(file.parent.iterdir()):
                file.parent.rmdir()

    def _unlisted_run(self) -> dict[str, bytes]:
        """The files of a run without a ledger: one of version 0.1, or a copy from MLflow."""
        try:
            json.loads((self.path / RESULT).read_bytes())["stop_reason"]
        except (OSError, ValueError, LookupError, TypeError):
            return {}
        from neuroevo.analysis.figures.panels import FIGURE_MARK  # matplotlib loads slowly

        patterns = (*USUAL_FILES, "sizes/[0-9]*.json", "figures/*.png", f"{PACKAGE}/*")
        found = (file for pattern in patterns for file in self.path.glob(pattern))
        files = self._read(file.relative_to(self.path).as_posix() for file in found)
        marks = {".png": FIGURE_MARK, CURVE_FILE: "generation,evaluations,seconds,error\n"}
        marks[EQUATIONS] = "`neuroevo export` gives every digit"
        return {
            name: content
            for name, content in files.items()
            if all(mark.encode() in content for end, mark in marks.items() if name.endswith(end))
        }


def _line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()} {name}"
