"""The formats for reading: plain equations and LaTeX, in the data's own names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from neuroevo.common.errors import NeuroevoError
from neuroevo.common.text import latex_text
from neuroevo.network.description import Description, Operand
from neuroevo.network.export.notation import Notation, quoted

if TYPE_CHECKING:
    from neuroevo.network.model import Model

# A column with such a name would be mistaken for a part of the equations.
_RESERVED = re.compile(r"[hpz]\d+|k|clip|exp|log|sin|sqrt|tanh")
_HIDDEN = re.compile(r"[es]\d+")
_READABLE = 6
_CLIP = "clip(x, a, b) is x held between a and b."


def equation(description: Description, digits: int | None) -> str:
    """One assignment after another."""

    def spell(name: str) -> str:
        taken = _RESERVED.fullmatch(name) or (model.is_observer and _HIDDEN.fullmatch(name))
        return name if name.isidentifier() and not taken else quoted(name)

    def is_label(name: str, label: str) -> str:
        return f"({name} == {quoted(label)})"

    model = description.model
    statements = _statements(description, Notation("\n    "), spell, "{}[{}]", is_label, digits)
    lines = [f"# {remark}" for remark in _remarks(description)]
    return "\n".join([*lines, *(f"{left} = {right}" for left, right in statements), ""])


def readable_equations(model: Model) -> dict[str, bytes]:
    """A run's `equations.txt`, unless the weights overflow in the data's units."""
    heading = f"# Rounded to {_READABLE} digits. `neuroevo export` gives every digit, and code.\n"
    try:
        return {"equations.txt": (heading + equation(model.update.description, _READABLE)).encode()}
    except NeuroevoError:
        return {}


def latex(description: Description, digits: int | None) -> str:
    """An `align*` environment, to be input in a document that loads amsmath."""

    def spell(name: str) -> str:
        return rf"\text{{{latex_text(name)}}}"

    def is_label(name: str, label: str) -> str:
        return f"[{name} = {spell(label)}]"

    formulas = {
        "base": r"\log(\mathrm{{clip}}({z}, {floor}, {ceiling}))",
        "tanh": r"\tanh({z})",
        "sigmoid": r"1 / (1 + \exp(-{z}))",
        "sinusoid": r"\sin({z})",
        "wavelet": r"({shifted}) \cdot \exp(-{z}^2 / 2)",
        "hinge": r"({z} + \sqrt{{{z}^2 + {rounding}}}) / 2",
        "product": r"\exp(\mathrm{{clip}}({z}, -{limit}, {limit}))",
    }
    notation = Notation(
        " \\\\\n  &\\quad ",
        formulas,
        times=r" \cdot ",
        symbol="{letter}_{{{number}}}",
        number=_latex_number,
        terms_a_line=2 if digits is None else 4,
    )
    statements = _statements(description, notation, spell, "{}({})", is_label, digits)
    return "\n".join(
        [
            *(f"% {remark}" for remark in ["Needs the amsmath package.", *_remarks(description)]),
            r"\begingroup\allowdisplaybreaks",
            r"\begin{align*}",
            " \\\\\n".join(f"{left} &= {right}" for left, right in statements),
            r"\end{align*}",
            "\\endgroup\n",
        ]
    )


def _statements(
    description: Description,
    exact: Notation,
    spell: Callable[[str], str],
    timed: str,
    is_label: Callable[[str, str], str],
    digits: int | None,
) -> Iterator[tuple[str, str]]:
    model = description.model
    n_inputs, n_outputs = len(model.input_names), len(model.output_names)
    names = [spell(c.name) for c in description.columns for _ in c.labels or [""]]
    labels = [label for c in description.columns for label in c.labels or [None]]
    names += map(spell, model.output_names)
    names += [exact.name(Operand("e", number)) for number in range(n_outputs)]
    names += [exact.name(Operand("s", number)) for number in range(model.n_states)]

    def at(signal: int, lag: int) -> str:
        lag -= signal >= model.first_state  # what one sample gives is the next one's state
        name = names[signal]
        if model.dynamic:
            name = timed.format(name, f"k{-lag:+}" if lag else "k")
        label = labels[signal] if signal < n_inputs else None
        return name if label is None else is_label(name, label)

    # An offset is never rounded: the constants beside it were worked out for that very number.
    values = [
        f"({exact.plus(at(signal, lag), -offset)})" if offset else at(signal, lag)
        for signal, lag, offset in description.values
    ]
    results = [*range(n_inputs, n_inputs + n_outputs), *range(model.first_state, len(names))]
    rounded = replace(exact, digits=digits or 17)
    return rounded.statements(description, values, [at(signal, 0) for signal in results])


def _remarks(description: Description) -> Iterator[str]:
    model = description.model
    if model.dynamic:
        spacing = f" The sample time is {model.sample_time}." if model.sample_time else ""
        yield f"k counts samples.{spacing}"
    if model.n_states:
        yield f"Each s is a hidden state, which is 0 at k = {model.longest_lag}, counting from 0."
    first = len(model.scaling.centre)
    for number, name in enumerate(model.output_names):
        if description.depths[first + number]:
            yield (
                f"e{number + 1} is the measured {quoted(name)} less the one given here, "
                "and 0 in a free run."
            )
    if model.categories:
        yield "A comparison with a label counts as 1 if it holds, and otherwise as 0."
    if any(unit.activation == "product" for unit in description.units):
        yield _CLIP


def _latex_number(value: float) -> str:
    mantissa, _, exponent = repr(value).partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa
