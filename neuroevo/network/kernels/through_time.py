"""Derivatives of a free run, from the tiles that `simulate` recorded.

Once the run is known, each step is an ordinary row, so the row kernels give its direct
derivatives. What remains is a linear recurrence through the fed-back inputs.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from neuroevo.network.kernels.compiler import inlined, kernel, piece, variable
from neuroevo.network.kernels.rows import target_column
from neuroevo.network.kernels.units import (
    N_CODES,
    SLOPE,
    TRACED,
    compact_networks,
    forward,
    new_scratch,
    prescale,
    product_base,
    unit_in,
    unit_start,
)
from neuroevo.network.kernels.vectors import (
    DOUBLES,
    WIDE,
    Array,
    aligned_zeros,
    item,
    keep_rolled,
    lane_sum,
    load,
    magnitude,
    put,
    spread,
    store,
    transpose,
    where,
    zeros,
)
from neuroevo.network.kernels.wiring import Steps, Wiring, history_length
from neuroevo.network.layout import BIAS_SLOTS, PRODUCT, PRODUCT_FLOOR


class Feedback(NamedTuple):
    """How one network's outputs depend on its earlier ones, with room for a tile's slopes."""

    # Pair p = output * fed-back inputs + input is joined by the units in
    # slots[first_path[p]:first_path[p + 1]], each with its input weight times its gain.
    first_path: Array
    slots: Array
    strengths: Array
    slopes: Array  # outputs x links x lanes: d output(k) / d linked output(k - lag)
    observed: Array


@piece
def new_feedback(
    weights: Array, plan: Array, codes: Array, n_outputs: int, wiring: Wiring, tiles: Array
) -> Feedback:
    """For a network as a kernel holds it."""
    n_fed_back, n_slots, path = len(wiring.first_tap) - 1, plan[N_CODES], 0
    n_inputs, n_pairs = len(wiring.sources) + n_fed_back, n_outputs * n_fed_back
    first_path, slots = np.empty(n_pairs + 1, np.int64), np.empty(n_pairs * n_slots, np.int64)
    strengths = np.empty(len(slots), np.float64)
    for pair in range(n_pairs):
        first_path[pair], (output, fed_back) = path, divmod(pair, n_fed_back)
        for slot in range(n_slots):
            start = unit_start(slot, n_inputs, n_outputs)
            weight = item(weights, (start + len(wiring.sources) + fed_back,))
            weight /= prescale(item(codes, (unit_in(plan, slot),)))
            strength = weight * item(weights, (start + n_inputs + BIAS_SLOTS + output,))
            put(slots, (path,), slot)
            put(strengths, (path,), strength)
            path += strength != 0
    first_path[n_pairs] = path
    return Feedback(
        first_path,
        slots,
        strengths,
        aligned_zeros((n_outputs, len(wiring.links), tiles.shape[2]), tiles.dtype),
        aligned_zeros((1, wiring.longest_lag + tiles.shape[2]), tiles.dtype),
    )


@inlined
def _lag_slopes(
    feedback: Feedback,
    plan: Array,
    wiring: Wiring,
    steps: Steps,
    first_step: int,
    tile: Array,
    trace: Array,
) -> None:
    """Fill `feedback.slopes` for a tile.

    An observed step passes an output on through its innovation, and any other as it is.
    """
    first_path, slots, strengths, slopes, observed = feedback
    n_fed_back, first_product = len(wiring.first_tap) - 1, item(plan, (PRODUCT,))
    zero, n_outputs, n_measured = zeros(tile, WIDE), len(slopes), wiring.measured.shape[1]
    for i in range(observed.shape[1] if len(steps.observed) else 0):
        step = min(max(first_step - wiring.longest_lag + i, 0), len(steps.observed) - 1)
        put(observed, (0, i), item(steps.observed, (step,)))
    for output in range(n_outputs):
        for link in range(slopes.shape[1]):
            store(slopes, (output, link), zero)
        for fed_back in range(n_fed_back):
            i, pair, total = len(wiring.sources) + fed_back, output * n_fed_back + fed_back, zero
            for path in range(item(first_path, (pair,)), item(first_path, (pair + 1,))):
                keep_rolled()
                slot = item(slots, (path,))
                slope = load(zero, trace, (slot, SLOPE))
                if slot >= first_product:
                    rise = spread(zero, wiring.product_slopes, (i,))
                    base = product_base(load(zero, tile, (i,)), rise)
                    slope = where(base > PRODUCT_FLOOR, slope * rise / base, 0.0)
                total += slope * item(strengths, (path,))
            for tap in range(wiring.first_tap[fed_back], wiring.first_tap[fed_back + 1]):
                channel, place = wiring.taps[tap, 0], (output, wiring.taps[tap, 2])
                seen = load(zero, observed, (0, wiring.longest_lag - wiring.taps[tap, 1])) > 0.0
                passed = total
                if channel < n_measured:
                    passed = where(seen, 0.0, total)
                elif channel < 2 * n_measured:
                    passed = where(seen, zero - total, 0.0)
                store(slopes, place, load(zero, slopes, place) + passed * wiring.tap_gains[tap])


@kernel
def retarget(
    weights: Array,
    mask: Array,
    codes: Array,
    n_inputs: int,
    n_outputs: int,
    wiring: Wiring,
    steps: Steps,
    tiles: Array,
) -> None:
    """Change the tiles' targets so that their row gradient is the gradient of the free run.

    Going back in time, each step's error takes on the blame for the later errors that it feeds.
    """
    compact, plans = compact_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    n_lanes, wrap = tiles.shape[2], history_length(wiring) - 1
    y, trace = new_scratch(len(codes), n_outputs, n_lanes, tiles.dtype)
    feedback = new_feedback(compact[0], plans[0], codes, n_outputs, wiring, tiles)
    owed = np.zeros((wrap + 1, n_outputs))
    for index in range(len(tiles) - 1, -1, -1):
        tile = tiles[index]
        forward(zeros(tiles, WIDE), compact[0], plans[0], n_inputs, tile, y, trace, TRACED)
        _lag_slopes(feedback, plans[0], wiring, steps, index * n_lanes, tile, trace)
        for lane in range(min(n_lanes, len(steps.rows) - index * n_lanes) - 1, -1, -1):
            step = index * n_lanes + lane
            for output in range(n_outputs):
                column = target_column(tile, n_outputs, output)
                blame = owed[step & wrap, output]
                owed[step & wrap, output] = 0.0
                if steps.scored[step] > 0 and output < wiring.measured.shape[1]:
                    blame += (y[output, lane] - tile[column, lane]) * steps.scored[step] ** 2
                tile[column, lane] = y[output, lane] - blame
                for link in range(len(wiring.links)):
                    place = ((step - wiring.links[link, 1]) & wrap, wiring.links[link, 0])
                    owed[place] += blame * feedback.slopes[output, link, lane]
            if steps.restarts[step]:
                owed[:] = 0.0


class Sensitivities(NamedTuple):
    """What `propagate` works in. It takes the weights in bands, each as wide as a vector."""

    factors: Array  # weights and errors x a tile's steps, from `tile_factors`
    gains: Array  # from `column_gains`
    history: Array  # bands x a ring of steps x outputs x lanes: d output / d weight
    by_step: Array  # a band of the factors, transposed
    scored: Array  # a band of the Jacobian's rows that a tile adds
    links: Array  # those with a slope in this tile, x 3: output, lag, number


@piece
def new_sensitivities(wiring: Wiring, gains: Array) -> Sensitivities:
    """The width of `gains` is whole vectors, with room for each output's error."""
    n_lanes, (n_outputs, width) = len(WIDE) * DOUBLES, gains.shape
    return Sensitivities(
        aligned_zeros((width, n_lanes), np.float64),
        gains,
        aligned_zeros((width // n_lanes, history_length(wiring) * n_outputs, n_lanes), np.float64),
        aligned_zeros((n_lanes, n_lanes), np.float64),
        aligned_zeros((n_lanes * wiring.measured.shape[1], n_lanes), np.float64),
        np.empty((len(wiring.links), 3), np.int64),
    )


@inlined
def _active_links(wiring: Wiring, slopes: Array, links: Array) -> int:
    """List the links that have a slope. An innovation has none where nothing is observed."""
    zero, count = zeros(slopes, WIDE), 0
    for link in range(len(links)):
        total = zero
        for output in range(len(slopes)):
            keep_rolled()
            total += magnitude(load(zero, slopes, (output, link)))
        put(links, (count, 0), item(wiring.links, (link, 0)))
        put(links, (count, 1), item(wiring.links, (link, 1)))
        put(links, (count, 2), link)
        count += lane_sum(total) != 0
    return count


@inlined
def _carry(
    first: int,
    count: int,
    own: Sensitivities,
    n_links: int,
    slopes: Array,
    band: int,
    lane: int,
    step: int,
    age: int,
    wrap: int,
) -> None:
    """One to three outputs' derivatives at a step that follows `age` simulated ones.

    They share the loads of the past.
    """
    zero, n_outputs, history = zeros(slopes, WIDE), len(slopes), own.history
    factor, column = load(zero, own.by_step, (lane,)), band * slopes.shape[2]
    a = b = c = factor * load(zero, own.gains, (first, column))
    if count > 1:
        b = factor * load(zero, own.gains, (first + 1, column))
    if count > 2:
        c = factor * load(zero, own.gains, (first + 2, column))
    for i in range(n_links):
        keep_rolled()
        lag, link = item(own.links, (i, 1)), item(own.links, (i, 2))
        if lag <= age:
            place = ((step - lag) & wrap) * n_outputs + item(own.links, (i, 0))
            past = load(zero, history, (band, place))
            a += past * spread(zero, slopes, (first, link, lane))
            if count > 1:
                b += past * spread(zero, slopes, (first + 1, link, lane))
            if count > 2:
                c += past * spread(zero, slopes, (first + 2, link, lane))
    now = (step & wrap) * n_outputs + first
    store(history, (band, now), a)
    if count > 1:
        store(history, (band, now + 1), b)
    if count > 2:
        store(history, (band, now + 2), c)


@inlined
def propagate(
    feedback: Feedback,
    own: Sensitivities,
    plan: Array,
    wiring: Wiring,
    steps: Steps,
    first_step: int,
    tile: Array,
    trace: Array,
    n_live: int,
    block: Array,
    at: int,
) -> int:
    """Turn a tile's `own.factors` into total derivatives, and write them to `block[:, at:]`.

    Only the scored steps' measured outputs get a place there, each with the root of its weight
    and with its error last. Returns where they end. Up to a register beyond that is overwritten.
    """
    _lag_slopes(feedback, plan, wiring, steps, first_step, tile, trace)
    slopes, zero, n_measured = feedback.slopes, zeros(tile, WIDE), wiring.measured.shape[1]
    (n_outputs, _, n_lanes), wrap = slopes.shape, history_length(wiring) - 1
    n_links, n_steps = _active_links(wiring, slopes, own.links), len(steps.rows) - first_step
    first_age = 0
    while first_age < wiring.longest_lag and not item(steps.restarts, (first_step - first_age,)):
        first_age += 1
    for band in range(-(-n_live // n_lanes)):
        column, age, count = band * n_lanes, first_age, 0
        width = min(n_lanes, n_live - column)
        for i in range(0, width, DOUBLES):
            for lane in range(0, n_lanes, DOUBLES):
                keep_rolled()
                transpose(own.factors, (column + i, lane), own.by_step, (lane, i))
        for lane in range(min(n_lanes, n_steps)):
            step, first = first_step + lane, variable(0)
            age = 0 if item(steps.restarts, (step,)) else age
            place = own, n_links, slopes, band, lane, step, age, wrap
            while n_outputs - first >= 3 and n_outputs - first != 4:
                _carry(first, variable(3), *place)
                first += 3
            while n_outputs - first >= 2:
                _carry(first, variable(2), *place)
                first += 2
            if n_outputs == 1:
                _carry(first, variable(1), *place)
            age, root = age + 1, item(steps.scored, (step,))
            for output in range(n_measured if root > 0 else 0):
                keep_rolled()
                total = load(zero, own.history, (band, (step & wrap) * n_outputs + output))
                store(own.scored, (count,), total * root)
                count += 1
        for i in range(0, width, DOUBLES):
            for row in range(0, count, DOUBLES):
                keep_rolled()
                transpose(own.scored, (row, i), block, (column + i, at + row))
    for lane in range(min(n_lanes, n_steps)):
        root = item(steps.scored, (first_step + lane,))
        for output in range(n_measured if root > 0 else 0):
            keep_rolled()
            put(block, (n_live, at), item(own.factors, (n_live + output, lane)) * root)
            at += 1
    return at
