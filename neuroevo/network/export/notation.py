"""A description as lines of text. Each text format changes only what it spells differently."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from neuroevo.network.description import Description, Operand, Sum
from neuroevo.network.layout import HINGE_ROUNDING, PRODUCT_CEILING, PRODUCT_FLOOR, PRODUCT_LIMIT

# "base" gives a p from its sum. `shifted` is a wavelet's z plus its gap.
FORMULAS = {
    "base": "{log}({clip}({z}, {floor}, {ceiling}))",
    "tanh": "{tanh}({z})",
    "sigmoid": "{one} / ({one} + {exp}(-{z}))",
    "sinusoid": "{sin}({z})",
    "wavelet": "({shifted}) * {exp}(-{half} * {z} * {z})",
    "hinge": "{half} * ({z} + {sqrt}({z} * {z} + {rounding}))",
    "product": "{exp}({clip}({z}, -{limit}, {limit}))",
}
FUNCTIONS = ("clip", "exp", "log", "sin", "sqrt", "tanh")
_CONSTANTS = {
    "one": 1.0,
    "half": 0.5,
    "rounding": HINGE_ROUNDING,
    "floor": PRODUCT_FLOOR,
    "ceiling": PRODUCT_CEILING,
    "limit": PRODUCT_LIMIT,
}


@dataclass(frozen=True)
class Notation:
    """How a format spells things."""

    line_break: str  # within a sum
    formulas: Mapping[str, str] = field(default_factory=lambda: FORMULAS)
    times: str = " * "
    symbol: str = "{letter}{number}"
    number: Callable[[float], str] = repr
    digits: int = 17  # to which the sums' numbers are rounded
    function: Callable[[str], str] = str
    terms_a_line: int = 3
    longest_sum: int | None = None  # more terms than this are bracketed in groups

    def statements(
        self, description: Description, values: list[str], results: list[str]
    ) -> Iterator[tuple[str, str]]:
        """The left and right side of each assignment, given what to call the x, y and s."""
        words = {name: self.function(name) for name in FUNCTIONS}
        words |= {name: self.number(value) for name, value in _CONSTANTS.items()}

        def written(total: Sum) -> str:
            names = [values[o.number] if o.letter == "x" else self.name(o) for o in total.terms]
            return self._sum(list(zip(total.terms.values(), names, strict=True)), total.constant)

        for number, base in enumerate(description.bases):
            formula = self.formulas["base"].format(z=written(base), **words)
            yield self.name(Operand("p", number)), formula
        for number, unit in enumerate(description.units):
            z = self.name(Operand("z", number))
            yield z, written(unit.argument)
            formula = self.formulas[unit.activation]
            shifted = self.plus(z, unit.gap)
            yield self.name(Operand("h", number)), formula.format(z=z, shifted=shifted, **words)
        yield from zip(results, map(written, description.outputs + description.states), strict=True)

    def name(self, operand: Operand) -> str:
        """Numbered from 1, for people."""
        return self.symbol.format(letter=operand.letter, number=operand.number + 1)

    def plus(self, text: str, constant: float) -> str:
        """`text + constant`, with the sign that reads best."""
        return f"{text} {self._signed(constant)}" if constant else text

    def _signed(self, value: float) -> str:
        size = float(f"{abs(value):.{self.digits}g}")
        return f"{'-' if value < 0 else '+'} {self.number(size)}"

    def _sum(self, terms: list[tuple[float, str]], constant: float) -> str:
        pieces = [self._signed(coefficient) + self.times + name for coefficient, name in terms]
        if constant or not pieces:
            pieces.append(self._signed(constant))
        if (size := self.longest_sum) and len(pieces) > size:
            groups = (pieces[first : first + size] for first in range(0, len(pieces), size))
            pieces = [f"+ ({self._joined(group)})" for group in groups]
        return self._joined(pieces)

    def _joined(self, pieces: list[str]) -> str:
        starts = range(0, len(pieces), self.terms_a_line)
        text = self.line_break.join(" ".join(pieces[i : i + self.terms_a_line]) for i in starts)
        return text[0].strip("+") + text[2:]


def quoted(name: str) -> str:
    """A name on one line and in double quotes, so that it cannot end a comment or extend it."""
    text = json.dumps(name, ensure_ascii=False)
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)
