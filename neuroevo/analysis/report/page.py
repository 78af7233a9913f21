"""Writing a report: one HTML page that needs nothing else, and its tables as files."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from neuroevo.analysis.report import anytime, anytime_tables, findings, formats, tables
from neuroevo.analysis.report.charts import draw_contest, draw_profiles, looks_for
from neuroevo.analysis.report.latex import as_latex
from neuroevo.analysis.report.study import Study
from neuroevo.common.errors import require
from neuroevo.common.files import write_atomically

PAGE = "report.html"
_TITLE = b"<title>neuroevo report</title>"
_FORMATS = {".md": formats.as_markdown, ".csv": formats.as_csv, ".tex": as_latex}
# The files of a report whose page has no links, as version 0.1 wrote it.
_UNLINKED = ("report", "summary", "targets", "ranks", "omnibus", "pairwise", "failures")


def write_report(study: Study, curves: anytime.Curves, folder: Path) -> Path:
    """Write the page and the tables, and return the page's path."""
    profiles = {c.problem: found for c in study.contests if (found := anytime.profile(c, curves))}
    suites = list(anytime.suite_profiles(study, curves))
    every = [
        *tables.all_tables(study),
        anytime_tables.expected_running_times(study, curves),
        anytime_tables.ecdfs(study, [*suites, *profiles.values()]),
    ]
    _check_replaceable(folder, [table.name + suffix for table in every for suffix in _FORMATS])
    page = _page(study, {table.name: table for table in every}, curves, profiles, suites)
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / PAGE, page.encode())  # first, as it says which files are a report's
    for table in every:
        for suffix, written in _FORMATS.items():
            path = folder / f"{table.name}{suffix}"
            if table.rows:
                write_atomically(path, written(table).encode())
            else:
                path.unlink(missing_ok=True)  # or an earlier report's would pass for this one's
    return folder / PAGE


def _check_replaceable(folder: Path, table_files: list[str]) -> None:
    """A user's own folder may well be called `report` and hold a `results.tex`."""
    page = (folder / PAGE).read_bytes() if (folder / PAGE).is_file() else b""
    for name in (PAGE, *table_files):
        linked = f'href="{name}"'.encode() in page
        earlier = _TITLE in page and (linked or Path(name).stem in _UNLINKED)
        require(
            earlier or not (folder / name).exists(),
            f"{folder / name} is not from an earlier report, and would be lost. Choose another "
            "folder with -o.",
        )


def _page(
    study: Study,
    named: Mapping[str, tables.ReportTable],
    curves: anytime.Curves,
    profiles: Mapping[str, anytime.Profile],
    suites: Sequence[anytime.Profile],
) -> str:
    caveats = findings.caveats(study)
    finished = [run for contest in study.contests for run in contest.finished]
    if lost := [run for run in finished if run.run_id not in curves]:
        caveats.append(
            f"The running times and the convergence charts lack {findings.counted(lost, 'run')} "
            "whose curve.csv could not be read from the store."
        )
    looks = looks_for(study.algorithms)
    pictures = {
        contest.problem: draw_contest(contest, curves, profiles.get(contest.problem), looks)
        for contest in study.contests
        if contest.finished
    }
    if suites:
        pictures[tables.ALL_PROBLEMS] = draw_profiles(suites, looks)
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
        pictures={name: base64.b64encode(svg).decode() for name, svg in pictures.items()},
        suffixes=list(_FORMATS),
    )
