from dataclasses import dataclass, field

import numpy as np
import pytest

from neuroevo import NeuroevoError, check_range
from neuroevo.common.settings import from_settings, settings_of


@dataclass
class Example:
    name: str
    count: int = 1
    rate: float | None = 0.5
    on: bool = False
    state: int = field(init=False, default=0)

    def __post_init__(self):
        check_range("rate", self.rate, 0, 1)


def test_values_become_plain_ones_of_the_declared_type():
    built = from_settings(Example, {"name": "a", "count": 1e3, "rate": np.int64(1)}, "example")
    assert repr(settings_of(built)) == "{'name': 'a', 'count': 1000, 'rate': 1.0, 'on': False}"
    assert from_settings(Example, {"name": "a", "rate": None}, "example").rate is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"count": 1.5}, "example.count must be a whole number"),
        ({"count": True}, "example.count must be a whole number"),
        ({"count": None}, "example.count must be a whole number"),
        ({"rate": "0.5"}, "example.rate must be a number"),
        ({"on": 1}, "example.on must be true or false"),
        ({"rate": 2}, "example: rate must be between 0 and 1, not 2"),
        ({"rate": np.nan}, "rate must be between"),
        ({"state": 1}, "Unknown setting of example 'state'. Choose from: name, count, rate, on"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(NeuroevoError, match=message):
        from_settings(Example, {"name": "a"} | settings, "example")


def test_a_missing_setting_is_named():
    with pytest.raises(NeuroevoError, match="no value for name"):
        from_settings(Example, {}, "example")


def test_a_type_that_only_a_checker_knows_leaves_the_other_settings_checked():
    @dataclass
    class Lazy(Example):
        size: "int" = 1
        table: "Unimported" = None  # noqa: F821
        last: "Unimported" = field(init=False, default=None)  # noqa: F821

    assert from_settings(Lazy, {"name": "a", "table": [1]}, "lazy").table == [1]
    with pytest.raises(NeuroevoError, match="size must be a whole number"):
        from_settings(Lazy, {"name": "a", "size": 0.5}, "lazy")
