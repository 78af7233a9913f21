"""The self-evolving recipe as a whole: its strategy, and that each part takes part."""

from dataclasses import replace

import numpy as np
import pytest

from neuroevo import (
    Dataset,
    Dynamics,
    FunctionTask,
    NetworkTask,
    NeuroevoError,
    ObjectiveSettings,
    Record,
    Run,
    TrainingError,
)
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_from_arguments
from tests.plugins.networks import dataset, ridge
from tests.searching import sphere

LM = {"local_search": "levenberg_marquardt"}
SINES = {"activations": ["sinusoid"]}


def plan(operators=None, settings=None, network=None, generations=None, **growing):
    return plan_from_arguments(
        "self_evolving",
        generations=generations,
        operators=LM | (operators or {}),
        settings={"growing": {"stagnation": 3} | growing} | (settings or {}),
        network=network,
    )


def started(built, data=None):
    run = Run(NetworkTask(data or dataset(ridge), built.network, built.objective), built.recipe, 0)
    run.strategy.start(run)
    return run, run.strategy


def two_waves(x):
    return np.sin(3 * x[:, 0]) + np.sin(2 * x[:, 1] - x[:, 2])


def test_it_finds_the_one_unit_and_two_connections_that_made_the_data():
    model = fit(dataset(ridge, noise=0.01), plan(), 0).outcome.solution
    assert model.layout.activations == ("sinusoid",)
    assert model.n_parameters == 5


def test_it_grows_from_one_node_to_those_it_needs_and_then_stops():
    nodes = []
    watch = [lambda run: nodes.append(run.strategy.objective.layout.n_units)]
    result = fit(dataset(two_waves), plan(network=SINES), 0, watch).result
    assert (result["n_nodes"], result["stop_reason"]) == (2, "converged")
    assert result["train_rmse"] < 1e-3
    assert nodes[0] == 1 and nodes[-1] == 4 and set(np.diff(nodes)) == {0, 1}


def test_it_stops_at_max_nodes():
    result = fit(dataset(two_waves), plan(network=SINES, max_nodes=1), 0).result
    assert (result["n_nodes"], result["stop_reason"]) == (1, "max_nodes")


def test_growth_replaces_the_particles_and_keeps_what_both_swarms_have_learnt():
    run, strategy = started(plan())
    strategy.step(run)
    swarm, companion = strategy.swarm, strategy.companion
    plain = run.task.objective()
    strategy.grow(run)
    grown = TrainingError(run.task, strategy.nodes)
    assert grown.layout.n_units == 8
    for old, new in ((swarm, strategy.swarm), (companion, strategy.companion)):
        np.testing.assert_allclose(
            grown.loss(new.parents.weights, new.parents.mask),
            plain.loss(old.parents.weights, old.parents.mask),
            atol=1e-15,
        )
    particles = strategy.swarm.offspring
    assert not np.isin(particles.weights, swarm.offspring.weights).any()
    assert grown.layout.switches(particles.mask).units[:, 4:].any()


def test_the_companions_stay_fully_connected_and_teach_the_swarm():
    """With nothing on and no way to change that, the swarm can only learn from them."""
    jumps = ("topology_jump", "reset_duplicates", "reset_poorest", "sprout")
    blind = {"operators": dict.fromkeys(jumps, "none"), "network": {"density": 0.0}}
    run, strategy = started(plan(**blind))
    for _ in range(3):
        strategy.step(run)
    assert strategy.companion.parents.mask.all()
    assert strategy.error() < 0.05
    assert strategy.swarm.parents.fitness.min() == strategy.swarm.best.fitness[0]
    alone = fit(dataset(ridge), plan(**blind, generations=3, companions=0), 0)
    assert alone.result["train_rmse"] > 0.5


def test_the_penalty_decides_the_size():
    sizes = [
        fit(dataset(two_waves, noise=0.1), plan(generations=4, **settings), 0).result[
            "n_parameters"
        ]
        for settings in ({"penalty": 0, "caution": 0}, {}, {"penalty": 1, "caution": 10})
    ]
    assert sizes[0] > sizes[1] > sizes[2] == 1


@pytest.mark.parametrize(
    "slot",
    [
        "mutation",
        "topology_jump",
        "reset_duplicates",
        "reset_poorest",
        "sprout",
        "local_search",
        "prune",
        "polish",
    ],
)
def test_each_part_of_the_recipe_changes_the_search(slot):
    def swarm_after(operators):
        # The wide tolerance makes duplicates of any two rows with the same switches.
        loose = {} if "reset_duplicates" in operators else {"reset_duplicates": {"tolerance": 1e9}}
        run, strategy = started(plan(operators, loose, SINES, companions=0))
        for _ in range(3):
            strategy.step(run)
        return [*strategy.swarm.offspring.fitness, run.meter.counter.evaluations]

    assert swarm_after({}) == swarm_after({}) != swarm_after({slot: "none"})


@pytest.mark.parametrize(
    "operators",
    [
        {"mutation": "de_rand_2", "crossover": "binomial"},
        {"mutation": "cmaes"},
        {"mutation": "lshade", "selection": "shrinking"},
        {
            "mates": "selTournament",
            "crossover": "cxBlend",
            "mutation": "mutGaussian",
            "selection": "elitism",
        },
        {"local_search": "backprop"},
    ],
    ids=str,
)
def test_any_part_can_be_swapped_and_growth_still_works(operators):
    built = plan(operators, network=SINES, generations=8, stagnation=1, patience=9)
    result = fit(dataset(two_waves), built, 0).result
    assert result["n_nodes"] > 1 and result["train_nrmse"] < 0.05


def test_the_models_by_size_have_their_stated_errors_and_ignore_the_test_rows():
    data = dataset(two_waves, noise=0.05)
    (record,) = data.train
    tested = replace(data, test=(Record(record.inputs, -record.outputs),))
    first, second = (fit(each, plan(generations=6), 0).outcome.by_size for each in (data, tested))
    assert [rmse for _, rmse in first] == [rmse for _, rmse in second]
    assert len(first) > 5
    assert (np.diff([model.n_parameters for model, _ in first]) > 0).all()
    assert (np.diff([rmse for _, rmse in first]) < 0).all()
    for model, rmse in first:
        errors = model.predict(record.inputs) - record.outputs[:, 0]
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(rmse)


def test_a_few_noisy_rows_are_not_interpolated():
    model = fit(dataset(lambda x: x[:, 0], rows=15, noise=0.2), plan(), 0).outcome.solution
    assert model.n_parameters < 8


def test_a_finely_sampled_series_keeps_more_than_its_last_output():
    u, y = np.repeat(np.random.default_rng(0).uniform(-1, 1, 10), 30), np.zeros(300)
    for k in range(1, 300):
        y[k] = 0.999 * y[k - 1] + 0.001 * np.tanh(2 * u[k - 1])
    series = Record(u[:, None], y[:, None])
    data = Dataset((series,), (), ("u",), ("y",), Dynamics(((1,),), ((1,),)))
    assert fit(data, plan(generations=6), 0).result["train_rmse"] < 0.1 * np.diff(y).std()


@pytest.mark.parametrize("error", ["one_step", "free_run"])
def test_a_plant_with_two_outputs_is_identified(error):
    u, y = np.random.default_rng(0).uniform(-1, 1, (150, 1)), np.zeros((150, 2))
    for k in range(1, 150):
        y[k] = 0.5 * y[k - 1, 1] + np.sin(2 * u[k - 1, 0]), 0.7 * y[k - 1, 0]
    data = Dataset((Record(u, y),), (), ("u",), ("a", "b"), Dynamics(((1,),), ((1,), (1,))))
    built = replace(plan(generations=10), objective=ObjectiveSettings(error, precision="float64"))
    assert fit(data, built, 0).result["train_free_run_rmse"] < 0.05 * y.std()


def test_product_units_take_zero_and_negative_inputs():
    data = dataset(lambda x: (x[:, 0] + 1) * (x[:, 1] + 1))
    data.train[0].inputs[:5] = 0
    data.train[0].outputs[:5] = 1
    finished = fit(data, plan(network={"activations": ["product"]}, generations=6), 0)
    assert finished.result["train_nrmse"] < 0.02
    beyond = np.array([[0.0, 0, 0], [-1, -1, -1], [-1e9, 5, 0]])
    assert np.isfinite(finished.outcome.solution.predict(beyond)).all()


@pytest.mark.parametrize("value", [0.0, 3.0])
def test_a_constant_target_needs_only_the_bias(value):
    result = fit(dataset(lambda x: np.full(len(x), value)), plan(), 0).result
    assert result["n_parameters"] == 1 and result["train_rmse"] < 1e-6


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"network": {"activations": ["relu"]}}, "relu"),
        ({"network": {"activations": []}}, "empty"),
        ({"network": {"nodes": 11}}, "max_nodes"),
        ({"penalty": -1}, "penalty"),
        ({"settings": {"sprout": {"share": 2}}}, "share"),
    ],
)
def test_bad_settings_are_refused(arguments, complaint):
    with pytest.raises(NeuroevoError, match=complaint):
        started(plan(**arguments))


def test_a_function_is_refused():
    with pytest.raises(NeuroevoError, match="does not have"):
        fit(FunctionTask(sphere, [(0, 1)]), plan(), 0)
    with pytest.raises(NeuroevoError, match="has none"):
        fit(FunctionTask(sphere, [(0, 1)]), plan_from_arguments("self_evolving"), 0)
