"""The few lines that end a sweep."""

from __future__ import annotations

from neuroevo.analysis.report import findings, tables
from neuroevo.analysis.report.formats import as_plain_text
from neuroevo.analysis.report.study import Study

_COLUMNS = (
    "algorithm",
    "finished",
    "failed",
    "median",
    "q1",
    "q3",
    "at target",
    "evaluations",
    "seconds",
)


def short_form(study: Study) -> str:
    """Medians, verdicts and caveats, for a terminal."""
    summary = tables.summary(study)
    parts = [findings.headline(study)]
    for contest in study.contests:
        rows = summary.about(contest.problem)
        title = f"{contest.problem}: {contest.described or 'no finished run'}"
        if contest.race is not None:
            title += f", ranked by {contest.ranked_by}"
        parts.append(f"{title}\n{as_plain_text(rows.only(_COLUMNS))}")
    parts.append("\n".join(findings.verdicts(study)))
    parts.append("\n".join(f"Note: {caveat}" for caveat in findings.caveats(study)))
    return "\n\n".join(part for part in parts if part)
