"""How often do prediction intervals hold rows that neither trained nor calibrated them?

Each seed draws three independent sets: to train on, to calibrate on, and to count on.
"""

import argparse

import numpy as np

from neuroevo import NarxRegressor, NetworkRegressor, Record
from neuroevo.analysis.intervals import HeldOutErrors, answers

LEVELS = (0.8, 0.9, 0.95)
TRAINING_ROWS, CALIBRATION_ROWS, COUNTED_ROWS = 300, 200, 2000
RECIPE = {"algorithm": "lm", "nodes": 4}


def table(rng, rows, reach=1.0):
    """Heavy-tailed noise, which grows with the first input."""
    x = rng.uniform(-reach, reach, (rows, 3))
    noise = 0.05 * (1 + np.abs(x[:, 0])) * rng.standard_t(3, rows)
    return Record(x, (np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + noise)[:, None])


def series(rng, rows, reach=1.0):
    """A saturating plant with noise in its state, so that free-run errors are correlated."""
    u, y = np.repeat(rng.uniform(-reach, reach, rows // 4), 4), np.zeros(rows)
    for k in range(2, rows):
        y[k] = 1.1 * y[k - 1] - 0.3 * y[k - 2] + 0.4 * np.tanh(2 * u[k - 1]) + rng.normal(0, 0.03)
    return Record(u[:, None], y[:, None])


def coverage(model, calibration, counted, steps):
    """The share of rows within the interval, for each level."""
    held = HeldOutErrors.measure(model, [calibration], steps)
    values, answered = answers(model, counted, steps)
    errors = np.abs(values - counted.outputs)[answered]
    return [np.mean(errors <= held.half_widths(level)) for level in LEVELS]


def cases(seed):
    """Each case's name and coverages."""
    rng = np.random.default_rng(seed)
    for draw, estimator, horizons in (
        (table, NetworkRegressor(**RECIPE), {"Table": 1}),
        (
            series,
            NarxRegressor(input_lags=1, output_lags=2, **RECIPE),
            {"Series, one step": 1, "Series, 5 steps": 5, "Series, free run": None},
        ),
    ):
        train, calibration = draw(rng, TRAINING_ROWS), draw(rng, CALIBRATION_ROWS)
        model = estimator.set_params(random_state=seed).fit(train.inputs, train.outputs).model_
        alike, wider = draw(rng, COUNTED_ROWS), draw(rng, COUNTED_ROWS, reach=2.0)
        for name, steps in horizons.items():
            yield name, coverage(model, calibration, alike, steps)
        yield f"{name}, inputs twice as wide", coverage(model, calibration, wider, steps)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    shares = {}
    for seed in range(parser.parse_args().seeds):
        for name, covered in cases(seed):
            shares.setdefault(name, []).append(covered)
    print("| New rows |", " | ".join(f"Asked for {level:.0%}" for level in LEVELS), "|")
    print("|---" * (1 + len(LEVELS)) + "|")
    for name, covered in shares.items():
        percents = 100 * np.transpose(covered)
        cells = [f"{each.mean():.1f} ({each.min():.0f} to {each.max():.0f})" for each in percents]
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
