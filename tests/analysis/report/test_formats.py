import csv
import io
import itertools
import math
import shutil
import subprocess

import numpy as np
import pytest

from neuroevo.analysis.report.curves import band
from neuroevo.analysis.report.formats import as_csv, as_markdown
from neuroevo.analysis.report.latex import as_latex
from neuroevo.analysis.report.study import build_study
from neuroevo.analysis.report.tables import ReportTable, all_tables
from tests.analysis.report.made_up import run, seeds


def table(name, value):
    return ReportTable("t", "Caption.", [{"algorithm": name, "Holm p": value, "empty": None}])


def test_csv_keeps_every_digit_and_runs_no_formula():
    rows = list(csv.reader(io.StringIO(as_csv(table('=1+1,"x"', -1 / 3)))))
    assert rows == [["algorithm", "holm_p", "empty"], ['\'=1+1,"x"', repr(-1 / 3), ""]]


def test_markdown_keeps_a_name_in_its_cell_as_text():
    lines = as_markdown(table("a|b\n<i>*c* _d_ [e](f) lin_lee", 0.5)).splitlines()
    assert " ".join(lines[-1].split()) == r"| a\|b \<i\>\*c\* \_d\_ \[e\](f) lin_lee | 0.5 |"


def test_latex_escapes_names_and_typesets_numbers():
    assert r"a\_b \& 5\% & 1.235e--07 \\" in as_latex(table("a_b & 5%", 1.23456e-7))
    assert r"a & $\infty$ \\" in as_latex(table("a", math.inf))


def test_latex_headings_are_shortened_where_they_stay_distinct():
    names = ["de[mates=best]", "ga[mates=none]", "de (a.f=0.3)", "ga (a.f=1)", "ga (b.f=1)"]
    latex = as_latex(ReportTable("t", "", [dict.fromkeys(names, "x" * 20)]))
    for heading in ("de{[}best{]}", "ga{[}mates=none{]}", "de (f=0.3)", "ga (a.f=1)", "ga (b.f=1)"):
        assert heading in latex


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
@pytest.mark.parametrize("size", ["10pt", "12pt"])
def test_every_table_fits_the_page_of_an_article(size, tmp_path):
    names = ["de[mutation=de_best_1,crossover=exponential]", "WWW_MMM_50%", *"abcdefg"]
    problems = ["narx:a_log_with_a_very_long_name (rows=5)", *(f"bbob:f{n}_d20" for n in range(50))]
    runs = [run("a", None, 9, problems[0], "FAILED", failure="It broke & burned. " * 9)]
    for problem, (scale, name) in itertools.product(problems, enumerate(names, 1)):
        runs += seeds(name, [-scale * 1.2345e-11], problem=problem)
    body = "".join(as_latex(each) for each in all_tables(build_study(runs)))
    start = rf"\documentclass[{size}]{{article}}\usepackage{{booktabs}}\begin{{document}}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{body}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log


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
