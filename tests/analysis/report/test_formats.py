import csv
import io
import math

import numpy as np
import pytest

from neuroevo.analysis.report.curves import band
from neuroevo.analysis.report.formats import as_csv, as_latex, as_markdown
from neuroevo.analysis.report.tables import ReportTable


def table(name, value):
    return ReportTable("t", "Caption.", [{"algorithm": name, "Holm p": value, "empty": None}])


def test_csv_keeps_every_digit_and_runs_no_formula():
    rows = list(csv.reader(io.StringIO(as_csv(table('=1+1,"x"', -1 / 3)))))
    assert rows == [["algorithm", "holm_p", "empty"], ['\'=1+1,"x"', repr(-1 / 3), ""]]


def test_markdown_keeps_a_name_in_its_cell_as_text():
    lines = as_markdown(table("a|b\n<i>*c* _d_ [e](f) lin_lee", 0.5)).splitlines()
    assert " ".join(lines[-1].split()) == r"| a\|b \<i\>\*c\* \_d\_ \[e\](f) lin_lee | 0.5 |"


def test_latex_escapes_names_and_typesets_numbers():
    assert r"a\_b \& 5\% & $1.235 \times 10^{-7}$ \\" in as_latex(table("a_b & 5%", 1.23456e-7))
    assert r"a & $\infty$ \\" in as_latex(table("a", math.inf))


def test_a_band_equals_each_runs_last_error_looked_up_plainly():
    rng = np.random.default_rng(0)
    costs = [np.cumsum(rng.integers(1, 50, size)) for size in (5, 9, 30, 30, 12)]
    errors = [np.sort(rng.normal(size=len(cost)))[::-1] for cost in costs]
    found = band(costs, errors)
    assert (found.cost[0], found.cost[-1]) == (min(c[0] for c in costs), max(c[-1] for c in costs))
    for cost, *quartiles in zip(*found, strict=True):
        so_far = [e[c <= cost].min(initial=np.inf) for c, e in zip(costs, errors, strict=True)]
        assert quartiles == sorted(so_far)[1:4]


def test_a_band_does_not_go_on_for_one_run_that_compiled_the_kernels():
    seconds = [np.array([0.001, end]) for end in (20.0, 0.01, 0.012, 0.014, 0.02)]
    assert band(seconds, [np.array([2.0, 1.0])] * 5).cost[-1] == pytest.approx(0.02)
