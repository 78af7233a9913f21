"""The formats for reading: plain equations and LaTeX, in the data's own names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from neuroevo.common.text import latex_text
from neuroevo.network.export.description import Description
from neuroevo.network.export.notation import Notation, quoted
from neuroevo.network.layout import PRODUCT_CEILING, PRODUCT_FLOOR, PRODUCT_LIMIT

# A column with such a name would be mistaken for a part of the equations.
_RESERVED = re.compile(r"[hpz]\d+|k|clip|exp|log|sin|tanh")
_CLIP = "clip(x, a, b) is x held between a and b."


def equation(description: Description, digits: int | None) -> str:
    """One assignment after another."""

    def spell(name: str, lag: str) -> str:
        plain = name.isidentifier() and not _RESERVED.fullmatch(name)
        return (name if plain else quoted(name)) + (f"[{lag}]" if lag else "")

    statements = _statements(description, Notation("\n    "), spell, digits)
    lines = [f"# {remark}" for remark in _remarks(description)]
    return "\n".join([*lines, *(f"{left} = {right}" for left, right in statements), ""])


def latex(description: Description, digits: int | None) -> str:
    """An `align*` environment, to be input in a document that loads amsmath."""

    def spell(name: str, lag: str) -> str:
        return rf"\text{{{latex_text(name)}}}" + (f"({lag})" if lag else "")

    floor, ceiling, limit = map(_latex_number, (PRODUCT_FLOOR, PRODUCT_CEILING, PRODUCT_LIMIT))
    formulas = {
        "base": r"\log(\mathrm{{clip}}({z}, " + _literal(f"{floor}, {ceiling}))"),
        "tanh": r"\tanh({z})",
        "sigmoid": r"1 / (1 + \exp(-{z}))",
        "sinusoid": r"\sin({z})",
        "wavelet": r"({shifted}) \cdot \exp(-{z}^2 / 2)",
        "product": r"\exp(\mathrm{{clip}}({z}, " + _literal(f"-{limit}, {limit}))"),
    }
    notation = Notation(
        " \\\\\n  &\\quad ",
        formulas,
        times=r" \cdot ",
        symbol="{letter}_{{{number}}}",
        number=_latex_number,
        terms_a_line=2 if digits is None else 4,
    )
    statements = _statements(description, notation, spell, digits)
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
    description: Description, exact: Notation, spell: Callable[[str, str], str], digits: int | None
) -> Iterator[tuple[str, str]]:
    model = description.model
    names = model.input_names + model.output_names

    def at(name: str, lag: int) -> str:
        return spell(name, "" if not model.dynamic else f"k-{lag}" if lag else "k")

    # An offset is never rounded: the constants beside it were worked out for that very number.
    values = [
        f"({exact.plus(at(names[signal], lag), -offset)})" if offset else at(names[signal], lag)
        for signal, lag, offset in description.values
    ]
    rounded = replace(exact, number=lambda value: exact.number(float(f"{value:.{digits or 17}g}")))
    return rounded.statements(description, values, [at(name, 0) for name in model.output_names])


def _remarks(description: Description) -> Iterator[str]:
    model = description.model
    if model.dynamic:
        spacing = f" The sample time is {model.sample_time}." if model.sample_time else ""
        yield f"k counts samples.{spacing}"
    if any(unit.activation == "product" for unit in description.units):
        yield _CLIP


def _latex_number(value: float) -> str:
    mantissa, _, exponent = repr(value).partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
