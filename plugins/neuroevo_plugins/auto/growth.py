"""New units: many are proposed, and those that promise most are added."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from neuroevo import Design, Floats
from neuroevo_plugins.auto.algebra import solve
from neuroevo_plugins.auto.candidate import Candidate
from neuroevo_plugins.auto.prior import GAINS
from neuroevo_plugins.auto.trainer import Trainer

# Proposals are screened on about this many rows x proposals, within these counts.
SCREENED, FEWEST_PROPOSALS, MOST_PROPOSALS = 30_000, 64, 256
# The range of a proposed unit's spread over the data, from nearly linear to a sharp step.
GENTLEST, SHARPEST = 0.5, 4.0


def add_units(
    trainer: Trainer,
    candidate: Candidate,
    design: Design,
    count: int,
    activations: tuple[str, ...],
    rng: np.random.Generator,
) -> Candidate:
    """The candidate with `count` more units. Their gains are zero, so its output is the same."""
    n_outputs = candidate.layout.n_outputs
    affordable = np.clip(SCREENED // len(candidate.arena.rows), FEWEST_PROPOSALS, MOST_PROPOSALS)
    n_proposed = max(2 * count, int(affordable) // n_outputs)
    names = tuple(activations[i] for i in rng.integers(len(activations), size=n_proposed))
    proposed = _propose(candidate, n_proposed, rng)
    crowded = candidate.with_units(names, proposed)
    among = crowded.trainable.copy()
    parts, new = crowded.layout.split(among), slice(candidate.layout.n_units, None)
    parts.inputs[new] = parts.biases[new] = False
    _, _, curvature, slope = trainer.equations(crowded, design, among)

    # What each proposed gain offers beyond all that the present weights could do by moving.
    old, decay = len(candidate.free), candidate.uncertainty * candidate.precision()
    explained = solve(curvature[:old, :old] + decay, curvature[:old, old:])
    novelty = curvature[old:, old:] - curvature[old:, :old] @ explained
    pull = slope[old:] - (slope[:old] + decay @ candidate.weights[candidate.free]) @ explained
    floor = candidate.uncertainty / candidate.prior.variances[GAINS]
    floor += 1e-10 * curvature.diagonal()[old:]
    chosen: list[int] = []
    for _ in range(count):
        by_gain = pull**2 / (np.abs(novelty.diagonal()) + floor + 1e-300)
        promise = by_gain.reshape(-1, n_outputs).sum(axis=1)
        promise[chosen] = -1.0
        chosen.append(int(promise.argmax()))
        for gain in range(chosen[-1] * n_outputs, (chosen[-1] + 1) * n_outputs):
            overlap = novelty[gain] / (abs(novelty[gain, gain]) + floor[gain] + 1e-300)
            pull, novelty = pull - overlap * pull[gain], novelty - np.outer(overlap, novelty[gain])
    grown = candidate.with_units(tuple(names[i] for i in chosen), proposed[chosen])
    inputs = proposed[chosen, : candidate.layout.n_inputs]
    return replace(grown, prior=grown.prior.with_room_for(inputs, grown.n_nonlinear))


def _propose(candidate: Candidate, count: int, rng: np.random.Generator) -> Floats:
    """Rows of unit weights: along one feature, in a random direction, or along an existing unit."""
    layout, arena = candidate.layout, candidate.arena
    sample = arena.features(rng.choice(arena.rows, max(count, 256)))
    n_features, kinds = layout.n_inputs, rng.integers(3, size=count)
    root = np.linalg.cholesky(candidate.prior.covariance)
    directions = rng.standard_normal((count, n_features)) @ root.T
    directions[kinds == 0] = np.eye(n_features)[rng.integers(n_features, size=(kinds == 0).sum())]
    sharpness = np.exp(rng.uniform(np.log(GENTLEST), np.log(SHARPEST), count))

    existing = layout.split(candidate.weights).inputs[rng.integers(layout.n_units, size=count)]
    directions[kinds == 1] = existing[kinds == 1]
    # A sharp unit's neighbours may be as sharp, and sharper.
    own = (sample @ existing.T).std(axis=0) * np.exp(rng.uniform(-1.5, 1.0, count))
    sharpness = np.where((kinds == 1) & (own > GENTLEST), own, sharpness)

    directions *= (sharpness / np.maximum((sample @ directions.T).std(axis=0), 1e-3))[:, None]
    weights = np.zeros((count, layout.unit_size))
    weights[:, :n_features] = directions
    # Each unit is centred on a row of the data. A wavelet's second bias makes it even or odd.
    weights[:, n_features] = -np.einsum("ij,ij->i", directions, sample[:count])
    weights[:, n_features + 1] = weights[:, n_features] + rng.standard_normal(count) * 2
    return weights
