"""What the summary says of models whose faults are known, and how bad cells are scored."""

from dataclasses import replace

import numpy as np
import pytest

from experiments.raw_logs.plants import closed_loop, lag, series, steps, table
from neuroevo.analysis import scoring
from neuroevo.analysis.summary import summary
from neuroevo.data.dataset import Record
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_for
from tests.models import plain_run, random_model, random_record

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (400, 3))
NOISE = RNG.normal(0, 0.02, 400)
CURVED = 3 * X[:, 0] ** 2 + X[:, 1] + NOISE


def told(dataset, **network):
    plan = plan_for("lm", {"network": {"nodes": 3, **network}, "budget": {"generations": 40}})
    finished = fit(task := plan.task(dataset), plan, 0)
    return summary(finished.result | {"notes": finished.notes}, task)


def split(dataset, at=300):
    (whole,) = dataset.train
    return replace(dataset, train=(whole.rows(slice(at)),), test=(whole.rows(slice(at, None)),))


def test_a_good_model_gets_its_inputs_ranked_and_no_warning():
    text = told(split(table(X, CURVED)))
    assert "Warning" not in text and "outside" not in text
    shares = text.split("Inputs by effect: ")[1].split()
    assert shares[:6:2] == ["x0", "x1", "x2"]
    assert int(shares[1].rstrip("%,")) == pytest.approx(100 * 0.8 / (0.8 + 1 / 3), abs=6)


def test_a_model_of_noise_is_no_better_than_the_mean():
    text = told(split(table(X, NOISE)))
    assert "no better than the mean" in text and "check the columns" in text


def test_a_series_that_is_fitted_as_a_table_is_told_so():
    assert "use --dynamic" in told(split(table(X[:, :1], lag(X[:, 0], 0.7))))


def test_only_a_nonlinear_model_is_no_better_than_the_linear_one():
    dataset = split(table(X, X.sum(axis=1)))
    assert "close to linear" in told(dataset)
    assert "Warning" not in told(dataset, activations=["linear"])


@pytest.mark.parametrize(("rows", "value", "is_said"), [(1, 1.3, False), (30, 1.8, True)])
def test_only_test_data_well_outside_the_range_is_mentioned(rows, value, is_said):
    x = X.copy()
    x[-rows:, 1] = value
    text = told(split(table(x, 3 * x[:, 0] ** 2 + x[:, 1] + NOISE)))
    assert ("outside the training range: x1 spans" in text) == is_said


def test_outliers_of_the_test_data_count_and_are_named():
    text = told(split(table(X, CURVED + 30 * (np.arange(400) == 349))))
    assert "comes from 1 row(s) that may be outliers (350). Without them it is 0.0" in text


def test_an_unstable_plant_under_control_is_judged_one_step_ahead():
    rng = np.random.default_rng(0)
    u, y = closed_loop(rng, 1500, lambda e: 3 * e[-1] + 0.1 * e.sum(), 1.05, disturbance=0)
    text = told(split(series(u, y), 1200), activations=["linear"])
    assert "under control" in text and "The model is unstable, with a pole of size 1.0" in text
    assert "Test, one step" in text and "RMSE in free run" in text and "Warning" not in text


def test_no_line_grows_with_the_records():
    u = steps(np.random.default_rng(0), 100, 5)
    y = lag(u, 0.5) + NOISE[:100]
    y[60] = -9999
    dataset = series(u, y)
    records = tuple(replace(dataset.train[0], name=f"run {k}") for k in range(200))
    lines = told(replace(dataset, train=records, test=records)).splitlines()
    assert len(lines) < 15 and max(map(len, lines)) < 260


def test_a_free_run_goes_on_through_missing_outputs_and_does_not_score_them():
    model = random_model(lags=[[0], [2], [1, 2]])
    inputs, outputs = random_record(model, 60)
    holed = outputs.copy()
    holed[[20, 21, 40]] = np.nan
    (part,) = scoring.compare(model, [Record(inputs, holed)], 5)
    assert part.rows.tolist() == [k for k in range(5, 60) if k not in (20, 21, 40)]
    np.testing.assert_allclose(part.free_run, plain_run(model, inputs, outputs[:5])[part.rows])
    three_ahead = model.predict(inputs, outputs, steps=3)[22]
    assert part.predicted[part.rows == 22, 0] == pytest.approx(three_ahead)
