"""A model as C99, in double or single precision."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import numpy as np

from neuroevo.common.errors import require
from neuroevo.common.text import distinct
from neuroevo.network.description import Description
from neuroevo.network.export.code import identifier, network, render
from neuroevo.network.export.notation import Notation

# The most samples for which a reset to an operating point lets the hidden states settle.
MOST_SETTLING = 20_000


def c_source(description: Description, name: str, precision: str) -> str:
    """One file, which is its own header."""
    single, name, starts = precision == "float32", identifier(name), description.starts
    number = _single if single else repr

    def function(word: str) -> str:
        return f"{name}_clip" if word == "clip" else word + "f" * single

    notation = Notation("\n        ", number=number, function=function)
    reads = [
        f"past[{starts[signal] + lag - 1}]" if lag else f"inputs[{signal}]"
        for signal, lag, _ in description.values
    ]
    code = network(description, notation, reads)
    sample_time = description.model.sample_time
    return render(
        "c",
        description,
        name,
        **code,
        **_cost(description, code["statements"], np.dtype(precision).itemsize),
        real="float" if single else "double",
        suffix="f" * single,
        period=sample_time and number(float(sample_time)),
        means=[number(mean) for mean in description.model.scaling.centre.tolist()],
        depths=description.depths,
        starts=starts,
        constants=iter(_label_constants(description, name)),
        most_settling=MOST_SETTLING,
    )


def _single(value: float) -> str:
    require(
        abs(value) <= float(np.finfo(np.float32).max),
        f"The model holds the number {value:.3g}, which float32 cannot. Export it as float64.",
    )
    return f"{np.float32(value)!s}f"


def _label_constants(description: Description, name: str) -> list[str]:
    words = [f"{name}_{c.name}_is_{label}" for c in description.columns for label in c.labels]
    return distinct([re.sub("_+", "_", identifier(word)).upper() for word in words])


def _cost(description: Description, statements: list[tuple[str, str]], size: int) -> dict[str, Any]:
    """The memory, and the operations of one sample, counted in the code itself."""
    text = " ".join(right for _, right in statements)
    n_numbers = sum(len(total.terms) + bool(total.constant) for total in description.sums)
    return {
        "multiplications": text.count(" * "),
        "divisions": text.count(" / "),
        "additions": len(re.findall(r"\s[-+] ", text)),
        "calls": Counter(re.findall(r"(\w+)\(", text)),
        "state_bytes": size * (max(1, description.starts[-1]) + description.model.is_observer),
        "weight_bytes": size * n_numbers,
        "local_bytes": size * (len(statements) + 2 * len(description.depths)),
    }
