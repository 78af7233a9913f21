"""The manual works as written: its commands and code run, and its links lead somewhere.

A page's `sh` and `python` blocks run in order, in a folder that holds only `train.csv`,
`test.csv` and `data.csv`. The Python blocks share their names. On the line before a block,
`<!-- file: NAME -->` saves it as that file instead, and `<!-- not run -->` skips it.
"""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import neuroevo
from neuroevo.search import discovery, registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- (?:file: (?P<file>\S+)|(?P<skipped>not run)) -->\n)?"
    r"```(?P<language>\w*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")


def steps_of(page):
    """The page's blocks, each as Python code that carries it out."""
    steps = []
    for block in BLOCK.finditer(page.read_text(encoding="utf-8")):
        file, language, text = block["file"], block["language"], block["text"]
        if file:
            steps.append(f"_Path({file!r}).parent.mkdir(parents=True, exist_ok=True)")
            steps.append(f"_Path({file!r}).write_text({text!r}, encoding='utf-8')")
        elif language == "sh" and not block["skipped"]:
            steps.append(f"_run(['bash', '-e', '-o', 'pipefail', '-c', {text!r}], check=True)")
        elif language == "python" and not block["skipped"]:
            steps.append(text)
    return steps


def write_data(folder):
    rng = np.random.default_rng(0)
    for name in ("train.csv", "test.csv"):
        u, y = rng.uniform(-1, 1, 300), np.zeros(300)
        for k in range(1, 300):
            y[k] = 0.7 * y[k - 1] + np.tanh(u[k - 1])
        pd.DataFrame({"u": u, "y": y + rng.normal(0, 0.01, 300)}).to_csv(folder / name, index=False)
    cement, water, age = rng.uniform([150, 120, 1], [500, 240, 90], (200, 3)).T
    strength = 5 * cement / water * np.log1p(age) + rng.normal(0, 1, 200)
    table = {"cement": cement, "water": water, "age": age, "strength": strength}
    pd.DataFrame(table).to_csv(folder / "data.csv", index=False)


def run_page(page, folder):
    write_data(folder)
    imports = ["from pathlib import Path as _Path", "from subprocess import run as _run"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        [sys.executable, "-c", "\n".join(imports + steps_of(page))],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for file, anchor in LINK.findall(prose_of(page)):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append((file, anchor))
    return broken


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if steps_of(page)], ids=lambda p: p.name)
def test_a_page_runs_without_error_or_stray_warning(page, tmp_path):
    done = run_page(page, tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not re.search(r"\wWarning: |Traceback", done.stderr), done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_images_resolve(page):
    assert broken_links(page) == []


def test_the_api_reference_is_current_and_complete():
    writer = runpy.run_path(str(ROOT / "docs" / "write_api.py"))
    written = writer["PAGE"].read_text(encoding="utf-8")
    assert written == writer["page"](), "Run `make api`."
    assert set(neuroevo.__all__) <= set(re.findall(r"^### (\w+)$", written, re.MULTILINE))


def quoted_in(name):
    return set(re.findall(r"`([^`]+)`", prose_of(ROOT / "docs" / name)))


def test_every_built_in_recipe_operator_and_strategy_is_described():
    discovery.discover()
    plugins = registry.registered().items()
    names = {name for name, plugin in plugins if plugin.__module__.startswith("neuroevo_plugins.")}
    names |= {file.stem for file in ROOT.glob("conf/algorithm/*.yaml")}
    assert {"de", "nsga2", "single"} <= names <= quoted_in("algorithms.md")


def test_every_setting_is_described():
    config = yaml.safe_load((ROOT / "conf" / "config.yaml").read_text(encoding="utf-8"))
    keys = {key for choice in config.pop("defaults")[1:] for key in choice if "/" not in key}
    del config["hydra"]
    for key, section in config.items():
        keys |= {f"{key}.{name}" for name in section} if isinstance(section, dict) else {key}
    keys -= {f"algorithm.{section}" for section in config}  # a recipe's defaults for these
    assert {"seed", "strategy", "objective.folds"} <= keys <= quoted_in("configuration.md")


def test_the_architecture_names_files_that_exist():
    paths = {name for name in quoted_in("architecture.md") if re.fullmatch(r"\w+/[\w/.]*", name)}
    roots = (ROOT, ROOT / "neuroevo")
    real = [re.sub("^plugins/(?!neuroevo)", "plugins/neuroevo_plugins/", path) for path in paths]
    assert "network/update.py" in real
    assert [path for path in real if not any((root / path).exists() for root in roots)] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / file for file, _ in LINK.findall(prose_of(PAGES[0]))}
    assert set(PAGES[1:]) <= linked


def test_a_faulty_page_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `good` title\n[here](#a-good-title), [gone](page.md#gone), ![lost](lost.png)\n"
        "<!-- not run -->\n```sh\ntouch skipped\n```\n"
        "<!-- file: a/b.txt -->\n```text\nsaved\n```\n"
        "```sh\ncat a/b.txt\nfalse | true\necho too far\n```\n"
    )
    done = run_page(page, tmp_path)
    assert (done.returncode, done.stdout) == (1, "saved\n")
    assert not (tmp_path / "skipped").exists()
    assert broken_links(page) == [("page.md", "gone"), ("lost.png", "")]
