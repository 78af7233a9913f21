"""The mathematics inside `auto`, each against a plain version."""

from dataclasses import replace

import numpy as np
import pytest
from neuroevo_plugins.auto.arena import Arena
from neuroevo_plugins.auto.averaging import average
from neuroevo_plugins.auto.candidate import Candidate
from neuroevo_plugins.auto.growth import add_units
from neuroevo_plugins.auto.posterior import Posterior
from neuroevo_plugins.auto.pruning import pruned
from neuroevo_plugins.auto.splits import MOST_FITTED, split_rows
from neuroevo_plugins.auto.trainer import Trainer, independent_count
from scipy import signal

from neuroevo import Dataset, Dynamics, NetworkTask, Record, Regressor, Run
from neuroevo.tasks.plan import plan_for

U = np.random.default_rng(0).standard_normal((300, 1))
Y = np.tanh(signal.lfilter([0, 0.5, 0.2], [1, -0.6], U, axis=0))


def trainer_for(u=U, y=Y):
    plan = plan_for("auto")
    dataset = Dataset((Record(u, y),), (), ("u",), ("y",), Dynamics((None,), (None,)))
    task = NetworkTask(dataset, plan.network, plan.objective)
    return Trainer(Run(task, plan.recipe, 0), task, np.inf, 1000)


def grown(trainer, lags=((0, 1), (0, 2), (1, 1)), aligned=False):
    regressors = tuple(Regressor(*each) for each in lags)
    arena = Arena.whitened(trainer.task, regressors, np.arange(5, 300), 50)
    linear = Candidate.linear(arena)
    linear = replace(linear, prior=replace(linear.prior, aligned=aligned))
    linear, rng = trainer.train(linear, arena.ladder[0], 1), np.random.default_rng(1)
    larger = add_units(trainer, linear, arena.ladder[0], 3, ("tanh", "wavelet"), rng)
    return linear, larger, trainer.train(larger, arena.ladder[0], 2)


def test_new_units_leave_the_output_as_it_was_and_then_lower_the_error():
    trainer = trainer_for()
    linear, larger, trained = grown(trainer)
    np.testing.assert_allclose(larger.model.predict(U, Y), linear.model.predict(U, Y), atol=1e-12)
    design = linear.arena.ladder[0]
    assert trainer.mse(trained, design) < trainer.mse(linear, design) / 5


def test_whitening_changes_no_error():
    trainer = trainer_for()
    candidate = grown(trainer)[2]
    errors = trainer.errors(candidate, candidate.arena.design(np.arange(5, 300), 300)) * Y.std()
    for same in (candidate, candidate.on_plain_lags()):
        np.testing.assert_allclose((same.model.simulate(U, Y[:5]) - Y)[5:], errors, atol=1e-10)


@pytest.mark.parametrize(("aligned", "moved"), [(False, 0.0), (True, 0.0), (True, 0.01)])
def test_the_posteriors_slopes_match_finite_differences(aligned, moved):
    trainer = trainer_for()
    candidate = replace(grown(trainer, aligned=aligned)[2], uncertainty=0.01)
    errors = trainer.task.objective(candidate.layout, candidate.arena.ladder[-1])
    at_start = trainer.equations(candidate, candidate.arena.ladder[-1])
    posterior, mask = Posterior(errors, candidate, at_start, lambda: None), candidate.mask[None]
    weights = (candidate.weights / posterior.scale)[None] + moved
    nudges = 1e-6 * np.eye(weights.size)[candidate.free, None]
    expected = [
        (posterior.loss(weights + nudge, mask) - posterior.loss(weights - nudge, mask))[0] / 2e-6
        for nudge in nudges
    ]
    gradient = posterior.gradient(weights, mask)[1][0, candidate.free]
    np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=1e-8)
    slope = posterior.normal_equations(weights, mask)[0].slope
    np.testing.assert_allclose(2 * slope, expected, rtol=1e-4, atol=1e-8)


def test_the_mean_of_networks_on_different_lags_predicts_the_mean():
    trainer = trainer_for()
    members = [grown(trainer)[2], grown(trainer, ((0, 0), (0, 2), (1, 1), (1, 3)))[2]]
    expected = np.mean([each.model.predict(U, Y) for each in members], axis=0)
    np.testing.assert_allclose(average(members).model.predict(U, Y), expected, atol=1e-12)


def test_pruning_removes_a_useless_unit_whole():
    y = signal.lfilter([0, 0.5, 0.2], [1, -0.6], U, axis=0)
    trainer = trainer_for(y=y + 0.01 * np.random.default_rng(1).standard_normal(y.shape))
    linear = grown(trainer)[0]
    linear = trainer.train(linear, linear.arena.ladder[-1], 3)
    padded = linear.with_units(("tanh",), np.array([[1e-4, 0, -1e-4, 0.5, 0, 0.1]]))
    padded.layout.split(padded.weights).bias[...] -= 0.1 * np.tanh(0.5)
    model = pruned(trainer, padded).model
    assert model.layout.activations == ("linear",)
    np.testing.assert_allclose(model.simulate(U, y[:5]), y, atol=0.01)


def test_a_run_through_scattered_stretches_starts_each_from_its_own_past():
    trainer = trainer_for()
    candidate = grown(trainer)[2]
    rows = np.r_[40:60, 61:70, 200:230]
    errors = trainer.errors(candidate, candidate.arena.design(rows, 300)) * Y.std()
    runs = [candidate.model.simulate(U[:b], Y[:a])[a:] for a, b in ((40, 60), (61, 70), (200, 230))]
    np.testing.assert_allclose(errors, np.concatenate(runs) - Y[rows], atol=1e-10)


@pytest.mark.parametrize("pole", [0.0, 0.9])
def test_the_count_of_independent_errors_is_bartletts(pole):
    white = np.random.default_rng(0).standard_normal((20_000, 1))
    expected = len(white) * (1 - pole**2) / (1 + pole**2)
    # The noise in the estimated correlations lowers the count by about a sixth.
    found = independent_count(signal.lfilter([1], [1, -pole], white, axis=0))
    assert 0.7 * expected < found < 1.05 * expected


@pytest.mark.parametrize(("rows", "n_splits"), [(9, 4), (1_000, 4), (5_000, 2), (60_000, 1)])
def test_held_out_rows_are_never_fitted(rows, n_splits):
    values = np.random.default_rng(0).standard_normal((rows, 1))
    splits = split_rows(
        trainer_for(values, values).task.data, np.arange(rows), np.random.default_rng(0)
    )
    held_out = np.concatenate([split.held_out for split in splits])
    assert len(splits) == n_splits and len(np.unique(held_out)) == len(held_out)
    for split in splits:
        assert 0 < len(split.fitted) <= MOST_FITTED
        assert not np.isin(split.held_out, split.fitted).any()
