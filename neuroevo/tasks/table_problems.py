"""Problems made from the user's own files."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.common.errors import require
from neuroevo.common.settings import check_range
from neuroevo.data import repeats
from neuroevo.data.dataset import Dataset, Dynamics, Record, signal_lags
from neuroevo.data.files.options import as_list
from neuroevo.data.folds import hold_out_rows, related_rows
from neuroevo.data.selection import DataSettings, Excerpt, refuse_shared_rows
from neuroevo.data.series import on_one_grid, timed_records
from neuroevo.search.registry import register
from neuroevo.tasks.problem import Problem


@dataclass(frozen=True, kw_only=True)
class TableProblem(DataSettings, Problem):
    """What a series and a table have in common."""

    holdout: float = 0.2  # the share held out when there is no test data; 0 trains on all

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("holdout", self.holdout, 0, 0.9)

    def label(self) -> str:
        """The kind of problem and its training files, such as `narx:train`."""
        stems = [Path(str(path)).stem for path in as_list(self.train)]
        shown = stems if len(stems) <= 3 else [stems[0], f"{len(stems) - 1} more"]
        return f"{self.plugin_name}:{'+'.join(shown)}" if stems else self.plugin_name


@register("narx")
@dataclass(frozen=True, kw_only=True)
class Narx(TableProblem):
    """A dynamic model of the signals in your own files."""

    # 3 means lags 1 to 3, [0, 2] just those, and [[1], [2, 5]] a list for each signal.
    input_lags: Any = None
    output_lags: Any = None
    max_lag: int | None = None  # bounds the lags that are not given
    warmup: int | None = None  # measured outputs that start a free run
    steps_ahead: int | None = None  # also report the error of predicting this far
    time: Any = None  # the column of times; None looks for one, and false takes none
    sample_time: float | None = None

    def load(self) -> Dataset:
        """Read the records, and hold out their ends if there is no test data."""

        require(
            self.inputs is not None or not as_list(self.train),
            "A dynamic problem must name its inputs. Set problem.inputs=[NAME], or "
            "problem.inputs=[] if there are none.",
        )
        dynamics = Dynamics(
            signal_lags(self.input_lags, len(as_list(self.inputs)), "input_lags", 0),
            signal_lags(self.output_lags, len(as_list(self.outputs)), "output_lags", 1),
            self.max_lag,
            self.warmup,
            self.steps_ahead,
            self.sample_time,
        )
        chosen = self.select()
        longest_lag = max(self.max_lag or dynamics.default_max_lag, dynamics.longest_fixed_lag)
        timed = [timed_records(each, self.time, self.group) for each in (chosen.train, chosen.test)]
        series = on_one_grid(timed[0], timed[1], longest_lag, is_expected=self.time is not None)
        train, test = series.records[: len(timed[0])], series.records[len(timed[0]) :]
        dynamics = replace(dynamics, sample_time=self.sample_time or series.step)
        dataset = Dataset(train, test, chosen.input_names, chosen.output_names, dynamics)
        notes = chosen.notes + series.notes
        if n_gaps := sum(int((~record.complete).sum()) for each in timed for record, _ in each):
            notes.append(
                f"{n_gaps:,} row(s) have empty cells. They are neither trained on nor scored."
            )
        if test:
            warmup = dataset.warmup
            refuse_shared_rows(chosen, warmup)
            notes += repeats.check_series(train, test, warmup)
        elif self.holdout:
            dataset = self._hold_out_ends(dataset) if self.group is None else self._last(dataset)
        return replace(dataset, notes=(*notes, *dataset.notes))

    def _last(self, dataset: Dataset) -> Dataset:
        """Hold out whole experiments."""
        records = dataset.train
        require(len(records) > 1, "All rows are of one group. Leave problem.group out.")
        cut = min(max(round(len(records) * (1 - self.holdout)), 1), len(records) - 1)
        held = f"{len(records) - cut} of {len(records)} groups"
        note = f"No test data was given: held out the last {held}."
        return replace(dataset, train=records[:cut], test=records[cut:], notes=(note,))

    def _hold_out_ends(self, dataset: Dataset) -> Dataset:
        """The end of each record. Its free run starts from the last rows that were trained on."""
        from neuroevo.analysis.scoring import stretches

        cuts = []
        for record in dataset.train:
            rows = np.append(np.flatnonzero(record.complete), len(record))
            cuts.append(int(rows[max(0, len(rows) - 1 - max(1, round(self.holdout * len(rows))))]))
        train = tuple(r.rows(slice(cut)) for r, cut in zip(dataset.train, cuts, strict=True))
        n_rows = sum(map(len, dataset.train))
        n_gaps = sum(int((~record.complete).sum()) for record in dataset.train)
        gaps = f" ({n_gaps:,} with empty cells, or missing from the clock)" if n_gaps else ""
        too_few = f"Too few rows: of {n_rows:,}{gaps}, none can be held out after"
        require(any(cuts), f"{too_few} training. Give more data.")
        warmup = replace(dataset, train=train).warmup
        unscored = warmup + (self.steps_ahead or 1) - 1
        kept, test = [], []
        for record, start, cut in zip(dataset.train, train, cuts, strict=True):
            end = replace(record.rows(slice(cut - warmup, None)), name=f"end of {record.name}")
            is_usable = cut > warmup and any(stretches(end, unscored))
            kept.append(start if is_usable else record)
            test += [end] if is_usable else []
        require(
            test,
            f"{too_few} a gapless warm-up of {unscored}. Give more data, or lower problem.warmup "
            "and the lags.",
        )
        n_held = n_rows - sum(map(len, kept))
        where = "" if len(kept) == 1 else f", from {len(test)} records"
        note = f"No test data was given: held out the last {n_held:,} of {n_rows:,} rows{where}."
        return replace(dataset, train=tuple(kept), test=tuple(test), notes=(note,))


@register("regression")
@dataclass(frozen=True, kw_only=True)
class Regression(TableProblem):
    """A static model of the columns of your own table."""

    folds: int | None = None  # also report the error cross-validated over this many folds

    def load(self) -> Dataset:
        """Read the rows, and hold out random ones if there is no test data."""
        return self._load(raw=True)

    def load_complete_numbers(self) -> Dataset:
        """Without categories and rows with empty cells, as the stored runs of 0.1 were trained."""
        return self._load(raw=False)

    def _load(self, raw: bool) -> Dataset:
        check_range("folds", self.folds, 2)
        require(
            self.inputs is None or as_list(self.inputs),
            "A regression needs an input. Name some, or leave problem.inputs out to take the "
            "other numeric columns.",
        )
        chosen = self.select(with_categories=raw)
        notes = chosen.notes
        records, labels = zip(*(_rows(p, self.group, raw) for p in chosen.train), strict=True)
        train = Record.joined(records, "+".join(record.name for record in records))
        groups = None
        if self.group is not None:
            groups = np.unique(np.concatenate(labels), return_inverse=True)[1]
        test = tuple(_rows(part, None, raw)[0] for part in chosen.test)
        given = sum(len(part.table) for part in chosen.train + chosen.test)
        if dropped := given - sum(map(len, (train, *test))):
            notes.append(f"Dropped {dropped:,} row(s) with an empty output or group.")
        if holed := sum(int((~record.complete).sum()) for record in (train, *test)):
            notes.append(
                f"{holed:,} row(s) have empty inputs, and count only for a model without those."
            )
        if test:
            refuse_shared_rows(chosen, 0)
            notes += repeats.check_table(train, test)
            self._refuse_shared_groups(np.concatenate(labels), chosen.test)
        elif self.holdout:
            held = hold_out_rows(related_rows(train.inputs, groups), self.holdout)
            for _, own, first in chosen.categories:  # every label is learnt from some row
                has_label = train.inputs[:, first : first + len(own)] == 1
                held &= ~has_label[:, ~has_label[~held].any(axis=0)].any(axis=1)
            together = "duplicates" if groups is None else "groups and duplicates"
            notes.append(
                f"No test data was given: held out {held.sum():,} random rows of {len(held):,}, "
                f"with {together} on one side."
            )
            train, test = train.rows(~held), (replace(train.rows(held), name="held-out rows"),)
            groups = None if groups is None else groups[~held]
        names = chosen.input_names, chosen.output_names
        return Dataset(
            (train,), test, *names, None, groups, self.folds, tuple(notes), chosen.categories
        )

    def _refuse_shared_groups(self, training_labels: np.ndarray, test: list[Excerpt]) -> None:
        for part in test:
            if self.group is not None and (part.table.matches(self.group) or not part.table.header):
                shared = sorted(set(part.labels(self.group)) & set(training_labels))
                require(
                    not shared,
                    f"{len(shared)} group(s) are in both the training data and {part.name}, such "
                    f"as {shared[:1]}. Keep each on one side, or leave problem.group out.",
                )


def _rows(part: Excerpt, group: object, with_empty_inputs: bool) -> tuple[Record, np.ndarray]:
    """The rows of a part that have their outputs and their group, and those groups' labels."""
    record = part.record()
    labels = np.ones(len(record), dtype=object) if group is None else part.labels(group)
    kept = np.isfinite(record.outputs).all(axis=1) if with_empty_inputs else record.complete
    kept &= labels != ""
    require(kept.any(), f"Every row of {part.name} has an empty cell. Use fewer columns.")
    return record.rows(kept), labels[kept]
