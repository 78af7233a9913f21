"""What a fit reports, against sums written out by hand."""

from dataclasses import replace

import numpy as np
import pytest

from neuroevo import Dataset, Dynamics, NetworkTask, Record
from neuroevo.fit import Interrupted, fit
from neuroevo.tasks.plan import plan_from_arguments

PLAN = plan_from_arguments("lm", generations=3, network={"nodes": 2})


def record(seed, rows=120):
    rng = np.random.default_rng(seed)
    u, y = rng.uniform(-1, 1, (rows, 1)), np.zeros((rows, 1))
    for k in range(1, rows):
        y[k] = 0.6 * y[k - 1] + u[k - 1] ** 2
    return Record(u, 50 + 10 * y + rng.normal(size=y.shape))


def series(test):
    return Dataset((record(0),), (test,), ("u",), ("y",), Dynamics((None,), (None,), warmup=7))


def test_errors_are_in_the_datas_units_and_leave_out_the_warm_up():
    test = record(1)
    found = fit(series(test), PLAN, 0)
    model, measured = found.outcome.solution, test.outputs[7:, 0]
    one_step = np.mean((model.predict(test.inputs, test.outputs)[7:] - measured) ** 2)
    free_run = np.mean((model.simulate(test.inputs, test.outputs[:7])[7:, 0] - measured) ** 2)
    expected = {
        "test_mse": one_step,
        "test_rmse": one_step**0.5,
        "test_nrmse": one_step**0.5 / np.ptp(record(0).outputs),
        "test_free_run_rmse": free_run**0.5,
    }
    assert {key: found.result[key] for key in expected} == pytest.approx(expected)
    assert found.result["test_outputs"][0]["r2"] == pytest.approx(1 - free_run / measured.var())


@pytest.mark.parametrize("algorithm", ["auto", "debp", "self_evolving"])
def test_the_test_rows_have_no_say_in_the_model(algorithm):
    plan, wild = plan_from_arguments(algorithm, generations=4), record(2, 60)
    tests = record(1), Record(9 * wild.inputs, -1000 * wild.outputs)
    first, second = (fit(series(test), plan, 0).outcome.solution for test in tests)
    np.testing.assert_array_equal(first.weights, second.weights)


def test_the_cross_validated_error_of_a_line_is_that_of_least_squares():
    x, y = np.random.default_rng(0).normal(size=(2, 12, 1))
    plan = plan_from_arguments("lm", network={"nodes": 1, "activations": ["linear"]})
    errors = [
        np.polyval(np.polyfit(np.delete(x, i), np.delete(y, i), 1), x[i]) - y[i] for i in range(12)
    ]
    found = fit(Dataset((Record(x, y),), (), ("x",), ("y",), folds=12), plan, 0)
    assert found.result["cv_rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-3)


def test_ctrl_c_during_cross_validation_keeps_the_finished_model(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    dataset = Dataset((record(0),), (), ("u",), ("y",))
    expected = fit(dataset, PLAN, 0).outcome.solution
    monkeypatch.setattr(NetworkTask, "score_method", interrupt)
    with pytest.raises(Interrupted) as caught:
        fit(replace(dataset, folds=3), PLAN, 0)
    np.testing.assert_array_equal(caught.value.fit.outcome.solution.weights, expected.weights)
