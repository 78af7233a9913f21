"""The formats that are source code. Each language's frame is a template beside this file."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import jinja2

from neuroevo.network.export.description import Description, Operand
from neuroevo.network.export.notation import FORMULAS, Notation, quoted


class Language(NamedTuple):
    """How a language reads a signal, now and some samples ago. `column` is `signal` from 1."""

    notation: Notation
    now: str
    earlier: str


_ELEMENTWISE = {name: re.sub("[*/]", r".\g<0>", text) for name, text in FORMULAS.items()}
LANGUAGES = {
    # Python's compiler recurses once for each term of a sum.
    "python": Language(
        Notation(" \\\n        ", longest_sum=300),
        "signals[k, {signal}]",
        "signals[k - {lag}, {signal}]",
    ),
    "matlab": Language(
        Notation(" ...\n    ", _ELEMENTWISE),
        "signals(k, {column})",
        "signals(k - {lag}, {column})",
    ),
    "c": Language(Notation("\n        "), "inputs[{signal}]", "state->past[{lag} - 1][{signal}]"),
}


def source(description: Description, language: str, name: str) -> str:
    """A file that stands alone. Users' text reaches it only as quoted comments and literals."""
    notation, now, earlier = LANGUAGES[language]
    model = description.model
    sums = [*description.bases, *(unit.argument for unit in description.units)]
    used = {operand for total in sums + description.outputs for operand in total.terms}
    values = [f"x{number + 1}" for number in range(len(description.values))]
    outputs = [f"y{number + 1}" for number in range(len(description.outputs))]
    statements = []
    for number, (signal, lag, offset) in enumerate(description.values):
        if Operand("x", number) in used:  # compilers warn of the rest
            read = (earlier if lag else now).format(signal=signal, column=signal + 1, lag=lag)
            statements.append((values[number], notation.plus(read, -offset)))
    statements += notation.statements(description, values, outputs)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"quoted": quoted, "literal": ascii}
    return environment.get_template(f"{language}.jinja").render(
        model=model,
        name=identifier(name),
        statements=statements,
        outputs=outputs,
        means=model.scaling.centre.tolist(),
        sample_time=model.sample_time and float(model.sample_time),
        clips=any(unit.activation == "product" for unit in description.units),
    )


def identifier(name: str) -> str:
    """The nearest name that C and MATLAB both allow."""
    word = re.sub(r"\W", "_", name, flags=re.ASCII)
    return word if word[:1].isalpha() else f"model_{word}"
