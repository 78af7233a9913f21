"""The checks on raw logs, against plants whose faults are known."""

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
)
from neuroevo.data.checks import checked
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
