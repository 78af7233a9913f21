"""Measured data in its own units, as every problem hands it to a fit."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.errors import require
from neuroevo.common.limits import MAX_LAG
from neuroevo.common.settings import check_range

DEFAULT_MAX_LAG, LONGEST_DEFAULT_LAG = 20, 100
# Lags 1 to this, for a signal whose lags neither the user nor the algorithm chooses.
DEFAULT_LAGS = 3

# For each signal, the lags to use, or None to leave them to the algorithm.
SignalLags = tuple[tuple[int, ...] | None, ...]


@dataclass(frozen=True, eq=False)
class Record:
    """Rows of a table, or evenly spaced samples. In a series, NaN marks a gap."""

    inputs: Floats  # rows x inputs, float64
    outputs: Floats  # rows x outputs, float64
    name: str = ""
    weights: Floats | None = None  # how much each row counts in training; None is 1 for all
    numbers: Ints | None = None  # by which the user knows the rows; None counts from 1

    def __len__(self) -> int:
        return len(self.outputs)

    @property
    def complete(self) -> Bools:
        """For each row, whether all its values are finite."""
        complete = np.ones(len(self), np.bool_)
        for values in (self.inputs, self.outputs):
            # Quicker than `all` along a short axis.
            complete[np.flatnonzero(~np.isfinite(values)) // max(1, values.shape[1])] = False
        return complete

    def rows(self, which: slice | np.ndarray) -> Record:
        """Some of the rows."""
        weights = None if self.weights is None else self.weights[which]
        numbers = self.row_numbers[which]
        return Record(self.inputs[which], self.outputs[which], self.name, weights, numbers)

    @property
    def row_numbers(self) -> Ints:
        """Each row's number in the data as it was given, from 1 and without a header."""
        return np.arange(1, len(self) + 1) if self.numbers is None else self.numbers

    @staticmethod
    def joined(records: Sequence[Record], name: str = "") -> Record:
        """The rows of several records, one after the other."""
        weights = [np.ones(len(r)) if r.weights is None else r.weights for r in records]
        return Record(
            np.concatenate([record.inputs for record in records]),
            np.concatenate([record.outputs for record in records]),
            name,
            np.concatenate(weights) if any(r.weights is not None for r in records) else None,
            np.concatenate([record.row_numbers for record in records]),
        )


class Feedback(NamedTuple):
    """The data was logged under control."""

    inputs: tuple[int, ...]  # those that answer the outputs
    # An input follows from the outputs alone, so the data cannot tell plant from controller.
    from_outputs_alone: bool


class FixedTerm(NamedTuple):
    """`gain * input(k - lag)`, added to an output in the data's units and never trained."""

    input: int
    lag: int
    output: int
    gain: float


class Category(NamedTuple):
    """A column of text, which reaches a model as one input of 0 or 1 for each label."""

    name: str
    labels: tuple[str, ...]
    first: int  # the number of the first label's input


@dataclass(frozen=True)
class Dynamics:
    """How a NARX model may look back: y(k) = f(u(k - input lags), y(k - output lags))."""

    input_lags: SignalLags
    output_lags: SignalLags
    max_lag: int | None = None  # bounds the lags that are left open
    warmup: int | None = None  # measured outputs that start a free run; they are not scored
    steps_ahead: int | None = None  # also report the error of predicting this far
    sample_time: float | None = None
    fixed_terms: tuple[FixedTerm, ...] = ()
    # The error that judges a model: "free_run" or "one_step". Left unset it is the free run, but
    # with no input a free run only decays or drifts out of phase, and under feedback the
    # inputs carry the disturbances that a free run does not know.
    judged: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_range("max_lag", self.max_lag, 1, MAX_LAG)
        check_range("warmup", self.warmup, 1)
        check_range("steps_ahead", self.steps_ahead, 1)
        is_valid = self.sample_time is None or 0 < self.sample_time < np.inf
        require(is_valid, f"sample_time must be a positive number, not {self.sample_time}.")
        longest = self.longest_fixed_lag
        require(
            self.warmup is None or longest <= self.warmup,
            f"A warm-up of {self.warmup} rows cannot start a model with a lag of {longest}. "
            "Raise warmup or shorten the lags.",
        )

    @property
    def default_max_lag(self) -> int:
        """For a long record. A longer warm-up says that the plant remembers for longer."""
        return min(max(DEFAULT_MAX_LAG, self.warmup or 0), LONGEST_DEFAULT_LAG)

    @property
    def longest_fixed_lag(self) -> int:
        """The longest lag that the user asked for."""
        lags = [lag for each in self.input_lags + self.output_lags for lag in each or ()]
        return max(lags + [term.lag for term in self.fixed_terms], default=0)


def signal_lags(given: Any, count: int, setting: str, lowest: int) -> SignalLags:
    """Read a lag setting for `count` signals, whose lags start at `lowest` or later.

    None leaves all open, 3 means lags 1 to 3, [1, 4] those lags for every signal, and
    [[1], [2, 5], None] gives each signal its own.
    """
    if isinstance(given, np.ndarray):
        given = given.tolist()
    sequences = (list, tuple, range)
    if isinstance(given, sequences) and any(e is None or isinstance(e, sequences) for e in given):
        require(
            len(given) == count,
            f"{setting} has {len(given)} lists of lags for {count} signals. Give one list for "
            "each signal, or a single flat list for all.",
        )
        return tuple(signal_lags(each, 1, setting, lowest)[0] for each in given)
    if given is None:
        return (None,) * count
    lags = given if isinstance(given, sequences) else [given]
    for lag in lags:
        is_whole = isinstance(lag, int | np.integer) and not isinstance(lag, bool)
        require(is_whole, f"{setting} takes whole numbers, not {lag!r}.")
        check_range(setting, lag, lowest if lags is given else 0, MAX_LAG)
    chosen = lags if lags is given else range(1, lags[0] + 1)
    return (tuple(sorted({int(lag) for lag in chosen})),) * count


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training and test data. NaN is a missing value."""

    train: tuple[Record, ...]
    test: tuple[Record, ...]  # only ever scored; may be empty
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    dynamics: Dynamics | None = None  # None for static regression
    # Static only: a label for each training row. Rows of one label are never split.
    groups: Ints | None = None
    folds: int | None = None  # also report a cross-validated error over this many folds
    notes: tuple[str, ...] = ()  # sentences for the summary, such as what was held out
    categories: tuple[Category, ...] = ()
    # What `checks.checked` found, which also turns bad cells into NaN. There is a dead time for
    # each input of a series: the samples before it acts, or 0 if the usual lags reach that far.
    dead_times: tuple[int, ...] = ()
    feedback: Feedback | None = None
    is_checked: bool = False

    @property
    def judged_in_free_run(self) -> bool:
        """Whether a model of this data is judged by its free run, and not one step ahead."""
        usual = "free_run" if self.input_names and not self.feedback else "one_step"
        return self.dynamics is not None and (self.dynamics.judged or usual) == "free_run"

    @property
    def max_lag(self) -> int:
        """The bound on open lags. A model must be able to start from the warm-up."""
        if self.dynamics is None:
            return 0
        by_length = max(DEFAULT_LAGS, max(map(len, self.train)) // 10)
        asked = self.dynamics.max_lag or min(self.dynamics.default_max_lag, by_length)
        return min(asked, self.dynamics.warmup or asked)

    @property
    def warmup(self) -> int:
        """The rows that start a free run. They are the same whatever lags a search chooses.

        No lag may be longer, so this also bounds the lags after a dead time.
        """
        if self.dynamics is None:
            return 0
        all_lags = self.dynamics.input_lags + self.dynamics.output_lags
        open_lag = self.max_lag if None in all_lags else 0
        if not self.dynamics.max_lag:
            open_lag += max(self.dead_times, default=0)
        return self.dynamics.warmup or max(open_lag, self.dynamics.longest_fixed_lag)

    def __post_init__(self) -> None:
        require(
            not self.train
            or any(each.weights is None or each.weights.any() for each in self.train),
            "All the training rows have a weight of zero. Give some a positive weight.",
        )

    def fingerprint(self) -> str:
        """A hash of the numbers, of their division into records, and of the groups."""
        digest = hashlib.sha256()
        for role, records in (("train", self.train), ("test", self.test)):
            for record in records:
                for values in (record.inputs, record.outputs):
                    digest.update(f"{role}{values.shape}".encode())
                    digest.update(np.ascontiguousarray(values).reshape(-1).data)
                if record.weights is not None:
                    digest.update(b"weights" + record.weights.tobytes())
        if self.groups is not None:
            digest.update(self.groups.astype(np.int64).data)
        return digest.hexdigest()
