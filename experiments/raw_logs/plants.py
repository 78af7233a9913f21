"""Random plants, inputs and noise, from which the logs of these experiments are simulated."""

from __future__ import annotations

import numpy as np
from scipy import signal

from neuroevo.data.dataset import Dataset, Dynamics, Record


def series(u, y, **dynamics) -> Dataset:
    """One training record with all lags left open."""
    u, y = np.column_stack([u]), np.column_stack([y])
    lags = Dynamics((None,) * u.shape[1], (None,) * y.shape[1], **dynamics)
    return Dataset((Record(u, y),), (), _names("u", u), _names("y", y), lags)


def table(x, y) -> Dataset:
    y = np.reshape(y, (len(y), -1))
    return Dataset((Record(x, y),), (), _names("x", x), _names("y", y))


def _names(letter, columns):
    count = columns.shape[1]
    return (letter,) if count == 1 else tuple(f"{letter}{i}" for i in range(count))


def steps(rng, rows, hold):
    """Random levels between -1 and 1, each held for as many samples."""
    return rng.uniform(-1, 1, rows // hold + 1).repeat(hold)[:rows]


def lag(u, pole, delay=1):
    """A first-order lag of unit gain."""
    return signal.lfilter([0] * delay + [1 - pole], [1, -pole], u, axis=0)


def _multisine(rng, rows):
    period = int(rng.choice([50, 128, rows]))
    tones = rng.choice(np.arange(1, period // 4), min(int(rng.integers(3, 30)), period // 5), False)
    phases = 2 * np.pi * (np.outer(np.arange(rows), tones) / period + rng.random(len(tones)))
    return np.sin(phases).sum(axis=1) / np.sqrt(2 * len(tones))


def _pulses(rng, rows):
    pulses = np.zeros(rows)
    pulses[rng.choice(rows - 10, max(3, rows // 150), replace=False)] = 4
    return pulses + rng.choice([0, 0.2]) * steps(rng, rows, 8)


INPUTS = {
    "steps": lambda rng, rows: steps(rng, rows, int(rng.integers(2, 30))),
    "few steps": lambda rng, rows: steps(rng, rows, rows // 6),
    "on/off": lambda rng, rows: (
        1.0 * (steps(rng, rows, int(rng.integers(1, 12))) > rng.random() / 2)
    ),
    "white": lambda rng, rows: rng.normal(0, 0.6, rows),
    "coloured": lambda rng, rows: lag(rng.normal(0, 2.5, rows), rng.uniform(0.7, 0.97)),
    "multisine": _multisine,
    "chirp": lambda rng, rows: np.sin(rng.uniform(0.1, 0.6) * np.arange(rows) ** 2 / rows),
    "square": lambda rng, rows: signal.square(np.arange(rows) / rng.uniform(3, 12)),
    "pulses": _pulses,
}


def _resonance(rng, u):
    pole = rng.uniform(0.7, 0.96) * np.exp(1j * rng.uniform(0.15, 1.2))
    a = np.poly([pole, pole.conjugate()]).real
    return signal.lfilter([0, a.sum()], a, u)


def _tank(rng, u):
    level, levels, rate = 0.5, [], rng.uniform(0.05, 0.3)
    for flow in u:
        levels.append(level)
        level = min(max(level + rate * (0.5 * flow + 0.7 - level**0.5), 0), 1.3)
    return np.array(levels)


def _bilinear(rng, u):
    y, gain = np.zeros(len(u)), rng.uniform(0.1, 0.3)
    for k in range(2, len(u)):
        y[k] = (0.6 + gain * np.tanh(u[k - 1])) * y[k - 1] - 0.1 * np.sin(y[k - 2]) + 0.4 * u[k - 1]
    return y


PLANTS = {
    "lag": lambda rng, u: lag(u, rng.uniform(0.3, 0.97), int(rng.integers(1, 5))),
    "three lags": lambda rng, u: lag(lag(lag(u, pole := rng.uniform(0.5, 0.9)), pole, 0), pole, 0),
    "resonance": _resonance,
    "inverse response": lambda rng, u: 2 * lag(u, 0.9) - lag(u, 0.5),
    "feedthrough": lambda rng, u: rng.uniform(-1, 1) * u + lag(u, 0.8),
    "washout": lambda rng, u: u - lag(u, rng.uniform(0.2, 0.9)),
    "static": lambda rng, u: u + rng.choice([0, 0.4]) * u**2,
    "integrator": lambda rng, u: 0.05 * np.cumsum(np.r_[0, u[:-1] - u.mean()]),
    "Hammerstein": lambda rng, u: lag(np.tanh(2 * u) + 0.3 * u**2, rng.uniform(0.5, 0.9)),
    "Wiener": lambda rng, u: np.tanh(2 * _resonance(rng, u)),
    "saturation": lambda rng, u: np.clip(lag(u, 0.8), -0.3, 0.4),
    "tank": _tank,
    "bilinear": _bilinear,
}

NOISES = {
    "none": lambda rng, y, size: y,
    "white": lambda rng, y, size: y + rng.normal(0, size, len(y)),
    "coloured": lambda rng, y, size: y + lag(rng.normal(0, 4 * size, len(y)), 0.9),
    "heavy tails": lambda rng, y, size: y + size * rng.standard_t(rng.choice([3, 5]), len(y)),
    "relative": lambda rng, y, size: y * rng.normal(1, size / y.std(), len(y)),
    "quantised": lambda rng, y, size: (
        4 * size * np.round(y / 4 / size + rng.normal(0, 0.1, len(y)))
    ),
}


def open_loop(seed):
    """A clean open-loop record of a random kind, and a description of it."""
    rng = np.random.default_rng([1, seed])
    rows = int(np.exp(rng.uniform(np.log(150), np.log(5000))))
    kinds = rng.choice(list(INPUTS), rng.choice([1, 1, 1, 2, 3])).tolist()
    u = np.column_stack([INPUTS[kind](rng, rows) for kind in kinds])
    plants = rng.choice(list(PLANTS), rng.choice([1, 1, 1, 2, 3])).tolist()
    noise, outputs = str(rng.choice(list(NOISES))), []
    for plant in plants:
        y = rng.choice([-1, 1]) * sum(PLANTS[plant](rng, column) for column in u.T)
        y = y + 1e-9 * rng.normal(size=rows)
        outputs.append(NOISES[noise](rng, y, y.std() * 10 ** rng.uniform(-2.5, -0.7)))
    if is_noisy := rng.random() < 0.25:
        u = u + rng.normal(0, 10 ** rng.uniform(-2, -0.8), u.shape) * u.std(axis=0)
    words = f"{rows} rows, {kinds}{' measured' * is_noisy} into {plants}, noise {noise}"
    return series(u, np.column_stack(outputs)), words


TARGETS = {
    "smooth": lambda rng, x: np.sin(2 * x[:, 0]) * x[:, 1] + x[:, -1],
    "skewed": lambda rng, x: np.exp(1.5 * np.tanh(x[:, 0]) + rng.normal(0, 0.8, len(x))),
    "steep": lambda rng, x: np.exp(4 * np.tanh(x[:, 0] / 2) + np.tanh(x[:, 1])),
    "peak": lambda rng, x: 10 * np.exp(-20 * ((x[:, 0] - 0.3) ** 2 + x[:, 1] ** 2)) + x[:, 0],
    "threshold": lambda rng, x: 20.0 * (x[:, 0] > np.quantile(x[:, 0], 0.97)) + x[:, 1],
    "mostly zero": lambda rng, x: np.maximum(x[:, 0] + x[:, 1] - 1, 0),
    "counts": lambda rng, x: rng.poisson(np.exp(np.tanh(x[:, 0]))).astype(float),
    "ratio": lambda rng, x: x[:, 0] / (0.05 + np.abs(x[:, 1])),
}


def clean_table(seed):
    """A clean table of a random kind, and a description of it."""
    rng = np.random.default_rng([2, seed])
    shape = int(np.exp(rng.uniform(np.log(100), np.log(3000)))), int(rng.integers(2, 9))
    spread = str(rng.choice(["uniform", "normal", "lognormal"]))
    x = rng.uniform(-1, 1, shape) if spread == "uniform" else getattr(rng, spread)(size=shape)
    if rng.random() < 0.3:
        x[:, -1] = 5.0 * (rng.random(len(x)) < 0.03)
    target, noise = str(rng.choice(list(TARGETS))), str(rng.choice(list(NOISES)))
    y = TARGETS[target](rng, x) + 1e-9 * rng.normal(size=len(x))
    y = NOISES[noise](rng, y, y.std() * 10 ** rng.uniform(-2.5, -0.7))
    return table(x, y), f"{shape} {spread}, {target}, noise {noise}"


def closed_loop(rng, rows, controller, pole=0.9, set_point=1.0, disturbance=0.02, wait=0, gain=0.1):
    """A first-order plant under control. `controller` maps the errors so far to the input, and
    sees each of them `wait` samples late. The sensor's noise is 0.01."""
    targets = set_point * steps(rng, rows, 75)
    loads = signal.lfilter([1], [1, -0.9], rng.normal(0, disturbance, rows))
    u, y, errors, state = np.zeros(rows), rng.normal(0, 0.01, rows), np.zeros(rows + wait + 2), 0.0
    for k in range(rows):
        y[k] += state
        errors[k + wait + 2] = targets[k] - y[k]
        u[k] = np.sign(gain) * controller(errors[: k + 3])
        state = pole * state + gain * u[k] + loads[k]
    return u, y


CONTROLLERS = {
    "P": lambda e: 3 * e[-1],
    "PI": lambda e: 2 * e[-1] + 0.2 * e.sum(),
    "PID": lambda e: 2.5 * e[-1] + 0.15 * e.sum() + 1.5 * (e[-1] - e[-2]),
    "limited PI": lambda e: np.clip(2 * e[-1] + 0.1 * e[-40:].sum(), -1.5, 1.5),
    "on/off": lambda e: 2 * np.sign(e[-1]),
    "thermostat": lambda e: 2 * np.sign(e[-60:][np.abs(e[-60:]) > 0.1][-1:].sum()),
}
