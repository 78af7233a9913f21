"""C for microcontrollers: float32, resets, C++ and the size on an Arm."""

import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

from neuroevo import NeuroevoError
from tests.models import from_equation, random_model, random_record, with_category
from tests.network.export import runners
from tests.network.export.runners import needs

MODELS = {
    "lags": random_model(lags=[[0, 2], [1], [1, 3]]),
    "states": random_model(lags=[[0, 2], [1], [1]], states=3, innovation_lags=[1], warmup=6),
}


def printed(folder, body, compiler="gcc", suffix="c"):
    """The values of y after each `show;` in the body."""
    (folder / f"main.{suffix}").write_text(
        '#include <stdio.h>\n#define PLANT_DECLARE_ONLY\n#include "plant.c"\n'
        '#define show printf("%.17g ", y)\n'
        f"int main(void) {{ plant_state s; double u[] = {{2.1, 1.8}}, y; {body} }}"
    )
    subprocess.run(["gcc", "-c", "plant.c"], cwd=folder, check=True)
    subprocess.run([compiler, f"main.{suffix}", "plant.o", "-lm"], cwd=folder, check=True)
    return np.array(subprocess.check_output([folder / "a.out"]).split(), float)


@pytest.mark.parametrize("runner", [pytest.param(runners.c, marks=needs("gcc")), runners.onnx])
def test_float32_differs_by_about_what_it_reports(runner, tmp_path):
    model = MODELS["states"]
    reported = model.export(tmp_path / "any.c", precision="float32").largest_difference["y"]
    inputs, outputs = random_record(model, 200)
    _, run = runner(model, inputs, outputs, tmp_path, "float32")
    found = np.abs(run - model.simulate(inputs, outputs[:6])[6:]).max()
    assert reported / 10 < found < 2 * reported < 1e-4


def test_the_report_shows_a_model_that_float32_cannot_hold(tmp_path):
    model = random_model(lags=[[0], [1], [1]], centre=1e7)
    assert model.export(tmp_path / "a.c", precision="float32").largest_difference["y"] > 0.1
    with pytest.raises(NeuroevoError, match="which float32 cannot"):
        random_model(centre=1e60, scale=1e60).export(tmp_path / "b.c", precision="float32")


@needs("g++")
@pytest.mark.parametrize("case", MODELS)
def test_both_resets_start_where_they_say_from_cpp(case, tmp_path):
    model = MODELS[case]
    model.export(tmp_path / "plant.c")
    rest = float(model.equilibrium([2.1, 1.8]).outputs[0])
    run = "for (int k = 0; k < 5; k++) { plant_step(&s, u, &y); show; }"
    body = f"plant_reset(&s); {run} y = {rest!r}; plant_reset_to(&s, u, &y); {run}"
    expected = [*model.predict(np.tile([2.1, 1.8], (5, 1))), *[rest] * 5]
    assert_allclose(printed(tmp_path, body, "g++", "cpp"), expected, rtol=1e-11)


@needs("gcc")
def test_the_header_states_the_memory_and_the_operations(tmp_path):
    model = from_equation({("y", 1): 0.5, ("u", 3): 0.1}, tanh=[(0.2, {("y", 1): 1.5})])
    text = model.export(tmp_path / "plant.c").path.read_text()
    assert "4 multiplications, 2 additions and 0 divisions\n//   1 x tanh\n" in text
    (size,) = printed(tmp_path, "y = sizeof s; show;")
    assert f"//   {size:.0f} for a plant_state" in text


@needs("arm-none-eabi-gcc")
def test_float32_links_no_double_routine_on_a_cortex_m4f(tmp_path):
    model = with_category(lags=[[0, 1]] * 5 + [[1]], states=2, innovation_lags=[1])
    text = model.export(tmp_path / "plant.c", precision="float32").path.read_text()
    assert "double" not in text
    symbols, _ = runners.on_cortex_m4f(tmp_path, "plant")
    assert {"tanhf", "sinf", "expf", "logf"} <= set(symbols)
    assert not [name for name in symbols if re.match(r"__aeabi_(d|\w+2d)|__\w+df\d", name)]


def test_save_refuses_the_name_of_an_export(tmp_path):
    with pytest.raises(NeuroevoError, match=r"Call export\("):
        MODELS["lags"].save(tmp_path / "model.c")
    assert not list(tmp_path.iterdir())
