"""The static curve, and step responses and Bode plots at three operating points."""

from __future__ import annotations

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from neuroevo.analysis.figures import style
from neuroevo.analysis.figures.panels import Panel, Sheet
from neuroevo.analysis.responses import Response, responses
from neuroevo.network.equilibria import Equilibrium
from neuroevo.network.model import Model

_STEP = 0.1  # of the input's training range
_MOST_POINTS = 2000
_LOWEST_PHASE = -540  # below it, a dead time would crowd out all that matters to a loop


def response_sheets(model: Model) -> list[Sheet]:
    """None for a model that no input drives, or that rests nowhere."""
    if not (pairs := responses(model)):
        return []
    bode: list[Panel] = [partial(_bode, pair, phase) for pair in pairs for phase in (False, True)]
    return [
        Sheet("static_curve", [partial(_static_curve, pair) for pair in pairs], 3, (5.4, 3.6)),
        Sheet("step_responses", [partial(_steps, pair) for pair in pairs], 3, (5.4, 3.6)),
        Sheet("bode", bode, 2),
    ]


def _names(response: Response) -> list[str]:
    return [style.drawable(name, 24) for name in response.names]


def _labelled(response: Response) -> list[tuple[Equilibrium, str, str]]:
    """Each operating point, with its label and colour."""
    (source, output), found = _names(response), []
    for rest, colour in zip(response.points, style.COLOURS, strict=False):
        level, held = response.rounded(rest)
        found.append((rest, f"{source} = {level}, {output} = {held}", colour))
    return found


def _static_curve(response: Response, axes: Axes) -> None:
    (source, output), scaling = _names(response), response.model.scaling
    at = len(response.model.input_names) + response.output
    axes.axhspan(scaling.lowest[at], scaling.highest[at], color="#f2f2f2", zorder=0)
    places = np.array([response.place(rest) for rest in response.curve])
    stable = np.array([[bool(rest and rest.stable)] for rest in response.curve])
    axes.plot(*np.where(stable, places, np.nan).T, color=style.GREY)
    if any(rest and not rest.stable for rest in response.curve):
        shaky = np.where(stable, np.nan, places)
        axes.plot(*shaky.T, "x--", color=style.GREY, markersize=3, label="not stable")
    if others := [response.place(o) for rest in response.curve if rest for o in rest.others]:
        axes.plot(*np.transpose(others), ".", color="#999999", label="further rest points")
    for rest, _, colour in _labelled(response):
        axes.plot(*response.place(rest), "o", color=colour)
    for number, turn in enumerate(response.turns()):
        label = None if number else "the gain changes sign"
        axes.axvline(turn, color=style.RED, linestyle=":", label=label)
    axes.update_datalim(
        [(end[response.input], scaling.centre[at]) for end in (scaling.lowest, scaling.highest)]
    )
    axes.autoscale_view()
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8)
    axes.set(xlabel=f"constant {source}", ylabel=f"{output} at rest")
    style.title(axes, "Static curve (shaded: the training range)")


def _steps(response: Response, axes: Axes) -> None:
    (source, output), size = _names(response), _STEP * response.spans[0]
    labelled, period = _labelled(response), response.model.sample_time
    runs = [style.plottable(response.step(rest, size) * size) for rest, _, _ in labelled]
    band = 0.01 * max(np.nanmax(np.abs(run), initial=0) for run in runs)
    moving = max(np.flatnonzero(~(np.abs(run - run[-1]) <= band)).max(initial=0) for run in runs)
    length = min(int(1.3 * moving) + 5, max(map(len, runs)))
    for run, (_, label, colour) in zip(runs, labelled, strict=True):
        samples = np.arange(0, min(length, len(run)), 1 + length // _MOST_POINTS)
        times = samples * (period or 1)
        axes.plot(times, run[samples], color=colour, label=label, drawstyle="steps-post")
    axes.legend(fontsize=8)
    unit = "time" if period else "samples"
    axes.set(xlabel=f"{unit} after the step", ylabel=f"change of {output}")
    style.title(axes, f"A step of {size:+.3g} in {source}, from rest")


def _bode(response: Response, of_phase: bool, axes: Axes) -> None:
    (source, output), period = _names(response), response.model.sample_time
    with np.errstate(divide="ignore"):
        poles = np.concatenate([rest.poles for rest in response.points]).astype(complex)
        corners = np.abs(np.log(poles))
    slowest = min(corners[corners > 1e-5].min(initial=1.0), 1 / (1 + response.model.longest_lag))
    # Even steps at the top keep count of the turns that a dead time gives the phase.
    even = np.linspace(0, np.pi, 200 + 3 * response.model.longest_lag)[1:]
    radians = np.union1d(np.geomspace(slowest / 20, 3.0, 200), even)
    for rest, label, colour in _labelled(response):
        gains = response.frequencies(rest, radians)
        if of_phase:
            values = np.degrees(np.unwrap(np.angle(gains)))
            values -= 360 * (values[0] > 100)
            values[values < _LOWEST_PHASE] = np.nan
        else:
            values = 20 * np.log10(np.maximum(np.abs(gains), 1e-300))
        axes.plot(radians / (period or 1), values, color=colour, label=label)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(numticks=8))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(f"frequency in radians for each {'unit of time' if period else 'sample'}")
    if of_phase:
        axes.set_ylabel("phase in degrees")
    else:
        axes.legend(fontsize=8, loc="lower left")
        axes.set_ylabel("gain in dB")
    style.title(axes, f"{'Phase' if of_phase else 'Gain'} from {source} to {output}")
