"""The formats that are source code. Each language's frame is a template beside this file."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from neuroevo.network.description import Description, Operand
from neuroevo.network.export.notation import FORMULAS, Notation, quoted

_ELEMENTWISE = {name: re.sub("[*/]", r".\g<0>", text) for name, text in FORMULAS.items()}


def python(description: Description, name: str) -> str:
    """A module that needs NumPy alone."""
    # Python's compiler recurses once for each term of a sum.
    notation = Notation(" \\\n        ", longest_sum=300)
    reads = [f"signals[{_row(lag)}, {signal}]" for signal, lag, _ in description.values]
    return render("python", description, name, **network(description, notation, reads))


def matlab(description: Description, name: str) -> str:
    """A function file, which Octave runs too."""
    notation = Notation(" ...\n    ", _ELEMENTWISE)
    reads = [f"signals({_row(lag)}, {signal + 1})" for signal, lag, _ in description.values]
    return render("matlab", description, name, **network(description, notation, reads))


def _row(lag: int) -> str:
    return f"k - {lag}" if lag else "k"


def network(description: Description, notation: Notation, reads: list[str]) -> dict[str, Any]:
    """What a template needs to work out one sample, given how to read each of the values."""
    used = {operand for total in description.sums for operand in total.terms}
    values = [f"x{number + 1}" for number in range(len(reads))]
    results = [f"y{number + 1}" for number in range(len(description.outputs))]
    results += [f"s{number + 1}" for number in range(len(description.states))]
    statements = [
        (values[number], notation.plus(read, -description.values[number].offset))
        for number, read in enumerate(reads)
        if Operand("x", number) in used  # compilers warn of the rest
    ]
    statements += notation.statements(description, values, results)
    return {"statements": statements, "results": results}


def render(template: str, description: Description, name: str, **more: Any) -> str:
    """Users' text reaches the file only through a filter that quotes it."""
    import jinja2  # it loads slowly, and equations do not need it

    model = description.model
    n_inputs = len(model.input_names)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"quoted": quoted, "literal": ascii, "matlab_text": _matlab_text}
    return environment.get_template(f"{template}.jinja").render(
        model=model,
        name=identifier(name),
        columns=description.columns,
        n_inputs=n_inputs,
        n_outputs=len(model.output_names),
        n_signals=len(model.scaling.centre),
        driving=sorted({signal for signal, _ in model.reads if signal < n_inputs}),
        sample_time=model.sample_time and float(model.sample_time),
        clips=any(unit.activation == "product" for unit in description.units),
        **more,
    )


def _matlab_text(text: str) -> str:
    if text.isascii() and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return f"native2unicode(uint8({list(text.encode())}), 'UTF-8')"


def identifier(name: str) -> str:
    """The nearest name that C and MATLAB both allow."""
    word = re.sub(r"\W", "_", name, flags=re.ASCII)
    return word if word[:1].isalpha() else f"model_{word}"
