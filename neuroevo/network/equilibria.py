"""Where a dynamic model rests under constant inputs."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.errors import NeuroevoError
from neuroevo.network.update import Update

# A network may rest anywhere far from its data. As shares of the training range on either side
# of it: how far out a rest point is plausible, and how far a further one is worth a warning.
_PLAUSIBLE, _WORTH_NAMING = 0.5, 0.02
_SPREAD_STARTS, _RANDOM_STARTS, _SETTLING_STEPS = 7, 8, 200
_MOST_ITERATIONS = 80
# A mode this near the unit circle is an integrator's, up to rounding.
_NEUTRAL = 1e-8
# Rest points that are nearer than this, in standard deviations, are one.
_SAME = 1e-3


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """A state that `Model.step` leaves as it is, under these inputs."""

    inputs: Floats
    outputs: Floats
    stable: bool  # whether the model returns to it after a small push
    state: Floats = field(repr=False)
    poles: NDArray[np.inexact] = field(repr=False)  # without those of the inputs' lags
    jacobian: Floats = field(repr=False)  # a row of `Update.slopes`
    plausible: bool = field(repr=False)  # whether it lies in or near the training range
    others: tuple[Equilibrium, ...] = field(default=(), repr=False)  # within the training range

    @property
    def integrates(self) -> bool:
        """Whether a pole lies at 1, so that the same inputs hold other outputs too."""
        return bool((np.abs(self.poles - 1) < _NEUTRAL).any())


def equilibrium(update: Update, wanted: Floats) -> Equilibrium:
    """The likeliest rest point with these inputs and then outputs, of which NaN are sought."""
    model, (found,) = update.model, rest_points(update, wanted[None])
    names, is_held = np.array(model.input_names + model.output_names, object), ~np.isnan(wanted)

    def listed(values: Floats, which: Bools) -> str:
        pairs = zip(names[which], values[which], strict=True)
        return ", ".join(f"{name} = {value:.6g}" for name, value in pairs)

    def sought(rest: Equilibrium) -> str:
        text = listed(np.append(rest.inputs, rest.outputs), ~is_held)
        return text + ("" if rest.stable or rest.integrates else " (unstable)")

    where = f" at {listed(wanted, is_held)}" if is_held.any() else ""
    if found is None:
        remedy = "Choose values within the training range, or leave more of them open."
        if not is_held[update.outputs].any():
            remedy = "It may integrate, drift or oscillate there."
            remedy += " Give outputs=... alone, for the inputs that hold them." * bool(where)
        raise NeuroevoError(f"The model has no rest point{where}. {remedy}")
    remark = None
    if found.integrates and not is_held[update.outputs].any():
        remark = (
            f"The model integrates, and so has a whole range of rest points{where}. This one has "
            f"{sought(found)}; give outputs=... for another."
        )
    elif found.others:
        remark = (
            f"The model has several rest points{where}. This one has {sought(found)}, and its "
            f".others have {'; '.join(map(sought, found.others[:3]))}"
            f"{' and more' if found.others[3:] else ''}."
        )
    elif not found.plausible:
        remark = (
            f"The rest point{where} has {sought(found)}. That is far outside the training range, "
            "where the model only extrapolates. If it nearly integrates, give outputs=... instead."
        )
    if remark:
        warnings.warn(remark, stacklevel=4)
    return found


def rest_points(update: Update, wanted: Floats) -> list[Equilibrium | None]:
    """`equilibrium` for each row, in silence. All rows have NaN in the same columns."""
    scaling, n_hidden = update.model.scaling, update.n_signals - wanted.shape[1]
    centre = np.append(scaling.centre, np.zeros(n_hidden))
    scale = np.append(scaling.scale, np.ones(n_hidden))
    free = np.append(np.isnan(wanted[0]), np.arange(n_hidden) >= update.n_outputs)
    starts = _starts(update, wanted, free, centre, scale)
    with np.errstate(all="ignore"):
        solved = _solve(update, starts.reshape(-1, update.n_signals), free, scale)
    found: list[Equilibrium | None] = []
    for samples, rests in zip(starts, solved.reshape(len(wanted), -1), strict=True):
        places = (samples[rests] - centre) / scale
        # Those that differ only in what no output shows are one.
        places = places[:, : wanted.shape[1]]
        order = np.argsort(np.square(places).sum(axis=1), kind="stable")
        near = np.abs(places[order, None] - places[order]).max(axis=2) < _SAME
        distinct = samples[rests][order[~np.tril(near, -1).any(axis=1)]]
        each = [_described(update, sample) for sample in distinct]
        each.sort(key=lambda rest: (not rest.plausible, not rest.stable))
        others = tuple(
            rest
            for rest in each[1:]
            if _inside(update, rest.inputs, rest.outputs, _WORTH_NAMING)[
                free[: wanted.shape[1]]
            ].all()
        )
        found.append(replace(each[0], others=others) if each else None)
    return found


def _starts(update: Update, wanted: Floats, free: Bools, centre: Floats, scale: Floats) -> Floats:
    """Rows x starts x signals: across the training range, at random, and where a free run ends."""
    scaling, n_measured = update.model.scaling, wanted.shape[1]
    states = slice(update.model.first_state, None)
    draws = np.random.default_rng(0).normal(size=(1 + _SPREAD_STARTS + _RANDOM_STARTS, len(free)))
    guesses = centre + free * scale * 1.5 * draws
    guesses[0] = centre
    spread = guesses[1 : 1 + _SPREAD_STARTS]
    spread[:, :n_measured] = np.linspace(scaling.lowest, scaling.highest, _SPREAD_STARTS)
    for guess in spread if update.model.n_states else ():
        state, rows = update.holding(guess[:n_measured]), np.tile(guess, (_SETTLING_STEPS, 1))
        update.run(state, rows[:, : update.n_inputs], rows[:, update.outputs])
        guess[states] = update.latest(state)
    starts = np.tile(np.vstack([guesses, centre]), (len(wanted), 1, 1))
    held = np.flatnonzero(~free[:n_measured])
    starts[:, :, held] = wanted[:, None, held]
    for last in starts[:, -1]:
        state = update.holding(last)
        run = update.run(state, np.tile(last[: update.n_inputs], (_SETTLING_STEPS, 1)))
        last[update.outputs] = np.where(free[update.outputs], run[-1], last[update.outputs])
        last[states] = update.latest(state)
    return starts


def _solve(update: Update, samples: Floats, free: Bools, scale: Floats) -> Bools:
    """Move the samples' free signals by Newton's method, and say which came to rest.

    A step's reach halves when it turns back, and grows otherwise. Unlike a line search on the
    residual, that is not held up by modes of very different speed.
    """
    results, unknown = update.results, np.flatnonzero(free)
    by_signal = (update.program.reads[:, :1] == unknown) * scale[unknown]
    own = (results[:, None] == unknown) * scale[unknown]
    reach, previous = np.ones(len(samples)), np.zeros((len(samples), len(unknown)))
    solved, active = np.zeros(len(samples), np.bool_), np.arange(len(samples))
    for _ in range(_MOST_ITERATIONS):
        values, jacobians = update.slopes(samples[active])
        residuals = (values - samples[active][:, results]) / scale[results]
        slopes = (jacobians @ by_signal - own) / scale[results, None]
        sizes = np.square(slopes).sum(axis=(1, 2))
        sound = (np.abs(residuals).max(axis=1) < 1e30) & (sizes < 1e30)
        active, residuals, slopes = active[sound], residuals[sound], slopes[sound]
        rounding = 1e-10 + 1e-15 * np.abs(values[sound]) / scale[results]
        solved[active] = (np.abs(residuals) < rounding).all(axis=1)
        # The ridge makes this the shortest step where the equations leave a direction open.
        ridge = 1e-15 * (1 + sizes[sound, None, None]) * np.eye(len(unknown))
        steps = -np.linalg.solve(slopes.mT @ slopes + ridge, slopes.mT @ residuals[..., None])[
            ..., 0
        ]
        lengths = np.abs(steps).max(axis=1, initial=1e-300)
        turns = (steps * previous[active]).sum(axis=1) < 0
        reach[active] = np.minimum(reach[active] * np.where(turns, 0.5, 1.5), 1e3)
        previous[active] = steps * np.minimum(1, reach[active] / lengths)[:, None]
        samples[np.ix_(active, unknown)] += previous[active] * scale[unknown]
        active = active[~solved[active] & (reach[active] > 1e-4) & (lengths > 1e-14)]
        if not len(active):
            break
    return solved


def _inside(update: Update, inputs: Floats, outputs: Floats, share: float) -> Bools:
    scaling, signals = update.model.scaling, np.append(inputs, outputs)
    margin = share * np.maximum(scaling.highest - scaling.lowest, 1e-9 * scaling.scale)
    return np.asarray((scaling.lowest - margin <= signals) & (signals <= scaling.highest + margin))


def _described(update: Update, sample: Floats) -> Equilibrium:
    inputs, outputs = sample[: update.n_inputs], sample[update.outputs]
    (jacobian,) = update.slopes(sample[None])[1]
    poles = np.linalg.eigvals(update.matrices(jacobian, inputs=False)[0])
    return Equilibrium(
        inputs,
        outputs,
        bool(np.abs(poles).max(initial=0) < 1 - _NEUTRAL),
        update.holding(sample),
        poles,
        jacobian,
        bool(_inside(update, inputs, outputs, _PLAUSIBLE).all()),
    )
