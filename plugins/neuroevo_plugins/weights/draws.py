"""Random numbers inside compiled operators, where a call to NumPy would cost more than the rest.

An operator takes one seed a call from `search.rng`, and the draws are those of SplitMix64 (Steele,
Lea and Flood, 2014), of which any one is had without those before it.
"""

import numpy as np

from neuroevo import compiled

_HALF = np.uint64(32)


def new_seed(rng: np.random.Generator) -> int:
    """It fits a signed integer, so numba meets only one type."""
    return int(rng.bit_generator.random_raw()) >> 1


@compiled
def uniform_pair(seed: int, index: int) -> tuple[float, float]:
    """Two draws from [0, 1): the high and the low 32 bits of the word at `index`."""
    word = np.uint64(seed) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    word ^= word >> np.uint64(31)
    return np.int64(word >> _HALF) * 2.0**-32, np.int64(word << _HALF >> _HALF) * 2.0**-32
