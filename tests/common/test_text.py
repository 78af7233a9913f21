import pytest

from neuroevo.common.text import csv_text, latex_text


@pytest.mark.parametrize("text", ["=1+2", "+1", "-A1", "@SUM(A1)", "  =A1", "\tx", "\uff1dA1"])
def test_a_formula_becomes_text(text):
    assert csv_text(text) == "'" + text


@pytest.mark.parametrize("text", ["", "flow (m3/s)", "a=b", "°C"])
def test_other_cells_are_unchanged(text):
    assert csv_text(text) == text


def test_latex_commands_become_text():
    assert latex_text("\\input{a_b}\n50% ^^") == (
        r"\textbackslash{}input\{a\_b\} 50\% \textasciicircum{}\textasciicircum{}"
    )
