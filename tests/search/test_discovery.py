"""Registration, and the three routes by which plugins arrive."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from neuroevo import Mutation, NeuroevoError, register
from neuroevo.search import discovery, recipe_files, registry
from neuroevo.search.discovery import discover
from neuroevo.tasks.plan import plan_for

EXAMPLE = Path(__file__).parents[1] / "example_plugin"
CAUCHY = (EXAMPLE / "neuroevo_cauchy" / "operators.py").read_text()


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    """What a test registers is forgotten after it."""
    assert discover() == {}
    for module, name in (
        (registry, "_registered"),
        (discovery, "_attempted"),
        (discovery, "_broken"),
    ):
        monkeypatch.setattr(module, name, getattr(module, name).copy())
    yield
    forget_installed_packages()


def forget_installed_packages():
    for cached in (
        discovery._installed_modules,
        discovery.config_packages,
        recipe_files.options,
        recipe_files.compose,
    ):
        cached.cache_clear()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a package of recipes on the path, as pip would leave it."""

    def installed(name, files):
        metadata = {
            "METADATA": f"Name: {name}\nVersion: 1\n",
            "entry_points.txt": f"[neuroevo.recipes]\n{name} = {name}\n",
        }
        for folder, texts in (
            (name, {"__init__.py": ""} | files),
            (f"{name}-1.dist-info", metadata),
        ):
            for file, text in texts.items():
                (tmp_path / folder / file).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / folder / file).write_text(text)
        monkeypatch.syspath_prepend(tmp_path)
        forget_installed_packages()

    return installed


class Plain(Mutation):
    def mutate(self, offspring, search):
        return offspring


@pytest.mark.parametrize(
    ("name", "plugin", "message"),
    [
        ("none", Plain, "Cannot register the name"),
        ("a-b", Plain, "Cannot register the name"),
        ("new", dataclass(type("Kindless", (), {})), "has no kind"),
        ("new", Plain, "not a dataclass"),
        ("new", dataclass(type("Idle", (Mutation,), {})), "Define mutate"),
        ("new", dataclass(type("Use", (Plain,), {"__annotations__": {"use": int}})), "reserved"),
        ("greedy", dataclass(type("Second", (Plain,), {})), "twice: by .*Greedy and by .*Second"),
    ],
)
def test_a_bad_registration_is_refused(name, plugin, message):
    with pytest.raises(NeuroevoError, match=message):
        register(name)(plugin)


def test_a_plugin_file_is_imported_once(tmp_path):
    (file := tmp_path / "my plugin.py").write_text(CAUCHY)
    assert discover([file, file]) == discover([file]) == {}
    assert registry.build("cauchy", {"scale": 2}, "mutation").scale == 2


@pytest.mark.parametrize("fault", ["import absent", "raise SystemExit(2)", "def"])
def test_a_broken_file_is_named_and_leaves_nothing_behind(tmp_path, fault):
    (broken := tmp_path / "broken.py").write_text(CAUCHY + fault)
    (sound := tmp_path / "sound.py").write_text(CAUCHY)
    assert list(discover([broken, sound])) == [str(broken)]
    with pytest.warns(UserWarning, match="broken.py is broken"):
        assert plan_for("de", {"mutation": {"use": "cauchy"}}).recipe.label == "de[mutation=cauchy]"


def test_a_file_that_is_missing_or_takes_a_used_name_is_an_error(tmp_path):
    with pytest.raises(NeuroevoError, match="does not exist"):
        discover([tmp_path / "absent.py"])
    (file := tmp_path / "clash.py").write_text(CAUCHY.replace('"cauchy"', '"pso"'))
    with pytest.raises(NeuroevoError, match="registered twice"):
        discover([file])


def test_an_outside_recipe_builds_on_ours_beside_a_broken_package(install):
    recipe = "defaults: [de, _self_]\nalgorithm: {name: mine, settings: {binomial: {rate: 1e-1}}}"
    install("sound_recipes", {"algorithm/mine.yaml": recipe, "algorithm/torn.yaml": "a: ["})
    install("broken_recipes", {"__init__.py": "import absent"})
    with pytest.warns(UserWarning, match="broken_recipes is broken"):
        assert plan_for("mine").describe()["crossover"] == {"use": "binomial", "rate": 0.1}
    with pytest.raises(NeuroevoError, match=r"torn\.yaml is not a YAML mapping"):
        recipe_files.compose("torn")


def test_a_recipe_defined_twice_is_an_error(install):
    install("clashing_recipes", {"algorithm/de.yaml": "algorithm: {name: de}"})
    with pytest.raises(NeuroevoError, match="'de' is defined twice"):
        plan_for("de")


@pytest.mark.slow
def test_the_installed_example_package_adds_an_operator_and_a_recipe(tmp_path):
    source, site = shutil.copytree(EXAMPLE, tmp_path / "source"), tmp_path / "site"

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=environment, check=True)

    python("-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source)
    python(
        "-c",
        "import neuroevo.testing; neuroevo.testing.check_operator('cauchy'); "
        "assert neuroevo.minimize(sum, [(1, 2)] * 2, 'cauchy_de', seed=0).fun < 2.01",
    )
    python(Path(sys.executable).with_name("neuroevo"), "algorithm=cauchy_de", "problem=lin_lee")
    (config,) = (tmp_path / "outputs").rglob("config.json")
    assert json.loads(config.read_text())["mutation"] == {"use": "cauchy", "scale": 0.05}
