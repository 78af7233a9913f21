"""The checks on raw logs, against plants whose faults are known."""

from dataclasses import replace

import numpy as np
import pytest

from experiments.raw_logs.plants import (
    CONTROLLERS,
    clean_table,
    closed_loop,
    lag,
    open_loop,
    series,
    steps,
    table,
)
from neuroevo.data.checks import checked
from neuroevo.data.clock import Clock
from neuroevo.data.series import on_one_grid
from neuroevo.tasks.network_task import NetworkTask


def plant(rows=1000, delay=1, seed=0):
    rng = np.random.default_rng(seed)
    u = steps(rng, rows, 8)
    return u, lag(np.tanh(2 * u), 0.75, delay) + rng.normal(0, 0.01, rows)


def missing(values):
    return np.flatnonzero(np.isnan(values).any(axis=1)).tolist()


def test_clean_records_are_seldom_accused():
    given = [open_loop(seed)[0] for seed in range(100)]
    found = [checked(each) for each in given]
    assert sum(a.train[0] is not b.train[0] for a, b in zip(given, found, strict=True)) <= 2
    assert sum(any(each.dead_times) for each in found) <= 2
    assert sum(each.feedback is not None for each in found) <= 2


def test_clean_tables_are_seldom_accused():
    assert sum(bool(checked(clean_table(seed)[0]).notes) for seed in range(100)) <= 2


def test_a_task_holds_the_checked_data_under_the_hash_of_the_given():
    u, y = plant()
    y[[100, 400]], y[700:720] = [8, -5], -9999
    task = NetworkTask(given := series(u, y))
    assert missing(task.dataset.train[0].outputs) == [100, 400, *range(700, 720)]
    assert "-9999" in task.notes[0] and "rows 101, 401." in task.notes[1]
    assert task.fingerprint() == given.fingerprint()


@pytest.mark.parametrize("delay", [15, 60, 400])
def test_a_dead_time_is_exact_and_lengthens_the_warmup(delay):
    found = checked(series(*plant(2000, delay)))
    assert (found.dead_times, found.warmup) == ((delay,), delay + 20)


@pytest.mark.parametrize("wait", [0, 1])
@pytest.mark.parametrize("controller", CONTROLLERS)
def test_feedback_is_found(controller, wait):
    u, y = closed_loop(np.random.default_rng(1), 1500, CONTROLLERS[controller], wait=wait)
    assert checked(series(u, y)).feedback == ((0,), False)


def test_clean_records_pass_as_they_are():
    given = series(*plant())
    found = checked(given)
    assert found.train[0] is given.train[0] and not found.notes
    assert (found.dead_times, found.feedback, found.warmup) == ((0,), None, given.warmup)


def test_many_small_outliers_and_a_burst_are_found():
    (u, y), rng = plant(), np.random.default_rng(1)
    bad = rng.random(1000) < 0.08
    bad[595:615] = False
    y[bad] += rng.uniform(0.1, 0.5, bad.sum()) * rng.choice([-1, 1], bad.sum())
    y[600:610], bad[600:610] = y[600:610] + 3, True
    found = np.isnan(checked(series(u, y)).train[0].outputs[:, 0])
    assert found[600:610].all() and found[bad].mean() > 0.9 and (found & ~bad).sum() <= 5


@pytest.mark.parametrize("is_answered", [True, False])
def test_a_pulse_of_an_input_is_real_if_the_output_answers_it(is_answered):
    rng = np.random.default_rng(0)
    calm = steps(rng, 1000, 10)
    pulsed = calm + 12 * np.isin(np.arange(1000), [104, 355, 606, 803])
    y = lag(np.tanh(pulsed if is_answered else calm), 0.8) + rng.normal(0, 0.01, 1000)
    (record,) = checked(series(pulsed, y)).train
    np.testing.assert_allclose(record.inputs[:, 0], pulsed if is_answered else calm)
    np.testing.assert_array_equal(record.outputs[:, 0], y)


def test_spikes_of_an_input_are_told_from_its_own_short_pulses():
    rng = np.random.default_rng(0)
    u = rng.choice([0.0, 1.0], 500).repeat(2)
    y = lag(u, 0.8) + rng.normal(0, 0.01, 1000)
    logged = u + 15 * np.isin(np.arange(1000), [104, 355, 606])
    (record,) = checked(series(logged, y)).train
    assert np.flatnonzero(record.inputs[:, 0] != logged).tolist() == [104, 355, 606]


def test_a_disturbance_that_the_plant_remembers_is_real():
    u, y = plant()
    y += lag(12 * np.isin(np.arange(1000), [200, 500, 811]), 0.75)
    assert not checked(series(u, y)).notes


def test_a_dropout_of_all_signals_to_zero_is_a_code():
    u, y = (each + 20 for each in plant())
    u[300:310] = y[300:310] = 0
    found = checked(series(u, y))
    assert missing(found.train[0].inputs) == missing(found.train[0].outputs) == [*range(300, 310)]
    assert found.notes[0].startswith("Took 0 for a missing value in 20 cell(s)")


def test_test_records_lose_their_codes_and_keep_their_outliers():
    u, y = plant(seed=1)
    y[50], y[70] = -999, 9
    found = checked(replace(series(*plant()), test=series(u, y).train))
    assert missing(found.test[0].outputs) == [50]
    assert "left out of the test errors" in found.notes[0]


def test_bad_cells_of_a_table_are_found_in_inputs_and_targets():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (500, 3))
    y = np.exp(x[:, 0]) + x[:, 1] * x[:, 2] + rng.normal(0, 0.02, 500)
    x[7, 0], x[9, 1], y[[20, 30]] = 80, -9999, y[[20, 30]] + [0.6, -50]
    (record,) = checked(table(x, y)).train
    assert (missing(record.inputs), missing(record.outputs)) == ([7, 9], [20, 30])


def test_a_copy_of_the_output_in_another_unit_is_named():
    x = np.random.default_rng(0).normal(size=(200, 2))
    celsius = 20 + 5 * np.sin(x[:, 0])
    x[:, 1] = np.round(32 + 1.8 * celsius, 2)
    assert "the input x1 is a copy of the output y" in checked(table(x, celsius)).notes[0]


@pytest.mark.parametrize(("time_constant", "delay"), [(150, 20), (200, 45), (300, 100)])
def test_a_slow_heater_gives_its_delay_within_a_twentieth(time_constant, delay):
    power = np.repeat([0, 1, 0.4, 0.8], [60, 900, 900, 900])
    y = np.random.default_rng(0).normal(lag(power, np.exp(-1 / time_constant), delay), 0.005)
    assert checked(series(power, y)).dead_times[0] == pytest.approx(delay, rel=0.05)


def test_each_input_has_its_own_dead_time():
    (u, y), (v, z), (w, x) = plant(2000, 60), plant(2000, 1, seed=1), plant(2000, 25, seed=2)
    found = checked(series(np.column_stack([u, v, w]), x + y + z))
    assert found.dead_times == pytest.approx((60, 0, 25), abs=1)


@pytest.mark.parametrize("bound", ["max_lag", "warmup"])
def test_a_bound_that_cuts_off_a_dead_time_holds_and_is_named(bound):
    found = checked(series(*plant(2000, 60), **{bound: 30}))
    assert (found.dead_times, found.warmup) == ((0,), 30)
    assert "u acts after 60 samples, and its lags end at 30" in found.notes[0]
    found = checked(series(*plant(2000, 60), **{bound: 70}))
    assert (found.dead_times, found.warmup) == ((60,), 70)


def test_a_held_out_end_keeps_its_rows_when_the_warmup_grows():
    given = series(*plant(2000, 60))
    (whole,) = given.train
    parts = {"train": (whole.rows(slice(1600)),), "test": (whole.rows(slice(1580, None)),)}
    found = checked(replace(given, **parts))
    np.testing.assert_array_equal(found.test[0].outputs, whole.outputs[1600 - 80 :])


@pytest.mark.parametrize("wait", [0, 1])
@pytest.mark.parametrize("controller", ["P", "PI", "PID"])
def test_a_constant_set_point_opens_the_notes(controller, wait):
    rng = np.random.default_rng(0)
    u, y = closed_loop(rng, 1500, CONTROLLERS[controller], set_point=0, wait=wait)
    found = checked(replace(series(u.round(4), y.round(4)), notes=("Another note.",)))
    assert found.feedback.from_outputs_alone and "cannot tell the plant" in found.notes[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(60))
def test_awkward_data_never_stops_the_checks(seed):
    rng = np.random.default_rng(seed)
    rows, n_inputs = rng.choice([1, 2, 5, 30, 45, 70, 200]), rng.choice([0, 1, 2, 12])
    values = rng.normal(size=(rows, n_inputs + rng.integers(1, 3))).cumsum(axis=0)
    for column in values.T:
        column *= rng.choice([0, 1e-200, 1, 1, 1, 1e200])
        for odd in (np.nan, -9999, 50):
            column[rng.random(rows) < rng.choice([0, 0, 0, 0.03, 0.03, 0.5, 1])] = odd
    u, y = np.hsplit(values, [n_inputs])
    for given in (series(u, y), table(u, y)):
        (record,) = checked(replace(given, test=given.train)).train
        kept = ~np.isnan(record.outputs)
        np.testing.assert_array_equal(record.outputs[kept], y[kept])


@pytest.mark.parametrize("signal", [0, 1])
@pytest.mark.parametrize("wrong", [-9999, 12])
def test_resampling_mixes_no_bad_cell_into_its_neighbours(signal, wrong):
    signals = plant()
    signals[signal][[104, 355, 606, *range(700, 710)]] = wrong
    given = series(*signals)
    clock = Clock("time", np.random.default_rng(0).integers(15, 27, 1000).cumsum().astype(float))
    resampled = on_one_grid([(given.train[0], clock)], [], 20).records
    found = checked(replace(given, train=resampled))
    assert np.nanmax(np.abs([found.train[0].inputs, found.train[0].outputs])) < 1.1
    assert found.notes[0].startswith(f"Took {wrong} for a missing value")


def test_a_spike_in_the_last_row_is_found():
    u, y = plant()
    y[[300, 999]] = 9, 10
    assert missing(checked(series(u, y)).train[0].outputs) == [300, 999]


@pytest.mark.parametrize("target", [np.sin(np.arange(1500) / 30), np.arange(1500) / 1000])
def test_feedback_is_found_under_a_smooth_set_point(target):
    def controller(errors):
        return CONTROLLERS["PI"](errors[2:] + target[: len(errors) - 2])

    u, y = closed_loop(np.random.default_rng(0), 1500, controller, set_point=0)
    assert checked(series(u, y)).feedback == ((0,), False)


def test_a_filtered_derivative_does_not_hide_a_constant_set_point():
    def controller(errors):
        return CONTROLLERS["PI"](errors) + 3 * lag(np.diff(errors), 0.7, 0)[-1]

    u, y = closed_loop(np.random.default_rng(0), 1500, controller, set_point=0)
    assert checked(series(u, y)).feedback == ((0,), True)


def test_a_dead_time_is_found_under_control():
    def controller(errors):
        return 0.3 * errors[-1] + 0.025 * errors.sum()

    rng = np.random.default_rng(0)
    u, y = closed_loop(rng, 1500, controller, disturbance=0.005, wait=20)
    # Logged before the wait, the input answers at once and acts late.
    found = checked(series(u[20:], y[:-20]))
    assert found.feedback and found.dead_times[0] == pytest.approx(21, abs=2)


def test_two_outliers_side_by_side_are_no_peak():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (500, 2))
    x[:6] = [[0.1, 0.1], [0.101, 0.101], [-0.8, 0.7], [0.6, -0.9], [-0.5, -0.4], [0.9, 0.5]]
    y = np.exp(x[:, 0]) + x[:, 1] + rng.normal(0, 0.02, 500) + 50 * (np.arange(500) < 6)
    assert missing(checked(table(x, y)).train[0].outputs) == [*range(6)]
