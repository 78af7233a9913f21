"""Fit each faulty log with the default recipe, and count false reports on clean ones.

    python -m experiments.raw_logs [--seeds 5] [CASE ...]
    python -m experiments.raw_logs --clean 1000

A seed draws both the log and the search.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np

from experiments.raw_logs.cases import CASES, Case
from experiments.raw_logs.plants import clean_table, open_loop
from neuroevo.analysis.summary import summary
from neuroevo.data.checks import checked
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_for
from neuroevo.tasks.table_problems import Narx, Regression


def solve(case: Case, seed: int) -> tuple[float, str]:
    """The case's figure and summary, from its files and with no setting but the columns."""
    with tempfile.TemporaryDirectory() as folder:
        files = {}
        for role, frame in (("train", case.train), ("test", case.test)):
            if frame is not None:
                files[role] = str(Path(folder, f"{role}.csv"))
                frame.to_csv(files[role], index=False, float_format="%.6g")
        outputs = [name for name in case.train if name.startswith("y")]
        if case.dynamic:
            inputs = [name for name in case.train if name[0] in "uv"]
            problem = Narx(**files, inputs=inputs, outputs=outputs, **case.settings)
        else:
            problem = Regression(**files, outputs=outputs)
        plan = plan_for("auto")
        task = plan.task(problem.load())
    finished = fit(task, plan, seed)
    told = summary(finished.result | {"notes": finished.notes}, task, finished.outcome.solution)
    return case.figure(finished), told


def false_reports(make, seeds) -> dict[str, int]:
    """In how many of these clean datasets each check finds something."""
    pairs = [(given := make(seed)[0], checked(given)) for seed in seeds]
    return {
        "bad cells": sum(given.train[0] is not found.train[0] for given, found in pairs),
        "dead time": sum(any(found.dead_times) for _, found in pairs),
        "feedback": sum(found.feedback is not None for _, found in pairs),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--clean", type=int, metavar="N", help="check N clean logs and tables")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--summaries", action="store_true", help="print each fit's summary")
    given = parser.parse_args()
    if given.clean:
        for kind, make in (("open-loop records", open_loop), ("tables", clean_table)):
            counts = false_reports(make, range(given.first, given.first + given.clean))
            print(f"False reports in {given.clean} {kind}: {counts}")
        return
    print("| Log | Figure | Right | Median | Range | Seeds right |\n|---|---|---|---|---|---|")
    for name in given.cases or CASES:
        figures, n_right = [], 0
        for seed in range(given.first, given.first + given.seeds):
            case = CASES[name](np.random.default_rng(seed))
            figure, told = solve(case, seed)
            figures.append(figure)
            n_right += figure <= case.right and case.says in told
            if given.summaries:
                print(told)
        right = [f"{case.right:g}"] * (case.right < np.inf) + [f'"{case.says}"'] * bool(case.says)
        print(
            f"| {name.replace('_', ' ')} | {case.measures} | {', '.join(right)} | "
            f"{np.median(figures):.3g} | {min(figures):.3g} to {max(figures):.3g} | "
            f"{n_right} of {given.seeds} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
