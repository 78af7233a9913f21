"""`neuroevo predict`: apply a model to a file."""

from __future__ import annotations

import argparse
import math
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from neuroevo.analysis import intervals
from neuroevo.analysis.extrapolation import without_codes
from neuroevo.analysis.scoring import output_rmse
from neuroevo.cli.file_flags import add_file_flags, add_time_flags, file_options
from neuroevo.cli.model_argument import add_model_argument, model_path
from neuroevo.cli.parser import Parser
from neuroevo.cli.table_output import check_suffix, write_columns
from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.files import refuse_overwriting
from neuroevo.common.limits import MAX_ROWS
from neuroevo.common.settings import check_range
from neuroevo.data.categories import about_unseen, source_columns
from neuroevo.data.clock import find_clock
from neuroevo.data.dataset import Record
from neuroevo.data.files import read_table
from neuroevo.data.grid import Grid, describe, even_grid, usual_step
from neuroevo.data.inputs import input_numbers
from neuroevo.data.timeline import Timeline, put_in_order
from neuroevo.network.clocked import longest_gap
from neuroevo.network.model import Model, load
from neuroevo.tracking.messages import say, warn

_LEVEL = 0.9
_JUST_OUTSIDE = 0.05  # of the training range's width; fresh data of the same kind gets this far


def main(arguments: list[str]) -> int:
    """Run the subcommand."""
    given = _parser().parse_args(arguments)
    source = model_path(given.model)
    model = load(source)
    steps = _steps(model, given)
    if given.out:
        sources = [source, source.with_name(intervals.FILE_NAME), given.file, given.calibrate]
        refuse_overwriting(given.out, filter(None, sources))
        check_suffix(given.out)
    widths = _half_widths(model, source.parent, steps, given)
    record, grid = _record(model, given)
    values, answered = _answers(model, record, steps, given)
    if given.forecast:
        ahead = slice(-given.forecast, None)
        record, values, answered = record.rows(ahead), values[ahead], answered[ahead]
    measured, predicted = record.outputs[answered], values[answered]
    record = Record(grid.at_rows(record.inputs), grid.at_rows(record.outputs))
    values, answered = grid.at_rows(values), grid.at_rows(answered.astype(np.float64)) == 1
    require(
        answered.any(),
        f"No row of {given.file} can be predicted: "
        + (
            f"the model needs {_history(model, steps, given)} complete rows in a row, and one more."
            if model.dynamic
            else "none has all the inputs."
        )
        + " Give more data, or fill its empty cells.",
    )
    columns = []
    for number, (name, column) in enumerate(zip(model.output_names, values.T, strict=True)):
        name = f"column {name}" if name.isdecimal() else name  # or the header would pass for data
        columns.append((name, column))
        if widths is not None:
            middle, width = np.where(answered, column, np.nan), widths[number]
            columns += [(f"{name}_lower", middle - width), (f"{name}_upper", middle + width)]
    write_columns(given.out, columns)
    for remark in _remarks(model, record, steps, values, answered):
        warn(remark)
    if given.out:
        say(f"Wrote {len(values):,} rows to {given.out}: {_described(model, steps)}.")
        if model.dynamic and not given.start:
            _print_errors(model, measured, predicted)
    else:  # standard output holds the table
        warn(f"Printed {len(values):,} rows: {_described(model, steps)}.")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        "neuroevo predict", description="Write predictions, one row for each row of FILE."
    )
    add_model_argument(parser)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="the data, whose columns are matched by name")
    add("-o", "--out", "--output", type=Path, metavar="OUT", help=".csv, .tsv, .xlsx or .parquet")
    add(
        "--map",
        action="append",
        default=[],
        metavar="NAME=COLUMN",
        help="read the model's NAME from another column; repeat it for each",
    )
    add(
        "--interval",
        type=float,
        nargs="?",
        const=_LEVEL,
        metavar="LEVEL",
        help=f"default: {_LEVEL}",
    )
    add("--calibrate", type=Path, metavar="FILE", help="held-out rows for the interval's width")
    add = parser.add_argument_group("dynamic models (default: one step ahead)").add_argument
    add("--steps", type=int, metavar="K", help="predict K steps ahead of the measured outputs")
    add("--simulate", action="store_true", help="run free, and start again after each gap")
    add("--warmup", type=int, metavar="N", help="measured outputs that start a free run")
    add("--start", type=float, nargs="+", metavar="Y", help="run free from these outputs instead")
    add("--forecast", type=int, metavar="N", help="with no inputs: the N rows after the file")
    add_time_flags(parser)
    add_file_flags(parser)
    return parser


def _steps(model: Model, given: argparse.Namespace) -> int | None:
    """How far ahead to predict, or None for a free run."""
    runs_free = given.simulate or (given.warmup, given.start, given.forecast) != (None,) * 3
    require(
        model.dynamic or not (runs_free or given.steps is not None or given.time),
        "The model is static, so it has no time, steps or free run. Leave those options out.",
    )
    require(not (runs_free and given.steps), "--steps does not go with a free run. Choose one.")
    check_range("--steps", given.steps, 1, MAX_ROWS)
    check_range("--forecast", given.forecast, 1, MAX_ROWS)
    require(
        not (given.forecast and (model.input_names or given.start or given.warmup)),
        "--forecast continues the measured outputs of a model with no inputs. Otherwise put the "
        "future inputs in the file, and give --warmup with the number of measured rows.",
    )
    require(
        not given.start
        or (len(given.start) == len(model.output_names) and np.isfinite(given.start).all()),
        f"--start takes one finite value for each output. Give {len(model.output_names)}.",
    )
    require(
        model.input_names or not given.start,
        "A model with no inputs starts from the file's own outputs. Leave out --start.",
    )
    return None if runs_free else given.steps or 1


def _history(model: Model, steps: int | None, given: argparse.Namespace) -> int:
    return int(given.warmup or model.max_lag + (steps or 1) - 1)


def _read(
    model: Model, path: Path, given: argparse.Namespace, with_outputs: bool
) -> tuple[Record, Grid]:
    """The samples, and where the file's rows lie among them."""
    sources = source_columns(model.input_names, model.categories)
    names = (*sources, *model.output_names)
    columns = dict(zip(names, names, strict=True))
    for pair in given.map:
        # A name may itself hold "=".
        fitting = [name for name in names if pair.startswith(f"{name}=")]
        require(fitting, f"--map {pair!r} must be NAME=COLUMN. Choose NAME from {list(names)}.")
        name = max(fitting, key=len)
        columns[name] = pair.removeprefix(f"{name}=")
    read = {term.signal for term in model.reads}
    # Only the columns that the model uses are needed, but some column has to give the rows.
    used = [name for name, own in sources.items() if read.intersection(own)]
    used = used or list(sources)[: not with_outputs]
    needed = [*used, *(model.output_names if with_outputs else ())]
    wanted = [columns[name] for name in needed]
    table = read_table(path, wanted, file_options(given))
    positions: list[int] = []
    try:
        positions.extend(map(table.position, wanted))
    except NeuroevoError as error:
        hint = f"Pass it as --map {shlex.quote(needed[len(positions)] + '=COLUMN')}"
        if model.dynamic and path == given.file and len(positions) >= len(used) > 0:
            hint += ", or run free without measured outputs from --start VALUE"
        raise NeuroevoError(f"{error} {hint}.") from error
    for note in table.notes:
        warn(note)
    inputs = np.tile(model.scaling.centre[: len(model.input_names)], (len(table), 1))
    labels = {category.name: category.labels for category in model.categories}
    for name, position in zip(used, positions, strict=False):
        inputs[:, sources[name]] = input_numbers(table, [position], [labels.get(name, ())])
        if name in labels and (
            unseen := about_unseen(table.texts_at(position), name, labels[name])
        ):
            warn(f"{unseen} Those rows are nan.")
    outputs = table.numbers_at(positions[len(used) :])
    shape = (len(table), len(model.output_names))
    record = Record(inputs, outputs if with_outputs else np.broadcast_to(np.nan, shape))
    record, about_codes = without_codes(model, record)
    if about_codes:
        warn(about_codes)
    clock = find_clock(table, given.time, positions) if model.dynamic else None
    if clock is None:
        return record, Grid()
    timeline = put_in_order(clock, replace(record, name=str(path)))
    step = None if clock.is_count else _step_in_file(model, timeline, given.time is None)
    grid = even_grid(timeline, step, longest_gap(model))
    if grid.done or (given.time is None and not clock.is_count):
        warn(describe(clock.name, None if clock.is_count else grid.step, grid.done))
    return grid.samples(record), grid


def _step_in_file(model: Model, timeline: Timeline, is_guessed: bool) -> float | None:
    """The model's sample time. Bare numbers that nobody called the time may have another unit."""
    step, clock = model.sample_time, timeline.clock
    if step is None or clock.is_dated or not is_guessed:
        return step
    own = usual_step([timeline])
    unit = 1000.0 ** round(math.log(own / step, 1000))
    if math.isclose(own, step * unit, rel_tol=0.02):
        return step * unit
    require(
        own != 1,
        f"{timeline.name} has a time step of 1, and the model one of {step:g}. If {clock.name} "
        "only counts samples, give --no-time; if it is the time, name it with --time.",
    )
    return step


def _record(model: Model, given: argparse.Namespace) -> tuple[Record, Grid]:
    """The samples to run the model on, and where the rows to write lie among them."""
    # A constant model has only its outputs to count the rows by.
    with_outputs = (model.dynamic and not given.start) or not model.input_names
    record, grid = _read(model, given.file, given, with_outputs)
    if given.start:
        return Record(record.inputs, np.broadcast_to(given.start, record.outputs.shape)), grid
    if given.forecast:
        unknown = np.full((given.forecast, len(model.output_names)), np.nan)
        end = len(record) if grid.places is None else int(np.nanmax(grid.places)) + 1
        first = end - model.max_lag
        if model.is_observer:  # its states follow all that was measured since the last gap
            first = min(first, np.flatnonzero(~record.complete[:end]).max(initial=-1) + 1)
        last = record.outputs[max(0, first) : end]
        return Record(np.empty((len(last) + given.forecast, 0)), np.vstack([last, unknown])), Grid()
    return record, grid


def _answers(
    model: Model, record: Record, steps: int | None, given: argparse.Namespace
) -> tuple[Floats, Bools]:
    warmup, before = given.warmup, 0
    if given.forecast:
        warmup = max(model.max_lag, len(record) - given.forecast)
    elif given.start and warmup is None and len(record):
        # Hidden states settle before the file, as if the plant had stood at its first inputs.
        before = model.max_lag - model.longest_lag
        rows = np.append(np.zeros(before, np.int64), np.arange(len(record)))
        record = Record(record.inputs[rows], record.outputs[rows])
    values, answered = intervals.answers(model, record, steps, warmup)
    return values[before:], answered[before:]


def _half_widths(
    model: Model, folder: Path, steps: int | None, given: argparse.Namespace
) -> Floats | None:
    if given.calibrate:
        record, _ = _read(model, given.calibrate, given, with_outputs=True)
        intervals.refuse_training_rows(model, record)
        held = intervals.HeldOutErrors.measure(model, [record], steps, given.warmup)
    elif given.interval is not None:
        held = intervals.load_held_out_errors(folder, model, steps)
    else:
        return None
    return held.half_widths(_LEVEL if given.interval is None else given.interval)


def _remarks(
    model: Model, record: Record, steps: int | None, values: Floats, answered: Bools
) -> Iterator[str]:
    names, scaling = model.input_names + model.output_names, model.scaling
    signals = [*record.inputs.T, *(values if steps is None else record.outputs).T]
    for signal in sorted({read.signal for read in model.reads}):
        low, high, column = scaling.lowest[signal], scaling.highest[signal], signals[signal]
        excess = np.maximum(low - column, column - high)
        if (excess > _JUST_OUTSIDE * (high - low)).any():
            outside = np.count_nonzero(excess > 0)
            yield (
                f"{names[signal]!r} is outside its training range, {low:.8g} to {high:.8g}, in "
                f"{outside:,} of {len(column):,} rows: it spans {np.nanmin(column):.8g} to "
                f"{np.nanmax(column):.8g}. The model extrapolates there."
            )
    finite = np.isfinite(values).all(axis=1)
    if (diverged := answered & ~finite).any():
        yield f"The model diverges in row {diverged.argmax() + 1:,}. Do not use it on this data."
    before_start = model.max_lag + steps - 1 if steps else 0
    if missing := np.count_nonzero((~answered & ~finite)[before_start:]):
        yield f"{missing:,} of {len(values):,} rows are nan, as they need a value that is missing."


def _print_errors(model: Model, measured: Floats, values: Floats) -> None:
    """Over the rows that the model answered and the file has measurements for."""
    if (known := np.isfinite(measured).all(axis=1)).any():
        errors = zip(model.output_names, output_rmse([(values - measured)[known]]), strict=True)
        listed = ", ".join(f"{name} {error:.4g}" for name, error in errors)
        say(f"RMSE on {known.sum():,} measured rows: {listed}")


def _described(model: Model, steps: int | None) -> str:
    if not model.dynamic:
        return "static predictions, each from its own row's inputs"
    rate = f", at a sample time of {model.sample_time:g}" if model.sample_time else ""
    if steps is None:
        return f"a simulation in free run{rate}"
    ahead = "one step" if steps == 1 else f"{steps} steps"
    return f"predictions {ahead} ahead of the measured outputs{rate} (--simulate runs free)"
