import pickle
import random

import numpy as np
import pytest
from deap import algorithms, base, tools

from neuroevo import DeapEvaluator, NeuroevoError, TrainingError, load

X = np.random.default_rng(0).uniform(-1, 1, (80, 2))
Y = 1000 + 50 * np.sin(2 * X[:, 0]) * X[:, 1]


class Loss(base.Fitness):
    weights = (-1.0,)


class Individual(list):
    def __init__(self, genes):
        super().__init__(genes)
        self.fitness = Loss()


def evolve(evaluator, with_map):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluator.evaluate)
    if with_map:
        toolbox.register("map", evaluator.map)
    toolbox.register("mate", tools.cxBlend, alpha=0.5)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.3, indpb=0.1)
    toolbox.register("select", tools.selTournament, tournsize=3)
    random.seed(0)
    genes = np.random.default_rng(0).uniform(-1, 1, (12, evaluator.n_weights)).tolist()
    best = tools.HallOfFame(1)
    algorithms.eaSimple(
        list(map(Individual, genes)), toolbox, 0.9, 0.5, 10, halloffame=best, verbose=False
    )
    return best[0]


def test_a_deap_script_gets_a_model_with_the_fitness_it_saw(tmp_path):
    evaluator = DeapEvaluator(X, Y, nodes=3, precision="float64")
    best = evolve(evaluator, with_map=True)
    assert best == evolve(pickle.loads(pickle.dumps(evaluator)), with_map=False)
    evaluator.model(best).save(tmp_path / "model.json")
    errors = load(tmp_path / "model.json").predict(X) - Y
    assert best.fitness.values[0] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_map_scores_a_generation_in_one_call(monkeypatch):
    calls, loss = [], TrainingError.loss
    monkeypatch.setattr(TrainingError, "loss", lambda *a: calls.append(len(a[1])) or loss(*a))
    evolve(DeapEvaluator(X, Y, nodes=3), with_map=True)
    assert (len(calls), calls[0]) == (11, 12)


def test_map_serves_other_functions_and_a_decorated_evaluate():
    evaluator, toolbox = DeapEvaluator(X, Y, nodes=1), base.Toolbox()
    toolbox.register("evaluate", evaluator.evaluate)
    assert evaluator.map(toolbox.evaluate, []) == []
    toolbox.decorate("evaluate", tools.DeltaPenalty(lambda genes: genes[0] > 0, 99.0))
    assert evaluator.map(toolbox.evaluate, [Individual([-1.0] * evaluator.n_weights)]) == [(99,)]
    assert evaluator.map(pow, [2, 3], [3, 2]) == [8, 9]


def test_a_series_gives_a_dynamic_model():
    evaluator = DeapEvaluator(X[:, 0], Y, nodes=2, input_lags=[0], output_lags=2)
    genes = np.random.default_rng(0).normal(size=evaluator.n_weights)
    errors = (evaluator.model(genes).predict(X[:, 0], Y) - Y)[2:]
    assert evaluator.evaluate(genes)[0] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)


def test_a_failure_is_infinity_which_deap_ranks_last():
    evaluator = DeapEvaluator(X, Y)
    assert evaluator.evaluate([np.nan] * evaluator.n_weights) == (np.inf,)


def test_bad_input():
    with pytest.raises(NeuroevoError, match="3 genes, and the network 51 weights"):
        DeapEvaluator(X, Y).evaluate([0, 0, 0])
    with pytest.raises(NeuroevoError, match="80 rows of inputs and 79"):
        DeapEvaluator(X, Y[1:])
    with pytest.raises(NeuroevoError, match="missing values"):
        DeapEvaluator(X, np.where(Y > 1000, Y, np.nan))
