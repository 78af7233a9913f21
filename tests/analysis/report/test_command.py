import csv
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from neuroevo import read_curves, read_runs
from neuroevo.analysis.curve import Curve
from neuroevo.analysis.report.page import write_report
from neuroevo.analysis.report.study import build_study
from neuroevo.cli.report import main
from neuroevo.common.errors import NeuroevoError
from neuroevo.tracking.store import open_client, run_folder
from neuroevo.tracking.stored_runs import sweep_runs
from tests.analysis.report.made_up import run, seeds, store

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
MARKUP = "<b id=injected>$\\x$ 温</b>"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Two sweeps: s1 on a function, and s2 of three algorithms on a plant, with one crash."""
    client = open_client(f"sqlite:///{tmp_path_factory.mktemp('störe #1')}/mlflow.db", create=True)
    runs = [
        run("de", None, seed, "sphere", metrics={"best_value": value})
        for seed, value in enumerate([-2, 0, 0])
    ]
    for name, scale in (("de", 1), ("pso", 10), (MARKUP, 100)):
        values = [scale * (1 + seed / 10) for seed in range(7)]
        runs += seeds(name, values, sweep="s2", metrics={"n_parameters": scale})
    runs[-1] = run(MARKUP, None, 6, status="FAILED", sweep="s2", failure=MARKUP)
    ids = store(client, runs)
    shutil.rmtree(run_folder(client, ids[0]))
    client.set_tag(ids[1], "also_in.s0", "true")
    client.delete_run(store(client, [run("deleted", 0, 0, sweep="s3")])[0])
    store(client, [run("foreign", 0, 0, sweep="s4", format="other")])
    return client


@pytest.fixture(autouse=True)
def in_store(client, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    monkeypatch.chdir(tmp_path)


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def test_the_latest_sweep_becomes_a_page_and_tables(capsys):
    assert main([]) == 0
    assert "On plant, de is significantly better than all others." in capsys.readouterr().out
    found = [(r["algorithm"], float(r["median"]), r["failed"]) for r in rows("report/summary.csv")]
    assert found == [("de", 1.3, "0"), ("pso", 13, "0"), (MARKUP, 125, "1")]
    names = ["results", "summary", "targets", "ranks", "omnibus", "pairwise", "failures"]
    names += ["ert", "ecdf"]
    files = {f"{name}.{kind}" for name in names for kind in ("md", "csv", "tex")}
    assert {path.name for path in Path("report").iterdir()} == {"report.html", *files}
    page = Path("report/report.html").read_text(encoding="utf-8")
    assert "<b id" not in page and "&lt;b id=injected&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+:|#|[^"]*)', page)) == {"data:", "#", *files}
    assert "charts lack" not in page


def test_sweeps_metric_target_and_folder_can_be_chosen():
    main(["--all", "--target", "0", "--target", "plant=1.15", "-o", "a/b"])
    assert [row["reached"] for row in rows("a/b/targets.csv")] == ["2", "0", "0", "3"]
    main(["--sweep", "s1", "s1", "--metric", "seconds", "-o", "a/b"])
    assert [(r["finished"], r["median"]) for r in rows("a/b/summary.csv")] == [("3", "0.5")]
    assert not Path("a/b/pairwise.csv").exists()
    assert "charts lack 1 run " in Path("a/b/report.html").read_text(encoding="utf-8")


def test_sweeps_are_listed(capsys):
    main(["--list"])
    lines = capsys.readouterr().out.splitlines()[1:]
    assert [line.split()[:2] for line in lines] == [["s0", "1"], ["s1", "3"], ["s2", "21"]]


@pytest.mark.parametrize("sweep", ["s9", "it's"])
def test_an_unknown_sweep_is_refused_and_nothing_is_written(sweep):
    with pytest.raises(NeuroevoError, match="--list"):
        main(["--sweep", sweep])
    assert not Path("report").exists()


def test_a_bad_flag_gets_one_line():
    with pytest.raises(NeuroevoError, match=r"'low' is no number.* See neuroevo report --help"):
        main(["--target", "low"])


def test_a_run_that_a_resumed_sweep_took_over_stays_in_its_first_sweep(client):
    assert [run.tag("sweep") for run in sweep_runs(client, ["s0"])] == ["s0"]
    assert len(sweep_runs(client, ["s0", "s1"])) == 3


def test_every_page_of_runs_is_read(client, monkeypatch):
    search = client.search_runs
    monkeypatch.setattr(client, "search_runs", lambda *a, **k: search(*a, **k, max_results=5))
    assert len(sweep_runs(client, None)) == 24


def test_the_short_report_loads_no_heavy_library():
    code = (
        "import sys, neuroevo.analysis.report.short;"
        "sys.exit(bool({'matplotlib', 'scipy', 'numba', 'pandas'} & sys.modules.keys()))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_the_page_shows_in_a_browser(browser):
    main(["--all"])
    browser.get(Path("report/report.html").absolute().as_uri())
    assert "de is significantly better" in browser.find_element("id", "verdicts").text
    assert MARKUP in browser.find_element("tag name", "figcaption").text
    assert not browser.find_elements("id", "injected")
    widths = browser.execute_script("return [...document.images].map(i => i.naturalWidth)")
    assert len(widths) == 2 and min(widths) > 0
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


@pytest.mark.parametrize("name", ["report.html", "summary.tex", "failures.csv"])
def test_a_users_own_file_in_the_folder_is_not_lost(name):
    (folder := Path("report")).mkdir()
    (folder / name).write_text("mine")
    with pytest.raises(NeuroevoError, match="would be lost"):
        main([])
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [(name, "mine")]


def test_a_users_own_table_beside_an_earlier_report_is_not_lost():
    (folder := Path("report")).mkdir()
    (folder / "report.html").write_text("<title>neuroevo report</title>")
    (folder / "summary.tex").write_text("of version 0.1")
    (folder / "results.tex").write_text("mine")
    with pytest.raises(NeuroevoError, match=r"results\.tex .* would be lost"):
        main([])
    (folder / "results.tex").unlink()
    main([])
    assert "pso" in (folder / "summary.tex").read_text(encoding="utf-8")


def test_runs_and_curves_are_read_as_data_frames():
    runs = read_runs()
    assert runs.groupby("algorithm").error.median().to_dict() == {"de": 1.3, "pso": 13, MARKUP: 125}
    assert runs.seed.tolist() == [*range(7)] * 3
    assert runs.status.value_counts().to_dict() == {"FINISHED": 20, "FAILED": 1}
    assert read_runs("s1").best_value.tolist() == [-2, 0, 0]
    assert len(read_runs("all")) == len(read_runs(["s1", "s2"])) == 24
    curves = read_curves("s1")  # the first run's files are gone
    found = curves[["seed", "generation", "evaluations", "error"]].to_numpy().tolist()
    assert found == [[1, 0, 20, 99], [1, 1, 1000, 0], [2, 0, 20, 99], [2, 1, 1000, 0]]


@pytest.mark.parametrize("sweep", [3, [], "s9"])
def test_a_data_frame_of_no_sweep_is_refused(sweep):
    with pytest.raises(NeuroevoError, match="--list"):
        read_runs(sweep)


def test_a_page_is_written_where_runs_failed_diverged_or_never_improved():
    runs = [run("de", None, 0, "crashed", "FAILED"), run("de", None, 0, "diverged")]
    runs += [run("de", 0, 0, "flat"), run("ga", None, 0, "flat", "FAILED")]
    runs += [run("de", None, 0, f"bbob:f{n}_i1_d2", metrics={"best_value": 1e3}) for n in (1, 2)]
    curves = {
        each.run_id: Curve(np.array([20.0]), np.array([0.1]), np.array([error]))
        for each, error in zip(runs, [0, np.inf, 0, 0, 1e3, 1e3], strict=True)
    }
    write_report(build_study(runs), curves, Path("report"))
    found = [row["ert"] for row in rows("report/ert.csv") if not row["problem"].startswith("bbob")]
    assert found == ["20.0", "inf"]
