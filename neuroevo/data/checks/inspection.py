"""Running the checks on a dataset, and saying what they found."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.limits import MAX_LAG
from neuroevo.common.text import first_few
from neuroevo.common.threads import single_threaded_blas
from neuroevo.data.checks.codes import plain_codes
from neuroevo.data.checks.dead_time import dead_times
from neuroevo.data.checks.feedback import find_feedback
from neuroevo.data.checks.input_outliers import input_outliers
from neuroevo.data.checks.log import Log
from neuroevo.data.checks.series_outliers import series_outliers
from neuroevo.data.checks.suspects import off_course
from neuroevo.data.checks.table_outliers import table_outliers
from neuroevo.data.dataset import Dataset, Record

_BLOCK = 125_000
_COPY, _ROWS_COMPARED = 0.9999, 2000  # the share of the variance that a copy has in common


def checked(dataset: Dataset) -> Dataset:
    """The dataset without its bad cells, and with its dead times and feedback.

    Clean records stay the very same. Test records lose only their missing-value codes.
    """
    if dataset.is_checked or not dataset.output_names or not sum(map(len, dataset.train)):
        return dataset
    dynamic, n_inputs = dataset.dynamics is not None, len(dataset.input_names)
    log = Log(dataset.train, n_inputs)
    with single_threaded_blas, np.errstate(all="ignore"):
        codes, delays = _mark(log, dynamic)
        signals = log.signals(dynamic)
        feedback = find_feedback(*signals, delays) if dynamic else None
        if feedback and not feedback.from_outputs_alone:
            delays = dead_times(*signals, _longest_delay(log), feedback.inputs)
    coded = _cells_of(codes, log.values)
    names = dataset.input_names + dataset.output_names
    notes = _about_codes(log, coded, names, "training")
    if (wrong := log.bad & ~coded).any():
        notes.append(
            f"Left out {wrong.sum():,} outlier(s) of {_columns(wrong, names)} in the training "
            f"data: {log.places(wrong)}."
        )
    result = replace(dataset, train=log.mended_records(dynamic), feedback=feedback, is_checked=True)
    if dynamic:
        result = _with_dead_times(result, delays, notes)
    if dataset.test:
        test = Log(_with_warmups(dataset, result), n_inputs)
        for own, column in zip(codes, test.values.T, strict=True):
            own += plain_codes(column)
        test.bad = _cells_of(codes, test.values)
        notes += _about_codes(test, test.bad, names, "test")
        result = replace(result, test=test.mended_records(dynamic))
    opening = []
    if feedback and feedback.from_outputs_alone:
        opening.append(
            "Warning: this data cannot tell the plant from its controller, as "
            f"{first_few([names[i] for i in feedback.inputs])} follows from the output alone. Do "
            "not trust the model: log again while the set point moves, or add a test signal to "
            "the input."
        )
    elif feedback:
        notes.append(
            f"Feedback: {first_few([names[i] for i in feedback.inputs])} answers the output, so "
            "the data was logged under control. The prediction error, one step ahead, judges the "
            "model."
        )
    else:
        notes += _about_copies(*signals, names)
    return replace(result, notes=(*opening, *dataset.notes, *notes))


def bad_cells(records: Sequence[Record]) -> list[Bools]:
    """For each record of a series, rows x signals: its codes and outliers."""
    if not records:
        return []
    log = Log(records, records[0].inputs.shape[1])
    with single_threaded_blas, np.errstate(all="ignore"):
        _mark(log, dynamic=True)
    return [piece[:-1] for piece in np.split(log.bad, log.starts[1:-1])]


def _mark(log: Log, dynamic: bool) -> tuple[list[list[float]], list[int]]:
    """Mark the bad cells. Return each signal's missing-value codes, and each input's delay."""
    codes = [plain_codes(column) for column in log.values.T]
    log.bad = _cells_of(codes, log.values)
    delays = [0] * log.n_inputs
    if dynamic:
        delays = _mark_series(log)
    else:
        _mark_table(log)
    for own, column, bad in zip(codes, log.values.T, log.bad.T, strict=True):
        # A wrong value that comes again and again, and is never right, is a code too.
        values, counts = np.unique(column[bad], return_counts=True)
        own += [
            v for v in values[counts > 2] if v not in own and np.mean(bad, where=column == v) > 0.8
        ]
    log.bad |= _cells_of(codes, log.values)
    return codes, delays


def _about_copies(u: Floats, y: Floats, names: Sequence[str]) -> list[str]:
    """Inputs that are an output again, in any unit and with any rounding."""
    copies = []
    for i, j in np.ndindex(u.shape[1], y.shape[1]):
        pair = np.column_stack([u[:_ROWS_COMPARED, i], y[:_ROWS_COMPARED, j]])
        pair = pair[np.isfinite(pair).all(axis=1)]
        if (
            len(pair) >= 10
            and np.ptp(pair, axis=0).all()
            and np.corrcoef(pair.T)[0, 1] ** 2 > _COPY
        ):
            copies.append(f"the input {names[i]} is a copy of the output {names[u.shape[1] + j]}")
    remedy = "Unless it is known before the output is, leave it out of the inputs."
    return [f"Warning: {first_few(copies, most=3)}, up to its unit. {remedy}"] if copies else []


def _mark_series(log: Log) -> list[int]:
    """Mark the outliers and return the delays, each of which is hard to see without the other."""
    n_inputs = log.n_inputs
    longest = _longest_delay(log)
    u, y = log.signals(True)
    suspects = np.column_stack([off_course(column, False) for column in (*u.T, *y.T)])
    delays = dead_times(u, y, longest)
    if suspects.any() and not any(delays):
        delays = dead_times(*log.signals(True, without=suspects), longest)
    _mark_inputs(log, u, y, delays)
    # Where an input was wrong, a far output has no witness left, and shares the logger's fault.
    faulty = log.bad[:, :n_inputs].any(axis=1, keepdims=True)
    log.bad[:, n_inputs:] |= suspects[:, n_inputs:] & faulty
    u, y = log.signals(True) if log.bad.any() else (u, y)
    u = np.where(log.bad[:, :n_inputs], np.nan, u)  # a bridge is a guess, and no witness
    wrong = _in_blocks(series_outliers, u, y, delays)
    if wrong.any() and (loop := find_feedback(u, np.where(wrong, np.nan, y), delays)):
        # A controller's input echoes the output of the same sample, and is no witness either.
        later = [max(delay, i in loop.inputs) for i, delay in enumerate(delays)]
        wrong = _in_blocks(series_outliers, u, y, later)
    log.bad[:, n_inputs:] |= wrong
    if wrong.any():  # they may have hidden that a pulse of an input had no answer
        _mark_inputs(log, *log.signals(True), delays)
    return dead_times(*log.signals(True), longest) if log.bad.any() else delays


def _longest_delay(log: Log) -> int:
    return min(MAX_LAG, max(map(len, log.records)) // 3)


def _mark_inputs(log: Log, u: Floats, y: Floats, delays: list[int]) -> None:
    """Far values are judged apart from short pulses, of which an on/off input has many."""
    for local in (False, True):
        wrong = _in_blocks(input_outliers, u, y, delays, local)
        log.bad[:, : log.n_inputs] |= wrong
        u = np.where(wrong, np.nan, u)


def _mark_table(log: Log) -> None:
    u, y = log.signals(False)
    far = np.column_stack([off_course(column, False) for column in y.T])
    # A far target in the row of a far input is its answer. Any other only blurs the fit.
    for column in u.T if far.any() else ():
        far[off_course(column, False)] = False
    log.bad[:, : log.n_inputs] |= _in_blocks(input_outliers, u, np.where(far, np.nan, y), None)
    log.bad[:, log.n_inputs :] |= _in_blocks(table_outliers, *log.signals(False))


def _in_blocks(find: Callable[..., Bools], u: Floats, y: Floats, *settings: object) -> Bools:
    """A long log in parts, each with a model of its own, so that the regressors stay small."""
    count = -(-len(y) // _BLOCK)
    parts = zip(np.array_split(u, count), np.array_split(y, count), strict=True)
    return np.vstack([find(*part, *settings) for part in parts])


def _cells_of(codes: Sequence[Sequence[float]], values: Floats) -> Bools:
    return np.column_stack([np.isin(c, own) for c, own in zip(values.T, codes, strict=True)])


def _columns(cells: Bools, names: Sequence[str]) -> str:
    return first_few([names[i] for i in np.flatnonzero(cells.any(axis=0)).tolist()])


def _about_codes(log: Log, cells: Bools, names: Sequence[str], role: str) -> list[str]:
    if not cells.any():
        return []
    codes = first_few([f"{code:.10g}" for code in np.unique(log.values[cells])])
    scored = " They are left out of the test errors." if role == "test" else ""
    return [
        f"Took {codes} for a missing value in {cells.sum():,} cell(s) of {_columns(cells, names)} "
        f"in the {role} data: {log.places(cells)}.{scored}"
    ]


def _with_dead_times(dataset: Dataset, delays: list[int], notes: list[str]) -> Dataset:
    """The dead times of the inputs whose lags are open, as far as the user's bounds allow."""
    dynamics = dataset.dynamics
    assert dynamics is not None
    bound = min(dynamics.max_lag or MAX_LAG, dynamics.warmup or MAX_LAG)
    kept, found, cut = [], [], []
    for name, delay, lags in zip(dataset.input_names, delays, dynamics.input_lags, strict=True):
        reach = bound if lags is None else max(lags, default=MAX_LAG)
        kept.append(delay if lags is None and delay <= bound else 0)
        if delay > reach:
            cut.append(f"{name} acts after {delay} samples, and its lags end at {reach}")
        elif kept[-1]:
            time = f" ({delay * dynamics.sample_time:.4g} in time)" if dynamics.sample_time else ""
            found.append(f"{name} acts after {delay} samples{time}")
    if found:
        notes.append(f"Dead time: {first_few(found)}.")
    if cut:
        notes.append(
            f"Warning: the lags are too short for the dead time: {first_few(cut)}. Raise max_lag, "
            "warmup or input_lags, or leave them out."
        )
    return replace(dataset, dead_times=tuple(kept))


def _with_warmups(given: Dataset, result: Dataset) -> list[Record]:
    """A test record that starts with a training record's end takes its whole warm-up from it."""

    def key(record: Record, rows: slice) -> bytes:
        return record.inputs[rows].tobytes() + record.outputs[rows].tobytes()

    old, new = given.warmup, result.warmup
    ends = {
        key(raw, slice(-old, None)): mended
        for raw, mended in zip(given.train, result.train, strict=True)
        if old and len(raw) >= new and (raw is not mended or old != new)
    }
    records = []
    for test in given.test:
        if (before := ends.get(key(test, slice(old)))) is not None:
            parts = [before.rows(slice(-new, None)), test.rows(slice(old, None))]
            test = Record.joined(parts, test.name)
        records.append(test)
    return records
