from dataclasses import replace

import numpy as np
import pytest

from neuroevo import Dataset, Dynamics, NeuroevoError, Record
from neuroevo.analysis import intervals
from neuroevo.analysis.intervals import (
    FILE_NAME,
    HeldOutErrors,
    encode_held_out_errors,
    load_held_out_errors,
)
from tests.models import plain_run, random_model, random_record


def with_errors(model, errors):
    inputs, _ = random_record(model, rows=len(errors))
    return Record(inputs, (model.predict(inputs) + errors)[:, None])


def test_the_width_is_the_conformal_order_statistic():
    model = random_model()
    held = HeldOutErrors.measure(model, [with_errors(model, -np.arange(19.0, 0, -1))], 1)
    assert [held.half_widths(level)[0] for level in (0.5, 0.9, 0.95)] == pytest.approx([10, 18, 19])
    with pytest.raises(NeuroevoError, match="needs 99 held-out rows, and there are 19"):
        held.half_widths(0.99)


@pytest.mark.parametrize("level", [0.3, 0.9, 0.999])
def test_thinning_widens_a_little_and_never_narrows(level):
    model, count = random_model(), 49_999
    held = HeldOutErrors.measure(model, [with_errors(model, np.arange(1.0, count + 1))], 1)
    assert len(held.ranks) <= 400
    covered = held.half_widths(level)[0] / (count + 1)
    assert level - 1e-9 <= covered <= level + min(0.005, (1 - level) / 10)


def test_a_run_keeps_each_horizon_for_its_own_model(tmp_path):
    model = random_model(lags=[[1], [1], [1]])
    inputs, outputs = random_record(model, rows=14)
    dynamics = Dynamics((None, None), (None,), warmup=5, steps_ahead=3)
    dataset = Dataset((), (Record(inputs, outputs),), ("u", "v"), ("y",), dynamics)
    (tmp_path / FILE_NAME).write_bytes(encode_held_out_errors(model, dataset))
    counts = [load_held_out_errors(tmp_path, model, steps).count for steps in (1, 3, None)]
    assert counts == [13, 11, 9]
    largest = np.abs(plain_run(model, inputs, outputs[:5]) - outputs).max()
    assert load_held_out_errors(tmp_path, model, None).half_widths(0.9) == pytest.approx([largest])
    with pytest.raises(NeuroevoError, match="no errors of the kind 2_step"):
        load_held_out_errors(tmp_path, model, 2)
    with pytest.raises(NeuroevoError, match="another model"):
        load_held_out_errors(tmp_path, replace(model, weights=model.weights + 1e-9), 1)
    (tmp_path / intervals.FILE_NAME).write_text("[]")
    with pytest.raises(NeuroevoError, match="damaged"):
        load_held_out_errors(tmp_path, model, 1)


def test_a_diverged_run_gives_no_interval(tmp_path):
    model = random_model(("linear",), (), lags=[[1]])
    model.weights[:] = 1e10
    record = Record(*random_record(model))
    dataset = Dataset((), (record,), (), ("y",), Dynamics((), (None,)))
    (tmp_path / FILE_NAME).write_bytes(encode_held_out_errors(model, dataset))
    with pytest.raises(NeuroevoError, match="diverged"):
        load_held_out_errors(tmp_path, model, None).half_widths(0.9)
