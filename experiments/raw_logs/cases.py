"""Simulated logs with one fault each, and the right answer for each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import signal

from experiments.raw_logs.plants import CONTROLLERS, closed_loop, lag, steps
from neuroevo.analysis.responses import responses
from neuroevo.fit import Fit

NOISE = 0.01


def error(fit: Fit) -> float:
    """The worst output's test error."""
    return max(output["rmse"] for output in fit.result["test_outputs"])


@dataclass
class Case:
    """A log, and the largest figure that counts as right."""

    train: pd.DataFrame
    test: pd.DataFrame | None = None
    right: float = 1.2 * NOISE
    figure: Callable[[Fit], float] = error
    measures: str = "test RMSE"
    says: str = ""  # what the summary has to hold
    settings: dict = field(default_factory=dict)
    dynamic: bool = True


def _log(rng, rows, delay=1):
    u = steps(rng, rows, 9)
    return pd.DataFrame(
        {"u": u, "y": lag(np.tanh(1.4 * u), 0.78, delay) + rng.normal(0, NOISE, rows)}
    )


def _controlled(rng, pole, controller, says, **loop):
    u, y = closed_loop(rng, 1500, controller, pole, **loop)
    truth = signal.lfilter([0, 0.1], [1, -pole], np.ones(11))

    def step_error(fit):
        model = fit.outcome.solution
        back = model.max_lag
        rest, moved = (
            model.simulate(np.r_[np.zeros(back), np.full(11, size)], np.zeros(back))[back:]
            for size in (0.0, 0.5)
        )
        return float(np.abs((moved - rest) / 0.5 - truth).max() / truth[-1])

    return Case(
        pd.DataFrame({"u": u, "y": y}), None, 0.15, step_error, "step response, relative", says
    )


def under_control(rng):
    return _controlled(rng, 0.9, CONTROLLERS["PI"], "under control")


def unstable(rng):
    return _controlled(rng, 1.05, lambda e: 3 * e[-1] + 0.1 * e.sum(), "is unstable", disturbance=0)


def constant_set_point(rng):
    case = _controlled(rng, 0.9, CONTROLLERS["PI"], "cannot tell the plant", set_point=0)
    case.right = np.inf
    return case


def _spoilt(rng, column, share, change, says):
    log = _log(rng, 1000)
    bad = rng.random(1000) < share
    log.loc[bad, column] = change(log[column][bad], rng.choice([-1, 1], bad.sum()))
    return Case(log, _log(rng, 600), says=says)


def spikes(rng):
    return _spoilt(rng, "y", 0.01, lambda y, sign: y + 8 * sign, "outlier")


def many_small_spikes(rng):
    return _spoilt(rng, "y", 0.08, lambda y, s: y + s * rng.uniform(0.1, 0.5, len(y)), "outlier")


def spikes_of_the_input(rng):
    return _spoilt(rng, "u", 0.01, lambda u, sign: u + 8 * sign, "outlier")


def missing_code(rng):
    case = _spoilt(rng, "y", 0.01, lambda y, sign: -9999, "-9999")
    case.train.loc[500:519, "y"] = case.test.loc[200:204, "y"] = -9999
    return case


def dead_time(rng):
    return Case(_log(rng, 2000, delay=60), says="after 60 samples")


def dead_time_of_one_input(rng):
    slow, quick = _log(rng, 2000, delay=60), _log(rng, 2000)
    return Case(slow.assign(v=quick.u, y=slow.y + quick.y), right=0.017, says="after 60 samples")


def heater(rng):
    truth = np.array([0.6, 180.0, 35.0])  # gain, time constant and delay
    power = np.repeat([0, 60, 25, 90, 45.0], [60, 800, 700, 800, 700])
    warmth = 21 + truth[0] * lag(power, np.exp(-1 / truth[1]), 36) + rng.normal(0, 0.15, len(power))

    def largest_error(fit):
        (response,) = responses(fit.outcome.solution)
        found = response.characteristics(response.points[len(response.points) // 2])
        return float(np.abs(np.array(found[1:4]) / truth - 1).max())

    log = pd.DataFrame({"u": power, "y": warmth})
    return Case(log, None, 0.05, largest_error, "gain, time constant and delay, relative")


def gaps(rng):
    log = _log(rng, 1400).assign(time=np.arange(1400) / 5)
    return Case(log[log.index % 70 < 55])


def newest_first(rng):
    return Case(_log(rng, 1300).assign(time=pd.date_range("2025", periods=1300, freq="min"))[::-1])


def jitter(rng):
    waits, u, y = rng.integers(15, 27, 1200), steps(rng, 1200, 20), [0.0]
    for wait, drive in zip(waits[1:], u, strict=False):
        y.append(drive + (y[-1] - drive) * np.exp(-wait / 160))
    log = pd.DataFrame({"time_ms": waits.cumsum(), "u": u, "y": rng.normal(y, NOISE)})
    return Case(log, right=0.02, settings={"time": "time_ms"})


def repeated_time(rng):
    log = _log(rng, 1300).assign(time=np.arange(1300) / 5)
    return Case(log.iloc[np.r_[:400, 399:1300]], settings={"time": "time"})


def clock_change(rng):
    hours = pd.date_range("2023-10-10", periods=1300, freq="h", tz="Europe/Paris")
    return Case(_log(rng, 1300).assign(time=hours.tz_localize(None)), settings={"time": "time"})


def eight_by_eight(rng):
    u = np.column_stack([steps(rng, 2000, 5) for _ in range(8)])
    drive = np.tanh(u @ rng.normal(0, 0.6, (8, 8)))
    y = rng.normal(signal.lfilter([0, 0.3], [1, -1.15, 0.42], drive, axis=0), NOISE)
    names = [f"{letter}{i}" for letter in "uy" for i in range(8)]
    return Case(pd.DataFrame(np.hstack([u, y]), columns=names), right=0.02)


def battery(rng):
    def discharge():
        current = rng.normal(0, 2, 600).repeat(5)
        current += 1 - current.mean()
        used = 0.98 * current.cumsum() / len(current)
        curve = 3.35 - 0.05 * used + 0.2 * np.exp(-35 * abs(used)) - 0.85 * np.exp(16 * (used - 1))
        volts = curve - 0.012 * current - 0.01 * lag(current, 0.95)
        return pd.DataFrame({"u": current, "y": rng.normal(volts, 0.0005)})

    return Case(discharge(), discharge(), right=0.05)


def soft_sensor(rng):
    def rows(count):
        table = pd.DataFrame(rng.random((count, 6)), columns=[*"abc", "idle1", "idle2", "idle3"])
        table["resin"] = rng.choice(["hard", "medium", "soft"], count)
        offsets = table.resin.map({"hard": 7, "medium": 0, "soft": -4})
        clean = 45 * np.exp(-1.4 * table.a) + 14 * (0.3 + table.b) * (0.2 + table.c) + offsets
        return table.assign(y=rng.normal(clean, 0.5))

    train, holed = rows(600), ["c", "idle1", "idle2", "idle3"]
    train[holed] = train[holed].mask(rng.random((600, 4)) < 0.08)
    train.loc[rng.choice(600, 6, replace=False), "y"] += rng.uniform(100, 900, 6)
    return Case(train, rows(400), 0.6, says="does not use: idle1, idle2, idle3", dynamic=False)


CASES = {
    make.__name__: make
    for make in (
        *(under_control, unstable, constant_set_point),
        *(spikes, many_small_spikes, spikes_of_the_input, missing_code),
        *(dead_time, dead_time_of_one_input, heater),
        *(gaps, newest_first, jitter, repeated_time, clock_change),
        *(eight_by_eight, battery, soft_sensor),
    )
}
