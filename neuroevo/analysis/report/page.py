"""Writing a report: one HTML page that needs nothing else, and its tables as files."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from neuroevo.analysis.curve import Curve
from neuroevo.analysis.report import findings, formats, tables
from neuroevo.analysis.report.charts import draw_contest, looks_for
from neuroevo.analysis.report.study import Study
from neuroevo.common.errors import require
from neuroevo.common.files import write_atomically

PAGE = "report.html"
_TITLE = b"<title>neuroevo report</title>"
_FORMATS = {".md": formats.as_markdown, ".csv": formats.as_csv, ".tex": formats.as_latex}


def write_report(study: Study, curves: Mapping[str, Curve], folder: Path) -> Path:
    """Write the page and the tables, and return the page's path."""
    every = tables.all_tables(study)
    _check_replaceable(folder, [table.name + suffix for table in every for suffix in _FORMATS])
    page = _page(study, {table.name: table for table in every}, curves)
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / PAGE, page.encode())  # first, as it marks the folder as a report's
    for table in every:
        for suffix, written in _FORMATS.items():
            path = folder / f"{table.name}{suffix}"
            if table.rows:
                write_atomically(path, written(table).encode())
            else:
                path.unlink(missing_ok=True)  # or an earlier report's would pass for this one's
    return folder / PAGE


def _check_replaceable(folder: Path, table_files: list[str]) -> None:
    """A user's own folder may well be called `report` and hold a `summary.tex`."""
    page = folder / PAGE
    if page.is_file() and _TITLE in page.read_bytes():
        return
    for name in (PAGE, *table_files):
        require(
            not (folder / name).exists(),
            f"{folder / name} is not from an earlier report, and would be lost. Choose another "
            "folder with -o.",
        )


def _page(
    study: Study, named: Mapping[str, tables.ReportTable], curves: Mapping[str, Curve]
) -> str:
    caveats = findings.caveats(study)
    finished = [run for entry in study.entries for run in entry.finished]
    if lost := [run for run in finished if run.run_id not in curves]:
        caveats.append(
            f"The convergence charts lack {findings.counted(lost, 'run')} whose curve.csv "
            "could not be read from the store."
        )
    looks = looks_for(study.algorithms)
    pictures = {
        contest.problem: base64.b64encode(draw_contest(contest, curves, looks)).decode()
        for contest in study.contests
        if any(entry.finished for entry in contest.entries)
    }
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = formats.shown
    return environment.get_template("report.html.jinja").render(
        study=study,
        headline=findings.headline(study),
        verdicts=findings.verdicts(study),
        caveats=caveats,
        tables=named,
        all_problems=tables.ALL_PROBLEMS,
        looks=looks,
        pictures=pictures,
    )
