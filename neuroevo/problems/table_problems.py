"""Problems made from the user's own files."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neuroevo.problems.dataset import Dataset, Dynamics, Problem, Record, signal_lags
from neuroevo.problems.tables import read_columns
from neuroevo.problems.tables.options import as_list
from neuroevo.registry import register


@dataclass(kw_only=True)
class TableProblem(Problem):
    train: Any = field(default=None, metadata={"path": True})
    test: Any = field(default=None, metadata={"path": True})
    inputs: Any = None
    outputs: Any = None

    def label(self) -> str:
        return f"{self.plugin_name}:{Path(as_list(self.train)[0]).stem}"

    def _dataset(self, dynamics: Dynamics | None) -> Dataset:
        outputs, inputs = as_list(self.outputs), as_list(self.inputs)
        if self.inputs is None:
            names = Path(as_list(self.train)[0]).read_text().split()[0].split(",")
            inputs = [name for name in names if name not in outputs]
        train, test = (
            tuple(
                Record(read_columns(p, inputs), read_columns(p, outputs), Path(p).stem)
                for p in as_list(paths)
            )
            for paths in (self.train, self.test)
        )
        if not test:
            cut = len(train[0]) * 4 // 5
            train, test = (train[0].rows(slice(cut)),), (train[0].rows(slice(cut, None)),)
        return Dataset(train, test, tuple(inputs), tuple(outputs), dynamics)


@register("narx")
@dataclass(kw_only=True)
class Narx(TableProblem):
    """A dynamic model of the signals in your own files."""

    input_lags: Any = None
    output_lags: Any = None
    max_lag: int | None = None
    warmup: int | None = None

    def load(self) -> Dataset:
        return self._dataset(
            Dynamics(
                signal_lags(self.input_lags, len(as_list(self.inputs)), "input_lags", 0),
                signal_lags(self.output_lags, len(as_list(self.outputs)), "output_lags", 1),
                self.max_lag,
                self.warmup,
            )
        )


@register("regression")
@dataclass(kw_only=True)
class Regression(TableProblem):
    """A static model of the columns of your own table."""

    def load(self) -> Dataset:
        return self._dataset(None)
