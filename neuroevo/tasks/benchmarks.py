"""The problems of the two papers.

Subudhi, Jena and Gupta, "Memetic differential evolution trained neural networks for nonlinear
system identification": `lin_lee`. Ismail and Jeng, "Self-evolving neural networks based on PSO
and JPSO algorithms": the others.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from importlib import resources

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.data.dataset import Dataset, Dynamics, FixedTerm, Record
from neuroevo.search.registry import register
from neuroevo.tasks.problem import Problem

# The data has a seed of its own, so that every algorithm and every run meets the same rows.
DATA_SEED = 0


def lin_lee_response(u: Floats) -> Floats:
    """The output of Lin and Lee's plant, from rest."""
    y, before, now = np.empty(len(u)), 0.0, 0.0
    for k, drive in enumerate(u.tolist()):
        y[k] = now
        before, now = now, now * (before + 2) * (now + 2.5) / (8.5 + now**2 + before**2) + drive
    return y


def narendra_li_response(u: Floats) -> Floats:
    """The output of Narendra and Li's system, from rest and without noise."""
    y, x1, x2 = np.empty(len(u)), 0.0, 0.0
    for t, drive in enumerate(u.tolist()):
        y[t] = x1 / (1 + 0.5 * math.sin(x2)) + x2 / (1 + 0.5 * math.sin(x1))
        x1, x2 = (
            (x1 / (1 + x1**2) + 1) * math.sin(x2),
            x2 * math.cos(x2)
            + x1 * math.exp(-(x1**2 + x2**2) / 8)
            + drive**3 / (1 + drive**2 + 0.5 * math.cos(x1 + x2)),
        )
    return y


def _series(u: Floats, y: Floats, name: str) -> tuple[Record]:
    return (Record(u[:, None], y[:, None], name),)


@register("lin_lee")
@dataclass
class LinLee(Problem):
    """Lin and Lee's plant: y(k+1) = f(y(k), y(k-1)) + u(k), where the network supplies f."""

    def load(self) -> Dataset:
        noise = np.random.default_rng(DATA_SEED).uniform(-2, 2, 500)
        k = np.arange(501)
        waves = np.where(k <= 200, 2 * np.cos(k * math.tau / 100), 1.2 * np.sin(k * math.tau / 20))
        return Dataset(
            _series(noise, lin_lee_response(noise), "train"),
            _series(waves, lin_lee_response(waves), "test"),
            ("u",),
            ("y",),
            Dynamics(
                ((),),
                ((1, 2),),
                fixed_terms=(FixedTerm(input=0, lag=1, output=0, gain=1.0),),
                judged="one_step",
            ),
        )


@register("narendra_li")
@dataclass
class NarendraLi(Problem):
    """Narendra and Li's system from three past inputs and outputs: noisy training, clean test."""

    def load(self) -> Dataset:
        t = np.arange(800)
        u = np.sin(t * math.tau / 10) + np.sin(t * math.tau / 25)
        y = narendra_li_response(u)
        noise = np.random.default_rng(DATA_SEED).uniform(-1, 1, len(t))
        return Dataset(
            _series(u, y + noise, "train"),
            _series(u[:400], y[:400], "test"),
            ("u",),
            ("y",),
            Dynamics(((1, 2, 3),), ((1, 2, 3),), judged="one_step"),
        )


@register("wavelet")
@dataclass
class Wavelet(Problem):
    """10 sin(s) / (pi s) with s = 2 x1 + 2 x2 - x3: 150 rows to train and 75 to test."""

    def load(self) -> Dataset:
        x = np.random.default_rng(DATA_SEED).uniform(-10, 10, (225, 3))
        s = 2 * x[:, 0] + 2 * x[:, 1] - x[:, 2]
        y = 10 / math.pi * np.sinc(s / math.pi)[:, None]
        train, test = Record(x[:150], y[:150], "train"), Record(x[150:], y[150:], "test")
        return Dataset((train,), (test,), ("x1", "x2", "x3"), ("y",))


def slope_table() -> dict[str, Floats]:
    """The 455 slopes, by column. `experiments/write_slope_table.py` made them."""
    with (resources.files("neuroevo.tasks") / "slope.csv").open() as file:
        names = file.readline().strip().split(",")
        return dict(zip(names, np.loadtxt(file, delimiter=",").T, strict=True))


@register("slope")
@dataclass
class SlopeStability(Problem):
    """The factor of safety of earth slopes by Bishop's method, on a regenerated table."""

    def load(self) -> Dataset:
        table = slope_table()
        inputs = {
            "tan_phi": np.tan(np.radians(table["phi"])),
            "c_over_gamma": table["c"] / table["unit_weight"],
            "height": table["height"],
            "cot_beta": table["cot_beta"],
            "water_share": table["water"] / table["height"],
        }
        x, y = np.column_stack(list(inputs.values())), table["safety_factor"][:, None]
        tested = table["test"] == 1
        return Dataset(
            (Record(x[~tested], y[~tested], "train"),),
            (Record(x[tested], y[tested], "test"),),
            tuple(inputs),
            ("safety_factor",),
            notes=("The slopes are regenerated with pyslope, as the paper's are not published.",),
        )
