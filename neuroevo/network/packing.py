"""How the networks of a free run fill the lanes of vectors."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from neuroevo.common.arrays import Bools
from neuroevo.network.kernels.vectors import NARROW, REGISTER_BYTES, WIDE, lanes
from neuroevo.network.layout import Layout

# Weights beyond this much no longer stay in the first-level cache.
_CACHED_BYTES = 32 * 1024


class Packing(NamedTuple):
    """What a vector holds. It affects the rounding, so no thread chooses its own."""

    width: tuple[int, ...]
    at_once: int  # networks in a vector, each split over as many lanes as that leaves it
    stranded: bool = False  # they are one network, on different stretches of the run


def _cycles(layout: Layout, packing: Packing, dtype: np.dtype[Any]) -> float:
    """Roughly what one step of one vector takes."""
    shares = lanes(dtype, packing.width) // packing.at_once
    units = sum(-(-count // shares) for count in Counter(layout.activations).values())
    a_step, a_unit = 65 + 7 * layout.n_inputs, 14 + 5 * layout.n_inputs
    if packing.width == NARROW:
        a_step, a_unit = 55 + 5 * layout.n_inputs, 10 + 2 * layout.n_inputs
    if units * layout.unit_size * len(packing.width) * REGISTER_BYTES > _CACHED_BYTES:
        a_unit += a_unit // 2
    return a_step + 7 * shares.bit_length() + units * a_unit


@functools.lru_cache(1024)
def packings_for(layout: Layout, size: int, dtype: np.dtype[Any]) -> tuple[Packing, ...]:
    """The quickest way to run that many networks: each packing takes as many as fill its vectors,
    and the last takes all that are left.
    """
    choices = [
        Packing(w, 1 << k) for w in (NARROW, WIDE) for k in range(lanes(dtype, w).bit_length())
    ]
    cycles = {packing: _cycles(layout, packing, dtype) for packing in choices}

    @functools.cache
    def quickest(count: int) -> tuple[float, tuple[Packing, ...]]:
        ways = []
        for packing in choices:
            full, left = divmod(count, packing.at_once)
            more, others = quickest(left) if full and left else (0.0, ())
            ways.append((max(1, full) * cycles[packing] + more, (packing, *others)))
        return min(ways)

    return quickest(size)[1]


def _strand_counts(dtype: np.dtype[Any]) -> list[int]:
    return [1 << k for k in range(lanes(dtype, NARROW).bit_length())]


def most_turns(
    n_steps: int, n_stretches: int, longest: int, dtype: np.dtype[Any]
) -> tuple[int, ...]:
    """For `lone_packing`, as if all stretches were the longest."""
    return tuple(min(n_steps, -(-n_stretches // n) * longest) for n in _strand_counts(dtype))


def exact_turns(restarts: Bools, dtype: np.dtype[Any]) -> tuple[int, ...]:
    """For `lone_packing`, where stretches differ widely."""
    return _exact_turns(restarts.tobytes(), dtype)


@functools.lru_cache(32)
def _exact_turns(flags: bytes, dtype: np.dtype[Any]) -> tuple[int, ...]:
    """All the networks of a search take the same few courses."""
    lengths = np.diff(np.flatnonzero(np.frombuffer(flags, np.bool_)), append=len(flags))
    firsts = (np.arange(0, len(lengths), n) for n in _strand_counts(dtype))
    return tuple(int(np.maximum.reduceat(lengths, each).sum()) for each in firsts)


@functools.lru_cache(1024)
def lone_packing(layout: Layout, turns: tuple[int, ...], dtype: np.dtype[Any]) -> Packing:
    """The quickest way to run one network, given the turns that 1, 2, 4, ... strands would take."""

    def cycles(packing: Packing) -> float:
        gathering = (30 + 4 * layout.n_inputs) * (packing.at_once > 1)
        return turns[packing.at_once.bit_length() - 1] * (
            _cycles(layout, packing, dtype) + gathering
        )

    return min((Packing(NARROW, n, True) for n in _strand_counts(dtype)), key=cycles)
