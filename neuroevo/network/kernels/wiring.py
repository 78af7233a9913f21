"""The data of a free run, and how it reaches a network's inputs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from neuroevo.network.kernels.compiler import inlined
from neuroevo.network.kernels.units import add_logarithms
from neuroevo.network.kernels.vectors import (
    REGISTER_BYTES,
    WIDE,
    Array,
    Vector,
    gather,
    is_wide,
    item,
    keep_rolled,
    load,
    put,
    spread,
    store,
)


class Wiring(NamedTuple):
    """How a network's inputs arise in a free run: first the measured ones, then the fed back.

    What is fed back lies in channels: the outputs, their innovations, then the states.
    """

    signals: Array  # rows x columns, which the measured inputs are read from
    sources: Array  # measured inputs x 2: column, lag
    # Fed-back input i is the sum of gain * channel(k - lag) over taps first_tap[i]:first_tap[i+1].
    first_tap: Array
    taps: Array  # taps x 3: channel, lag, link
    tap_gains: Array
    links: Array  # links x 2: each output of the network and lag that some tap depends on
    reach: Array  # channels: the longest lag of each
    longest_lag: int  # among the taps
    measured: Array  # rows x outputs: the targets, and the history that a restart takes
    hidden: Array  # rows x the other channels, for a restart; without rows they start at zero
    fixed: Array  # rows x outputs, added to the network's outputs
    product_slopes: Array  # inputs, or empty for a network without product units


class Steps(NamedTuple):
    """The rows that a free run visits, in order. A row may be visited more than once."""

    rows: Array
    restarts: Array  # whether the step takes measured outputs as its history
    scored: Array  # float64: the root of its error's weight, and 0 if the error does not count
    # Whether the step passes on the measured outputs and their innovations, in place of its own
    # outputs and zeros. Empty if no step does.
    observed: Array = np.zeros(0, np.bool_)


@inlined
def history_length(wiring: Wiring) -> int:
    """A power of two above the longest lag, so that a bit mask wraps an index."""
    length = 1
    while length <= wiring.longest_lag:
        length *= 2
    return length


@inlined
def read_rows(zero: Vector, array: Array, rows: Array, lag: int, column: int) -> Vector:
    """`array[row - lag, column]`, where `rows` has one row for all lanes or one for each."""
    if is_wide(zero) or len(rows) == 1:
        return spread(zero, array, (item(rows, (0,)) - lag, column))
    return gather(zero, array, rows, lag, column)


@inlined
def feed(zero: Vector, wiring: Wiring, rows: Array, turn: int, history: Array, x: Array) -> None:
    """Fill `x` for a turn. `history` is a ring of turns x channels x lanes."""
    sources = wiring.sources
    for i in range(len(sources)):
        keep_rolled()
        lag, column = item(sources, (i, 1)), item(sources, (i, 0))
        store(x, (i,), read_rows(zero, wiring.signals, rows, lag, column))
    taps, wrap, tap = wiring.taps, len(history) - 1, 0
    for i in range(len(wiring.first_tap) - 1):
        total = zero
        while tap < item(wiring.first_tap, (i + 1,)):
            keep_rolled()
            past = load(zero, history, ((turn - item(taps, (tap, 1))) & wrap, item(taps, (tap, 0))))
            total += past * spread(zero, wiring.tap_gains, (tap,))
            tap += 1
        store(x, (len(sources) + i,), total)
    add_logarithms(zero, x, wiring.product_slopes)


@inlined
def record(wiring: Wiring, row: int, step: int, x: Array, strand: int, tiles: Array) -> None:
    """Keep a strand's step as a row of data, on which the row kernels then work."""
    index, lane = divmod(np.uintp(step), np.uintp(len(WIDE) * REGISTER_BYTES // tiles.itemsize))
    for i in range(len(x)):
        keep_rolled()
        put(tiles, (index, i, lane), item(x, (i, strand)))
    for output in range(wiring.measured.shape[1]):  # a state has no target
        keep_rolled()
        target = item(wiring.measured, (row, output)) - item(wiring.fixed, (row, output))
        put(tiles, (index, len(x) + output, lane), target)
    put(tiles, (index, tiles.shape[1] - 1, lane), 1.0)


@inlined
def restart(zero: Vector, wiring: Wiring, rows: Array, history: Array) -> None:
    """Take the measured outputs before `rows` as the history of turn 0."""
    n_measured = wiring.measured.shape[1]
    for channel in range(history.shape[1]):
        keep_rolled()
        for lag in range(1, item(wiring.reach, (channel,)) + 1):
            keep_rolled()
            past = zero
            if channel < n_measured:
                past = read_rows(zero, wiring.measured, rows, lag, channel)
            elif len(wiring.hidden):
                past = read_rows(zero, wiring.hidden, rows, lag, channel - n_measured)
            store(history, (-lag & (len(history) - 1), channel), past)
