"""`neuroevo report`: which algorithm wins, as a page and as tables."""

from __future__ import annotations

import argparse
import math
from pathlib import Path

from neuroevo.analysis.report import tables
from neuroevo.analysis.report.formats import as_plain_text
from neuroevo.analysis.report.short import short_form
from neuroevo.analysis.report.study import build_study
from neuroevo.cli.parser import Parser
from neuroevo.tracking.messages import say
from neuroevo.tracking.store import open_client
from neuroevo.tracking.stored_runs import fetch_curves, latest_sweep, sweep_runs


def main(arguments: list[str]) -> int:
    """Run the subcommand."""
    options = _parser().parse_args(arguments)
    client = open_client()
    if options.list:
        say(as_plain_text(tables.sweeps(sweep_runs(client, None))))
        return 0
    runs = sweep_runs(client, None if options.all else options.sweep or [latest_sweep(client)])
    study = build_study(runs, options.metric, dict(options.target))
    say(short_form(study))

    # This loads matplotlib, and the verdict need not wait for that.
    from neuroevo.analysis.report.page import write_report

    finished = [run for entry in study.entries for run in entry.finished]
    page = write_report(study, fetch_curves(finished, client), options.output)
    say(f"\nWrote {page}, and beside it the tables as Markdown, CSV and LaTeX.")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="neuroevo report",
        description="Compare the algorithms of the latest sweep, in one HTML page and in tables.",
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--sweep", nargs="+", action="extend", metavar="ID", help="read these sweeps instead"
    )
    which.add_argument("--all", action="store_true", help="read every sweep")
    which.add_argument("--list", action="store_true", help="list the sweeps, and write nothing")
    parser.add_argument(
        "--metric",
        help="what to compare, lower being better (default: the error that judges each problem)",
    )
    parser.add_argument(
        "--target",
        type=_target,
        action="append",
        default=[],
        metavar="[PROBLEM=]VALUE",
        help="count the runs whose metric is at most this; may be given for each problem",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("report"),
        metavar="FOLDER",
        help="default: report",
    )
    return parser


def _target(text: str) -> tuple[str | None, float]:
    problem, _, number = text.rpartition("=")
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise argparse.ArgumentTypeError(f"{number!r} is no number. Write 0.01 or lin_lee=0.01")
    return problem or None, value
