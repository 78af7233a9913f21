import pickle
import sys

import numpy as np
import pytest

from neuroevo import NeuroevoError
from neuroevo.fit import fit
from neuroevo.tasks.function_problems import Bbob, UserFunction
from neuroevo.tasks.plan import plan_from_arguments

SOURCE = "CENTRE = 1.5\nbowl = lambda x: ((x - CENTRE) ** 2).sum(axis=-1)\nother = bowl\n"


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "f.py").write_text(SOURCE)
    return {"file": str(tmp_path / "f.py"), "name": "bowl", "bounds": [-5, 5], "dimensions": 3}


def solved(problem):
    """The result of a run, after checking that a checkpoint of it leads to the same point."""
    plan, saved = plan_from_arguments("cmaes", generations=60), []
    whole = fit(problem.load(), plan, 0, [lambda run: saved.append(pickle.dumps(run))]).result
    resumed = fit(problem.load(), plan, 0, checkpoint=pickle.loads(saved[9])).result
    assert resumed["x"] == whole["x"]
    return whole


@pytest.mark.parametrize("batched", [False, True])
def test_a_function_from_a_file(settings, batched):
    np.testing.assert_allclose(solved(UserFunction(**settings, batched=batched))["x"], 1.5, 1e-4)


def test_a_function_from_a_module():
    problem = UserFunction(module="scipy.optimize", name="rosen", bounds=[[0, 2], [-1, 3]])
    np.testing.assert_allclose(solved(problem)["x"], 1, atol=1e-3)


def test_the_fingerprint_follows_source_name_and_bounds_but_not_the_path(settings, tmp_path):
    def fingerprint(**changes):
        return UserFunction(**settings | changes).load().fingerprint()

    (tmp_path / "same.py").write_text(SOURCE)
    (tmp_path / "edited.py").write_text(SOURCE.replace("1.5", "2.5"))
    assert fingerprint(file=str(tmp_path / "same.py")) == fingerprint()
    changes = [{}, {"file": str(tmp_path / "edited.py")}, {"name": "other"}, {"bounds": [-5, 4]}]
    assert len({fingerprint(**change) for change in changes}) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"file": None}, "needs a file"),
        ({"bounds": None}, "needs a file"),
        ({"file": "absent.py"}, "absent.py does not exist"),
        ({"file": None, "module": "absent"}, "Cannot import absent"),
        ({"name": "bowel"}, "Choose from: bowl, other"),
        ({"dimensions": None}, "for each variable"),
        ({"bounds": [[0, 1], [0, 1]]}, "2 pairs for 3 dimensions"),
    ],
)
def test_bad_settings(settings, change, message):
    with pytest.raises(NeuroevoError, match=message):
        UserFunction(**settings | change).load()


def test_bbob_reports_the_gap_to_the_optimum():
    ioh = pytest.importorskip("ioh")
    result = solved(Bbob(function=1, instance=1, dimensions=3))
    assert 0 <= result["best_value"] < 1e-8
    # The suite's published optimum of this instance.
    assert ioh.get_problem(1, 1, 3)(result["x"]) == pytest.approx(79.48)


def test_bbob_without_ioh_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ioh", None)
    with pytest.raises(NeuroevoError, match=r"neuroevo\[bbob\]"):
        Bbob().load()


def test_a_constrained_problem_from_a_file_continues_from_a_checkpoint(tmp_path):
    (file := tmp_path / "f.py").write_text(
        "from scipy.optimize import NonlinearConstraint\n"
        "def cost(x, centre): return ((x - centre) ** 2).sum()\n"
        "limits = NonlinearConstraint(lambda x: x[0] + x[1], -10, 1.5)\n"
    )
    settings = {"file": str(file), "name": "cost", "bounds": [-5, 5], "dimensions": 2}
    shaped = {"args": [2.2], "constraints": "limits", "integrality": [True, False], "x0": [0, 0]}
    task, saved = UserFunction(**settings, **shaped).load(), []
    plan = plan_from_arguments("portfolio", evaluations=600)
    whole = fit(task, plan, 0, [lambda run: saved.append(pickle.dumps(run))])
    assert whole.result["x"] == pytest.approx([1, 0.5], abs=0.01)
    assert fit(task, plan, 0, checkpoint=pickle.loads(saved[2])).result["x"] == whole.result["x"]
    assert task.fingerprint() != UserFunction(**settings, args=[2.3]).load().fingerprint()
