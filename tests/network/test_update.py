"""`step`, rest points, linear models and the bridges, against free runs and known answers."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

from neuroevo import NeuroevoError
from tests import reference
from tests.models import from_equation, plain_run, random_model, random_record

MODELS = {
    "lags": {"lags": [[0, 2], [1], [1, 3]]},
    "no memory": {"lags": [[0], [0], []]},
    "no input": {"inputs": (), "lags": [[1, 2]], "seed": 1},
    "states": {"lags": [[0], [0], []], "states": 3, "innovation_lags": [1], "warmup": 6},
    "both": {
        "lags": [[0, 2], [1], [1, 3], [2]],
        "outputs": ("y.1", "w"),
        "fixed": [(1, 4, 0, 0.5)],
        "states": 2,
        "innovation_lags": [1, 2],
        "warmup": 7,
        "density": 0.8,
    },
}


@pytest.fixture(params=MODELS)
def model(request):
    return random_model(**MODELS[request.param])


def middle(model):
    return model.scaling.centre[: len(model.input_names)] + 0.1


def test_steps_from_a_warm_up_are_the_free_run(model):
    inputs, outputs = random_record(model)
    state = model.observe(inputs[:6], outputs[:6])
    for k in range(6, 9):
        state = model.observe(inputs[k], outputs[k], state)
    before, run = state.copy(), []
    model.step(state, inputs[9])
    assert (state == before).all()
    for row in inputs[9:]:
        state, now = model.step(state, row)
        run.append(now)
    assert_allclose(run, plain_run(model, inputs, outputs[:9])[9:])


def test_a_rest_point_is_where_a_free_run_ends(model):
    rest = model.equilibrium(middle(model))
    run = model.simulate(np.tile(middle(model), (500, 1)), random_record(model)[1][:8])
    assert rest.stable
    assert_allclose(rest.outputs, run[-1])
    assert_allclose(model.step(rest.state, rest.inputs)[0], rest.state, atol=1e-12)


def test_the_linear_model_has_the_derivatives_of_step(model):
    rest, linear = model.equilibrium(middle(model)), model.linearize(middle(model))
    size = len(rest.state)
    expected = reference.jacobian(
        lambda v: np.concatenate(model.step(v[:size], v[size:])), np.append(rest.state, rest.inputs)
    )
    assert_allclose(np.block([[linear.A, linear.B], [linear.C, linear.D]]), expected, atol=1e-8)
    assert linear.dt == 0.25


def test_casadi_and_python_control_do_what_step_does(model):
    control = pytest.importorskip("control")
    pytest.importorskip("casadi")
    inputs, outputs = random_record(model)
    state, function = model.observe(inputs[:8], outputs[:8]), model.to_casadi()
    expected, times = model.simulate(inputs, outputs[:8])[8:], 0.25 * np.arange(32)
    given = inputs[8:].T if model.input_names else 0
    response = control.input_output_response(model.to_control(), times, given, state, squeeze=False)
    assert_allclose(response.outputs.T, expected)
    for row, wanted in zip(inputs[8:], expected, strict=True):
        assert_allclose(model.step(state, row)[1], wanted)  # which takes CasADi's own arrays
        state, now = function(state, row)
        assert_allclose(now.full().ravel(), wanted)


def test_a_static_model_has_bridges_and_no_state():
    pytest.importorskip("casadi")
    model = random_model()
    assert_allclose(float(model.to_casadi()([2, 1.5])), model.predict([[2, 1.5]]))
    with pytest.raises(NeuroevoError, match="static"):
        model.step([], [2, 1.5])


def test_an_unstable_rest_point_is_found():
    model = from_equation({("y", 1): 1.2, ("u", 1): 0.1})
    rest = model.equilibrium([1.0])
    assert not rest.stable
    assert_allclose(rest.outputs, [-0.5])
    assert_allclose(model.equilibrium(outputs=[1]).inputs, [-2])


def test_a_slow_model_with_a_long_dead_time_has_its_gain():
    model = from_equation({("y", 1): 1 - 1e-5, ("u", 300): 2e-5})
    assert_allclose(model.equilibrium([0.7]).outputs, [1.4], rtol=1e-7)
    assert model.linearize([0.7]).A.shape == (301, 301)


def test_an_integrator_rests_only_at_the_input_that_balances_it():
    model = from_equation({("y", 1): 1.0, ("u", 1): 0.1}, constant=-0.05)
    with pytest.raises(NeuroevoError, match=r"no rest point at u = 1\. It may integrate"):
        model.equilibrium([1.0])
    with pytest.warns(UserWarning, match="whole range of rest points"):
        model.equilibrium([0.5])
    rest = model.equilibrium(outputs=[1.5])
    assert_allclose([rest.inputs, rest.outputs], [[0.5], [1.5]])
    assert np.abs(np.linalg.eigvals(model.linearize(outputs=[1.5]).A)).max() == pytest.approx(1)


def test_several_rest_points_are_all_named():
    model = from_equation({("u", 1): 0.1}, tanh=[(1.5, {("y", 1): 4.0})])
    with pytest.warns(UserWarning, match=r"several rest points at u = 1\..*\(unstable\)"):
        rest = model.equilibrium([1.0])
    found = sorted((each.outputs[0], each.stable) for each in (rest, *rest.others))
    brackets = (-2, -0.5), (-0.5, 0.5), (0.5, 2)
    roots = [brentq(lambda y: 0.1 + 1.5 * np.tanh(4 * y) - y, *each) for each in brackets]
    assert_allclose(found, np.column_stack([roots, [True, False, True]]))
    assert rest.stable
    assert np.abs(np.linalg.eigvals(model.linearize(rest.others[-1]).A)).max() > 1


def test_a_rest_point_far_from_the_data_is_said_to_be():
    model = from_equation({("y", 1): 0.999, ("u", 1): 0.1})
    with pytest.warns(UserWarning, match="far outside the training range"):
        assert_allclose(model.equilibrium([1.0]).outputs, [100])
    with warnings.catch_warnings(action="error"):
        model.equilibrium([0.01])


def test_wrong_sizes_are_refused_and_a_pickle_holds_no_cache():
    model = random_model(**MODELS["lags"])
    state = model.equilibrium(middle(model)).state
    with pytest.raises(NeuroevoError, match="state of this model must be 6 numbers, not 5"):
        model.step(state[1:], [1, 2])
    with pytest.raises(NeuroevoError, match="inputs of this model must be 2 numbers"):
        model.step(state, [1])
    with pytest.raises(NeuroevoError, match="starts with 3 complete rows"):
        model.observe(*random_record(model, 2))
    assert b"Program" not in pickle.dumps(model)
    assert repr(model) == "<Model (u, v) -> (y): 50 parameters, 0 states, longest lag 3>"
