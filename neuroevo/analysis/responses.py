"""How a dynamic model's outputs answer its inputs: the static curve, steps and frequencies."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import NeuroevoError
from neuroevo.common.text import printable
from neuroevo.network.equilibria import Equilibrium, rest_points
from neuroevo.network.model import Model

_MOST_PAIRS = 6
_MOST_POLES = 150  # each point of a curve needs them all, at a cost that grows as their cube
_CURVE_POINTS = 41
_LEVELS = (0.15, 0.5, 0.85)  # along the static curve
# A mode with a longer time constant than this, in samples, counts as an integrator.
_SLOWEST = 20_000
# As shares of the output's training range: a smaller effect is none, a smaller reversal unseen.
_NEGLIGIBLE = 0.005
# A first-order lag with a delay fits a step response best if they agree at these shares of the
# final value (Sundaresan and Krishnaswamy, 1978).
_CROSSINGS = (0.353, 0.853)
_OVERSHOOT = 1.05


class Characteristics(NamedTuple):
    """What a controller's tuning starts from. Times are in samples."""

    kind: str  # "settles", "integrates" or "unstable"
    gain: float  # of an integrator, for each sample
    time_constant: float
    delay: float
    period: float | None = None  # of a dominant oscillation


@dataclass(frozen=True, eq=False)
class Response:
    """One output to one input, while the other inputs stand at their training means."""

    model: Model
    input: int
    output: int
    curve: list[Equilibrium | None]  # None where there is no rest near the training range

    @property
    def names(self) -> tuple[str, str]:
        return self.model.input_names[self.input], self.model.output_names[self.output]

    @property
    def spans(self) -> Floats:
        """The widths of the input's and the output's training ranges."""
        scaling, own = self.model.scaling, [self.input, len(self.model.input_names) + self.output]
        return (scaling.highest - scaling.lowest)[own]

    @cached_property
    def points(self) -> list[Equilibrium]:
        """A low, a middle and a high operating point."""
        found = [rest for rest in self.curve if rest]
        return list(dict.fromkeys(found[round(level * (len(found) - 1))] for level in _LEVELS))

    def place(self, rest: Equilibrium | None) -> tuple[float, float]:
        """The input and the output."""
        return (rest.inputs[self.input], rest.outputs[self.output]) if rest else (np.nan, np.nan)

    def rounded(self, rest: Equilibrium) -> list[str]:
        """The input and the output for people: to a thousandth of their training ranges."""
        digits = [3 - math.ceil(math.log10(span or 1)) for span in self.spans]
        return [f"{round(x, n) + 0.0:.15g}" for x, n in zip(self.place(rest), digits, strict=True)]

    def frequencies(self, rest: Equilibrium, radians: Floats) -> NDArray[Any]:
        """The linear model's complex gains, at frequencies in radians a sample."""
        update = self.model.update
        signals, lags, _ = update.program.reads.T
        # In terms of lags, a long dead time costs no more than a short one.
        delayed = rest.jacobian * np.exp(-1j * np.outer(radians, lags))[:, None]
        loop = np.eye(len(update.results)) - delayed @ (signals[:, None] == update.results)
        drive = delayed @ (signals[:, None] == self.input)
        gains: NDArray[Any] = np.linalg.solve(loop, drive)[:, self.output, 0]
        return gains

    def step(self, rest: Equilibrium, size: float) -> Floats:
        """The output's change for each unit of a step at sample 0, until it has shown its kind."""
        rates = _rates(rest)
        if (growth := rates.max(initial=0)) > 1 / _SLOWEST:
            length = min(3 / growth, _SLOWEST)
        else:
            length = -8 / rates[rates < -1 / _SLOWEST].max(initial=-1)
        inputs = rest.inputs + size * (np.arange(len(rest.inputs)) == self.input)
        rows = np.tile(inputs, (2 * self.model.longest_lag + 10 + int(length), 1))
        outputs = self.model.update.run(rest.state.copy(), rows)
        with np.errstate(over="ignore"):
            changes: Floats = (outputs - rest.outputs)[:, self.output] / size
        return changes

    def characteristics(self, rest: Equilibrium) -> Characteristics:
        """Of the linear model at a rest point."""
        values, rates = self.step(rest, 1e-5 * self.spans[0]), _rates(rest)
        if (growth := rates.max(initial=0)) > 1 / _SLOWEST:
            return Characteristics("unstable", math.nan, 1 / growth, math.nan)
        slope, last = values[-1] - values[-2], len(values) - 1
        at_one = np.abs(rest.poles - 1) < 1 / _SLOWEST
        if at_one.any() and abs(slope) * last > 0.1 * abs(values[-1]):
            return Characteristics("integrates", slope, math.inf, max(0, last - values[-1] / slope))
        gain = values[-1] if at_one.any() else self.frequencies(rest, np.zeros(1))[0].real
        if np.abs(values).max() < _OVERSHOOT * abs(gain) and values[-1] / gain > _CROSSINGS[1]:
            early, late = (_first_time(values / gain, share) for share in _CROSSINGS)
            lags = -np.log1p(-np.array(_CROSSINGS))
            time_constant = (late - early) / (lags[1] - lags[0])
            return Characteristics(
                "settles", gain, time_constant, max(0, early - lags[0] * time_constant)
            )
        # No such lag overshoots. Here the dominant mode is the one with the most of the response.
        delay = max(0, int((np.abs(values) >= 0.02 * np.abs(values).max()).argmax()) - 1)
        pole = _dominant(rest.poles, values[delay:] - gain)
        time_constant = -1 / math.log(abs(pole)) if 0 < abs(pole) < 1 else math.inf if pole else 0
        period = 2 * math.pi / abs(np.angle(pole)) if np.angle(pole) else None
        return Characteristics("settles", gain, time_constant, delay, period)

    def turns(self) -> list[float]:
        """The inputs, within the training range, at which the static curve turns back."""
        scaling, at = self.model.scaling, len(self.model.input_names) + self.output
        places = [self.place(rest) for rest in self.curve if rest and rest.stable]
        places = [(u, y) for u, y in places if scaling.lowest[at] <= y <= scaling.highest[at]]
        found: list[float] = []
        direction, least = 0.0, _NEGLIGIBLE * self.spans[1]
        lowest = highest = places[0] if places else (0.0, 0.0)
        for place in places:
            lowest = min(lowest, place, key=lambda each: each[1])
            highest = max(highest, place, key=lambda each: each[1])
            for sign, extreme in ((1, lowest), (-1, highest)):
                if sign != direction and sign * (place[1] - extreme[1]) > least:
                    found += [extreme[0]] * bool(direction)
                    direction, lowest, highest = sign, place, place
                    break
        return found


def _rates(rest: Equilibrium) -> Floats:
    """How fast each mode grows, for each sample."""
    return np.asarray(np.log(np.maximum(np.abs(rest.poles), 1e-9)))


def _first_time(values: Floats, level: float) -> float:
    after = int((values >= level).argmax())
    return (
        float(np.interp(level, values[after - 1 : after + 1], [after - 1, after])) if after else 0
    )


def _dominant(poles: NDArray[Any], transient: Floats) -> complex:
    """The pole whose mode alone explains the most of a transient."""
    times = np.arange(min(len(transient), _SLOWEST))

    def unexplained(pole: complex) -> float:
        mode = pole**times
        basis = np.column_stack([mode.real, mode.imag])
        share = np.linalg.lstsq(basis, transient[times])[0]
        return float(np.square(transient[times] - basis @ share).sum())

    return min([0j, *(complex(pole) for pole in poles if pole.imag >= 0)], key=unexplained)


def responses(model: Model) -> list[Response]:
    """The strongest few pairs of an input and an output, among those that have rest points."""
    try:
        starts = model.update.description.starts
    except NeuroevoError:  # its weights overflow in the data's units
        return []
    scaling, n_inputs = model.scaling, len(model.input_names)
    if not model.dynamic or starts[-1] - starts[n_inputs] > _MOST_POLES:
        return []
    usual = np.append(scaling.centre[:n_inputs], np.full(len(model.output_names), np.nan))
    for _, labels, first in model.categories:
        own = usual[first : first + len(labels)]
        own[:] = np.arange(len(labels)) == own.argmax()

    def sweep(signal: int, sought: list[int]) -> list[Equilibrium | None]:
        wanted = np.tile(usual, (_CURVE_POINTS, 1))
        wanted[:, signal] = np.linspace(
            scaling.lowest[signal], scaling.highest[signal], len(wanted)
        )
        wanted[:, sought] = np.nan
        return [
            rest if rest and rest.plausible else None for rest in rest_points(model.update, wanted)
        ]

    found, curves = [], {}
    for source, output in _strongest_pairs(model, usual):
        if source not in curves:
            curves[source] = sweep(source, [])
        curve = curves[source]
        if sum(map(bool, curve)) < _CURVE_POINTS / 4:  # as of an integrator: go by the output
            curve = sweep(n_inputs + output, [source])
        if any(curve):
            found.append(Response(model, source, output, curve))
    return found


def _strongest_pairs(model: Model, usual: Floats) -> list[tuple[int, int]]:
    """By the most that an output moves when an input goes to either end of its training range."""
    update, scaling = model.update, model.scaling
    numeric = {column.first for column in update.description.columns if not column.labels}
    start = np.where(np.isnan(usual), scaling.centre, usual)
    effects: dict[tuple[int, int], float] = {}
    for source in sorted(numeric & {signal for signal, _ in model.reads}):
        rows, runs = np.tile(start[: update.n_inputs], (model.longest_lag + 200, 1)), []
        for level in (scaling.lowest[source], start[source], scaling.highest[source]):
            rows[:, source] = level
            runs.append(update.run(update.holding(start), rows))
        with np.errstate(all="ignore"):
            moves = np.fmax.reduce(np.ptp(runs, axis=0)) / scaling.scale[update.outputs]
        effects |= {(source, output): move for output, move in enumerate(moves) if move > 1e-3}
    return sorted(sorted(effects, key=lambda pair: -effects[pair])[:_MOST_PAIRS])


def about_responses(model: Model) -> list[str]:
    """For a summary: each pair's gain, time constant and delay, and where a gain changes sign."""
    lines, warnings = [], []
    for response in responses(model):
        source, output = map(printable, response.names)
        found = [(response.characteristics(rest), rest) for rest in response.points]
        # In a dead zone or a saturation, the middle point says little.
        found.sort(key=lambda each: np.nan_to_num(abs(each[0].gain)))
        typical, rest = found[len(found) // 2]
        level, held = response.rounded(rest)
        where = f"{source} = {level}" if typical.kind == "settles" else f"{output} = {held}"
        gains = [each.gain for each, _ in found if each.kind == typical.kind]
        lines.append(f"From {source} to {output}, at {where}: {_worded(typical, gains, model)}")
        if turns := response.turns():
            warnings.append(
                f"Warning: the gain from {source} to {output} changes sign near {source} = "
                f"{', '.join(f'{turn:.3g}' for turn in turns[:4])}. Unless the plant's does too, "
                "log slow steps there and fit again before you control with it."
            )
    return lines + warnings


def _worded(found: Characteristics, gains: list[float], model: Model) -> str:
    def time(samples: float) -> str:
        samples = round(samples, 2)
        if model.sample_time:
            return f"{samples * model.sample_time:.4g}"
        return f"{samples:.4g} samples"

    if found.kind == "unstable":
        return f"unstable, growing with a time constant of {time(found.time_constant)}"
    if found.kind == "integrates":
        unit = "unit of time" if model.sample_time else "sample"
        rate = found.gain / (model.sample_time or 1)
        return f"an integrator with a gain of {rate:.4g} for each {unit}, delay {time(found.delay)}"
    varies = bool(max(gains) - min(gains) > 0.1 * abs(found.gain))
    return ", ".join(
        [
            f"gain {found.gain:.4g}"
            + f" (elsewhere {min(gains):.3g} to {max(gains):.3g})" * varies,
            f"time constant {time(found.time_constant)}",
            *([f"oscillating with a period of {time(found.period)}"] if found.period else []),
            f"delay {time(found.delay)}",
        ]
    )
