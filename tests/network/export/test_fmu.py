import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.models import HOSTILE, random_model, random_record, with_category
from tests.network.export.runners import needs

fmpy = pytest.importorskip("fmpy")
pytestmark = needs("cc")
STATES = {"states": 2, "innovation_lags": [1], "warmup": 6}


def exported(model, folder, **options):
    from fmpy.validation import validate_fmu

    path = str(model.export(folder / "2nd plant.fmu", **options).path)
    assert validate_fmu(path) == []
    return path


def simulated(path, model, inputs, **options):
    times = 0.25 * np.arange(len(inputs))
    table = np.rec.fromarrays([times, *inputs.T], names=["time", *model.input_names])
    return fmpy.simulate_fmu(path, stop_time=times[-1], input=table, **options)["y"]


def from_rest(model, rest, inputs):
    past = np.tile(rest.inputs, (300, 1))
    return model.simulate(np.vstack([past, inputs]), np.full(300, rest.outputs[0]))[300:]


@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-10), ("float32", 1e-5)])
def test_it_simulates_as_the_model_does_from_a_given_operating_point(
    precision, tolerance, tmp_path
):
    model = random_model(lags=[[1, 2], [1], [1]], **STATES)
    rest, (inputs, _) = model.equilibrium([1.7, 2.2]), random_record(model)
    start = {"u_start": 1.7, "v_start": 2.2, "y_start": rest.outputs[0]}
    path = exported(model, tmp_path, precision=precision)
    expected = from_rest(model, rest, inputs)
    assert_allclose(simulated(path, model, inputs, start_values=start), expected, atol=tolerance)
    finer = simulated(path, model, inputs, start_values=start, output_interval=0.05)
    assert_allclose(finer, np.repeat(expected, 5)[: len(finer)], atol=tolerance)


def test_by_default_it_starts_at_rest_with_no_input_and_waits_for_a_direct_one(tmp_path):
    model = random_model(lags=[[0, 1], [1], [1]], centre=0.3, **STATES)
    inputs, _ = random_record(model)
    expected = from_rest(model, model.equilibrium([0, 0]), inputs)
    found = simulated(exported(model, tmp_path), model, inputs)
    assert_allclose(found, [expected[0], *expected[:-1]])


def test_a_static_model_takes_a_category_as_an_enumeration(tmp_path):
    model = with_category(HOSTILE[:3], name=HOSTILE[2])
    path = exported(model, tmp_path)
    category = fmpy.read_model_description(path).modelVariables[1]
    assert [item.name for item in category.declaredType.items][:2] == list(HOSTILE[:2])
    found = fmpy.simulate_fmu(path, start_values={"u": 2, category.name: 2, "v": 1}, stop_time=1)
    assert_allclose(found["y"], model.predict([[2, 0, 1, 0, 1]])[0])


def test_without_a_compiler_it_holds_the_sources_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.warns(UserWarning, match="only its sources"):
        path = exported(random_model(inputs=(), lags=[[1]]), tmp_path)
    folders = {name.split("/")[0] for name in zipfile.ZipFile(path).namelist()}
    assert folders == {"sources", "modelDescription.xml"}
