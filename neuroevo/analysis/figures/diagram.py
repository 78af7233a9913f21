"""The evolved network: its named inputs, its units and its live connections."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap

from neuroevo.analysis.figures import style
from neuroevo.analysis.figures.panels import Sheet
from neuroevo.common.arrays import Floats
from neuroevo.network.model import Model

# Past these, lines hide one another, and the weights are drawn as a grid of cells.
_MOST_LINES = 300
_TALLEST_LAYER = 40
_MOST_LABELS = 120
_SIGNS = LinearSegmentedColormap.from_list("signs", [style.RED, "white", style.BLUE])


@dataclass(frozen=True, eq=False)
class Graph:
    """What reaches an output. Weights are those of the standardised signals."""

    inputs: list[str]
    units: list[str]
    outputs: list[str]
    weights: Floats  # units x inputs, and NaN where a connection is off
    gains: Floats  # units x outputs, likewise
    n_states: int  # the last of the inputs, and of the outputs
    heading: str


def graph_of(model: Model) -> Graph:
    """The live part of a model, with units of one activation together."""
    live = model.pruned()
    signals = [style.drawable(name) for name in model.input_names + model.output_names]
    outputs = signals[len(model.input_names) :]
    signals += [f"error of {name}" for name in outputs]
    states = [f"state {number + 1}" for number in range(live.n_states)]

    def at(name: str, lag: int) -> str:
        return f"{name}(k-{lag})" if lag else f"{name}(k)" if model.dynamic else name

    parts, order = live.layout.split(live.weights), np.argsort(live.layout.codes, kind="stable")
    weights = np.where(live.layout.switches(live.mask).connections, parts.inputs, np.nan)
    gains = np.where(live.layout.switches(live.mask).gains, parts.gains, np.nan)
    heading = [f"Units: {live.layout.n_units}. Parameters: {model.n_parameters}."]
    if states:
        heading[0] += f" Hidden states: {len(states)}, each fed back one sample later."
    heading += [
        f"Added to {outputs[term.output]}: {term.gain:g} {at(signals[term.input], term.lag)}"
        for term in model.fixed_terms
    ]
    return Graph(
        [at(signals[signal], lag) for signal, lag in live.regressors if signal < live.first_state]
        + [f"{name} (k)" for name in states],
        [live.layout.activations[unit] for unit in order],
        [at(name, 0) for name in outputs] + [f"{name} (k+1)" for name in states],
        weights[order],
        gains[order],
        len(states),
        "\n".join(heading),
    )


def network(model: Model) -> Sheet:
    """Layers joined by lines if the network is small, and else a grid of its weights."""
    graph = graph_of(model)
    tallest = max(len(graph.inputs), len(graph.units), len(graph.outputs))
    lines = np.isfinite(graph.weights).sum() + np.isfinite(graph.gains).sum()
    if not graph.units or (lines <= _MOST_LINES and tallest <= _TALLEST_LAYER):
        size = 9.0, min(16, max(3.2, 1.3 + 0.27 * tallest))
        return Sheet("network", [partial(_layers, graph)], 1, size, None)
    rows = min(_MOST_LABELS, len(graph.inputs) + len(graph.outputs))
    size = min(16, max(8, 4 + 0.11 * len(graph.units))), max(4, 2.2 + 0.14 * rows)
    return Sheet("network", [partial(_grid, graph)], 1, size, None)


def _layers(graph: Graph, axes: Axes) -> None:
    layers = graph.inputs, graph.units, graph.outputs
    heights = [1 - (np.arange(len(names)) + 0.5) / max(1, len(names)) for names in layers]
    _connect(axes, 0.0, 0.9, heights[0], heights[1], graph.weights.T)
    _connect(axes, 1.1, 1.7, heights[1], heights[2], graph.gains)
    for x, places in ((0.0, heights[0]), (1.7, heights[2])):
        signals, states = np.split(places, [len(places) - graph.n_states])
        axes.plot(np.full(len(signals), x), signals, "o", color=style.GREY, markersize=5)
        axes.plot(np.full(len(states), x), states, "s", color=style.GREEN, markersize=6)
    for name, y in zip(graph.inputs, heights[0], strict=True):
        axes.text(-0.04, y, name, ha="right", va="center")
    for name, y in zip(graph.outputs, heights[2], strict=True):
        axes.text(1.74, y, name, ha="left", va="center")
    box = {"boxstyle": "round,pad=0.3", "facecolor": "#f2f2f2", "edgecolor": style.GREY}
    for name, y in zip(graph.units, heights[1], strict=True):
        axes.plot([0.9, 1.1], [y, y], color=style.GREY, linewidth=0.8)
        axes.text(1, y, name, ha="center", va="center", bbox=box)
    axes.set(xlim=(-0.04, 1.74), ylim=(0, 1))
    axes.set_axis_off()
    key = "Blue weights are positive, orange ones negative, and wider ones larger."
    style.title(axes, f"{graph.heading}\n{key}")


def _connect(
    axes: Axes, left: float, right: float, starts: Floats, ends: Floats, weights: Floats
) -> None:
    """Draw the weights, starts x ends, that are not NaN."""
    pairs = np.argwhere(np.isfinite(weights))
    values = weights[np.isfinite(weights)]
    sizes = np.abs(values) / (np.abs(values).max(initial=0) or 1)
    lines = LineCollection(
        [[(left, starts[start]), (right, ends[end])] for start, end in pairs],
        colors=np.where(values < 0, style.RED, style.BLUE).tolist(),
        linewidths=0.4 + 2.4 * sizes,
        alpha=0.65,
    )
    axes.add_collection(lines)


def _grid(graph: Graph, axes: Axes) -> None:
    """A column for each unit, with a row for each input and then one for each output."""
    cells = np.vstack([graph.weights.T, graph.gains.T])
    # A few large weights must not fade all the others.
    strong = np.nanquantile(np.abs(cells), 0.98) or 1.0
    shades = _SIGNS.with_extremes(bad="#c8c8c8")
    image = axes.imshow(cells, shades, vmin=-strong, vmax=strong, aspect="auto")
    image.set_interpolation("nearest")
    label = "weight on standardised signals (grey: no connection)"
    axes.figure.colorbar(image, ax=axes, label=label, extend="both", fraction=0.03, pad=0.02)
    names = graph.inputs + [f"to {name}" for name in graph.outputs]
    places = range(len(names) - 1, -1, -math.ceil(len(names) / _MOST_LABELS))
    axes.set_yticks(places, [names[place] for place in places], fontsize=8)
    axes.axhline(len(graph.inputs) - 0.5, color="black", linewidth=1.5)
    counts = Counter(graph.units)
    ends = np.cumsum(list(counts.values())) - 0.5
    middles = ends - np.array(list(counts.values())) / 2
    groups = [f"{count} {name}" for name, count in counts.items()]
    axes.set_xticks(middles, groups, rotation=30, ha="right", rotation_mode="anchor")
    for end in ends[:-1]:
        axes.axvline(end, color="black", linewidth=1.5)
    axes.set(xlabel="units", ylabel="inputs, then outputs")
    axes.grid(False)
    style.title(axes, graph.heading)
