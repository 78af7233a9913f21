"""The one resampler: from rows at any times to evenly spaced samples, and back."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.errors import require
from neuroevo.common.limits import MAX_LAG, check_table_size
from neuroevo.data.dataset import Record
from neuroevo.data.timeline import Timeline

_SAME_RATE = 0.02
# In steps of the grid: slower rows are too few to interpolate; faster ones suggest another unit.
_SLOWEST, _FASTEST = 2.5, 1 / 20
_ROUNDING = 0.5  # times within a band this wide round an even clock are only written roughly


@dataclass(frozen=True, eq=False)
class Grid:
    """Where rows lie among evenly spaced samples. With no `places` they are the samples."""

    step: float | None = None
    places: Floats | None = None  # of every row, in samples; NaN if it has no time
    rows: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # those used, in order
    ends: Bools = field(default_factory=lambda: np.empty(0, np.bool_))  # whether a gap follows each
    done: Counter[str] = field(default_factory=Counter)  # phrases, with {} for their counts
    is_resampled: bool = False

    def samples(self, record: Record, suspects: Bools | None = None) -> Record:
        """The record on the grid, with NaN in the gaps.

        An input holds its value until the next row, so a sample is its mean over the step. An
        output is a reading of a signal that moves on, so it is interpolated. The `suspects`,
        among the used rows x signals, are mixed with no other value, so that they can still be
        told apart: a sample beside one is a single row's value.
        """
        if self.places is None:
            return record
        at, record = self.places[self.rows], record.rows(self.rows)
        grid = np.arange(math.ceil(at[-1]) + 1)
        check_table_size(len(grid), record.inputs.shape[1] + record.outputs.shape[1])
        before = np.searchsorted(at, grid, "right") - 1
        past_end = np.where(before < 0, np.inf, (grid - at[before]) * self.ends[before])
        edges = np.union1d(at, grid)
        holding, firsts = np.searchsorted(at, edges, "right") - 1, np.searchsorted(edges, grid)
        held = record.inputs[holding] * np.diff(edges, append=len(grid))[:, None]
        inputs = np.add.reduceat(held, firsts, axis=0)
        outputs = _interpolate(grid, at, record.outputs)
        if suspects is not None and suspects.any():
            of_inputs, of_outputs = np.hsplit(suspects, [inputs.shape[1]])
            midway = record.inputs[np.searchsorted(at, grid + 0.5) - 1]
            inputs = np.where(np.logical_or.reduceat(of_inputs[holding], firsts), midway, inputs)
            nearest = record.outputs[np.searchsorted((at[1:] + at[:-1]) / 2, grid)]
            outputs = np.where(_interpolate(grid, at, 1.0 * of_outputs) > 0, nearest, outputs)
        # The sample just past a last row is not measured, but that row's prediction needs it.
        inputs[past_end >= 1], outputs[past_end > 0] = np.nan, np.nan
        weights = None if record.weights is None else np.interp(grid, at, record.weights)
        return Record(inputs, outputs, record.name, weights, record.row_numbers[before])

    def first_samples(self, outputs: Floats, at_least: int) -> Floats:
        """The start of a free run, from the outputs of the earliest rows."""
        if self.places is None or not len(outputs):
            return outputs
        at = np.sort(self.places)[: len(outputs)]
        count = max(int(at[-1]) + 1, min(at_least, len(outputs)))
        return _interpolate(np.arange(count), at, outputs[: len(at)])

    def at_rows(self, samples: Floats) -> Floats:
        """From a value or a row of values for each sample, one for each original row."""
        if self.places is None:
            return samples
        values = _interpolate(
            self.places, np.arange(len(samples)), samples.reshape(len(samples), -1)
        )
        return values.reshape(len(values), *samples.shape[1:])


def usual_step(timelines: Sequence[Timeline]) -> float:
    """The step that keeps the most samples: faster rows are merged, and slower ones lost."""
    steps = np.concatenate([each.steps for each in timelines])
    steps = steps[np.isfinite(steps)]
    if np.ptp(steps) > _SAME_RATE * steps[0]:
        paces = _paces(steps)
        candidates = np.unique(np.quantile(paces, np.linspace(0, 1, 41), method="lower"))
        step = max(candidates, key=lambda h: np.minimum(paces / h, 1)[paces < 1.5 * h].sum())
        for _ in range(2):
            reach = max(step / 2, 4 * _jitter(steps, paces)) * (1 - 1e-6)
            step = steps[np.abs(steps - step) < reach].mean()
    else:
        step = steps.mean()
    short = float(f"{step:.4g}")
    return short if math.isclose(short, step, rel_tol=1e-6) else float(f"{step:.9g}")


def even_grid(timeline: Timeline, step: float | None, longest_lag: int) -> Grid:
    """The grid of that step, or of the rows' own. A gap is cut short, but no lag can bridge it."""
    own, steps, done = usual_step([timeline]), timeline.steps, timeline.done.copy()
    step = step or own
    require(
        _FASTEST <= own / step <= _SLOWEST,
        f"{timeline.name} has a time step of {own:g}, and the model one of {step:g}. Bring them to "
        f"one rate and one unit. {timeline.clock.remedy}",
    )
    steps = steps / step
    if not done and (np.abs(steps - 1) <= _SAME_RATE).all():
        return Grid(step)
    paces = _paces(steps)
    allowed = np.where(paces > _SLOWEST, 1, np.maximum(paces, 1))
    is_gap = steps > allowed + np.maximum(allowed / 2, 4 * _jitter(steps, paces))
    starts, ends = np.append(True, is_gap), np.append(is_gap, True)
    places, is_even = _within_stretches(np.where(is_gap, 0, steps), starts)
    missing = np.maximum(np.rint(steps[is_gap]) - 1, 1)
    # Lags may yet grow, so gaps stay whole as far as they add no more rows than there are.
    longest = max(longest_lag, min(MAX_LAG, len(steps) // max(1, len(missing))))
    kept = np.minimum(np.where(np.isinf(missing), MAX_LAG, missing), longest)
    places += np.append(0, np.cumsum(np.ceil(places[ends][:-1]) + kept + 1))[np.cumsum(starts) - 1]
    done["left {:,} missing sample(s) as gaps"] += int(missing[np.isfinite(missing)].sum())
    is_other = not math.isclose(own, step, rel_tol=_SAME_RATE)
    kind = "of another rate" if is_other else "at uneven times"
    done["resampled {:,} row(s) " + kind] += int((~is_even).sum())
    # Rows much too slow for the grid stand alone, and would only thin out a held-out part.
    used = ~(starts & ends & (np.append(paces, paces[-1]) > _SLOWEST))
    done["left out {:,} row(s) at a much slower rate"] += int((~used).sum())
    every = np.append(np.where(used, places, np.nan), np.nan)[timeline.twins]
    if not +done and np.array_equal(every, np.arange(len(every))):
        return Grid(step)
    return Grid(step, every, timeline.rows[used], ends[used], +done, not is_even.all())


def describe(clock: str, step: float | None, done: Counter[str]) -> str:
    """One line on the clock of any number of records, and on what was done to their rows."""
    rate = f", with a step of {step:.6g}" if step else ""
    actions = "; ".join(phrase.format(count) for phrase, count in done.items())
    return f"Time is {clock}{rate}{': ' * bool(actions)}{actions}."


def _within_stretches(steps: Floats, starts: Bools) -> tuple[Floats, Bools]:
    """Each row's place in its gapless stretch, and whether that stretch is even already."""
    first, stretch = np.flatnonzero(starts), np.cumsum(starts) - 1
    times = np.append(0, np.cumsum(steps))
    times -= times[first][stretch]
    count = np.arange(len(times)) - first[stretch]
    span, last = np.maximum.reduceat(times, first), np.maximum.reduceat(count, first)
    off = times - count * (span / np.maximum(last, 1))[stretch]
    is_even = np.maximum.reduceat(off, first) - np.minimum.reduceat(off, first) <= _ROUNDING
    is_even &= np.abs(span - last) <= np.maximum(_ROUNDING, _SAME_RATE * last)
    # Where many rows share a phase, as after a change of rate, the grid runs through them.
    phase = np.add.reduceat(np.exp(2j * np.pi * times), first) / (last + 1)
    shift = np.where(np.abs(phase) > 0.15, -np.angle(phase) / (2 * np.pi), 0)
    times += ((shift + _SAME_RATE) % 1 - _SAME_RATE)[stretch]
    times = np.where(np.abs(times - np.rint(times)) <= _SAME_RATE, np.rint(times), times)
    return np.where(is_even[stretch], count, times), is_even[stretch]


def _paces(steps: Floats) -> Floats:
    """The usual step round each step, which a gap does not move and a change of rate does."""
    import pandas as pd

    paces = pd.Series(steps).rolling(21, center=True, min_periods=1).median()
    return paces.bfill().ffill().to_numpy(np.float64)


def _jitter(steps: Floats, paces: Floats) -> float:
    """The standard deviation of the steps, were they normal, without gaps and changes of rate."""
    return 1.48 * float(np.median(np.abs(steps - paces)))


def _interpolate(wanted: np.ndarray, known: np.ndarray, values: Floats) -> Floats:
    columns = [np.interp(wanted, known, column) for column in values.T]
    return np.array(columns).reshape(-1, len(wanted)).T.copy()
