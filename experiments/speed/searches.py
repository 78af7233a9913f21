"""Whole searches, with the same population and generations on both sides."""

import contextlib
import functools
import random
import tempfile
from typing import NamedTuple

import jax
import numpy as np
from deap import algorithms, base, tools
from evosax.algorithms import PSO, DifferentialEvolution
from scipy.optimize import differential_evolution

import neuroevo
from experiments.speed.jax_networks import row_forms
from experiments.speed.timing import Options, faster, one_core, race
from experiments.speed.workloads import LARGE, MEDIUM, SMALL, Size, table

# Our defaults, which the peers are given too.
FACTOR, RATE, INERTIA, PULL = 0.6, 0.5, 0.7298, 1.49618


class Perceptron(NamedTuple):
    """The peers' layout of a tanh network, which spares them our unused second bias."""

    n_inputs: int
    n_units: int
    activations = ("tanh",)
    node_size = 1

    def split(self, weights):
        units = weights[..., 1:].reshape(*weights.shape[:-1], self.n_units, self.n_inputs + 2)
        return weights[..., :1], units[..., :-2], units[..., -2:-1], units[..., -1:]


def plain_loss(layout: Perceptron, x: np.ndarray, y: np.ndarray):
    """A population's loss as it is usually written: in float64, a network at a time."""

    def one(weights):
        bias, inputs, biases, gains = layout.split(weights)
        return np.mean((np.tanh(x @ inputs.T + biases.T) @ gains + bias - y) ** 2)

    return lambda weights: np.array([one(row) for row in np.asarray(weights)])


def tuned_loss(layout: Perceptron, x: np.ndarray, y: np.ndarray):
    """A population's loss in float32, in place, and in pieces that stay in the cache."""
    x, y = np.vstack([x.T, np.ones(len(x))]).astype(np.float32, "C"), y.T.astype(np.float32)
    at_once = max(1, 100_000 // (x.shape[1] * layout.n_units))

    def loss(weights):
        bias, inputs, biases, gains = layout.split(np.asarray(weights, np.float32))
        inputs, losses = np.concatenate([inputs, biases], axis=2), []
        for first in range(0, len(bias), at_once):
            some = slice(first, first + at_once)
            hidden = inputs[some] @ x
            errors = (gains[some].mT @ np.tanh(hidden, out=hidden))[:, 0] + (bias[some] - y)
            losses.append(np.vecdot(errors, errors))
        return np.concatenate(losses).astype(np.float64) / x.shape[1]

    return loss


def evosax_search(algorithm: str, layout: Perceptron, x, y, start, generations: int):
    """The whole search as one compiled scan, on the form of the loss that is quickest."""
    start, x, y = (jax.device_put(each.astype(np.float32, "C")) for each in (start, x.T, y.T))
    live = jax.numpy.ones_like(start)

    def once(form):
        return lambda: form(start, live, x, None, y).block_until_ready()

    forms = [jax.jit(form) for form in row_forms(layout)]
    for form in forms:
        once(form)()
    form = forms[np.argmin(race(*map(once, forms), seconds=0.03, rounds=1))]
    method = {"de": DifferentialEvolution, "pso": PSO}[algorithm](len(start), start[0])
    settings = {
        "de": {"elitism": False, "crossover_rate": RATE, "differential_weight": FACTOR},
        "pso": {"inertia_coeff": INERTIA, "cognitive_coeff": PULL, "social_coeff": PULL},
    }
    params = method.default_params.replace(**settings[algorithm])

    @jax.jit
    def search(key, start, x, y):
        def step(state, key):
            trials, state = method.ask(key, state, params)
            return method.tell(key, trials, form(trials, live, x, None, y), state, params)[0], None

        state = method.init(key, start, form(start, live, x, None, y), params)
        state = jax.lax.scan(step, state, jax.random.split(key, generations))[0]
        return state.best_solution, state.best_fitness

    compiled = search.lower(key := jax.random.key(0), start, x, y).compile()
    return lambda: jax.block_until_ready(compiled(key, start, x, y))


def scipy_search(loss, start, generations: int, bound: float = 100.0):
    found = differential_evolution(
        lambda columns: loss(columns.T),
        [(-bound, bound)] * start.shape[1],
        strategy="rand1bin",
        maxiter=generations,
        mutation=FACTOR,
        recombination=RATE,
        init=start,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=0,
    )
    assert found.nit == generations
    return found.x, found.fun


def pyswarms_search(loss, start, generations: int):
    from pyswarms.single import GlobalBestPSO  # importing it writes a log file to the folder

    pulls = {"w": INERTIA, "c1": PULL, "c2": PULL}
    swarm = GlobalBestPSO(*start.shape, pulls, init_pos=start.copy())
    return swarm.optimize(loss, generations + 1, verbose=False)[::-1]


class Fitness(base.Fitness):
    weights = (-1.0,)


class Individual(list):
    def __init__(self, genes, values=()):
        super().__init__(genes)
        self.fitness = Fitness(values)


def deap_search(loss, start, generations: int):
    """`eaSimple` on our recipe's operators, with a quick clone and a batched evaluation."""
    random.seed(0)
    toolbox = base.Toolbox()
    toolbox.register("clone", lambda one: Individual(one, one.fitness.values))
    toolbox.register("evaluate", loss)
    toolbox.register("map", lambda evaluate, some: evaluate(some)[:, None].tolist() if some else [])
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxBlend, alpha=0.5)
    toolbox.register("mutate", tools.mutGaussian, mu=0.0, sigma=0.2, indpb=0.05)
    population = [Individual(genes) for genes in start.tolist()]
    algorithms.eaSimple(population, toolbox, 0.9, 1.0, generations, verbose=False)
    best = max(population, key=lambda one: one.fitness)
    return best, best.fitness.values[0]


def searches(options: Options):
    drawn = Size(*options.odd((15, 60), (1_000, 6_000), (1, 10), (5, 20)))
    drawn_small = Size(*options.odd((15, 60), (200, 998), (1, 10), (5, 20)))
    cases = [(SMALL, 100), (MEDIUM, 50), (LARGE._replace(individuals=48), 20)]
    # The first of these is so small that only the loop's own cost counts.
    cases += [(size, 100) for size in (Size(20, 150, 3, 7), drawn_small, drawn)]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for size, generations in options.cases(cases if one_core() else cases[:3]):
            yield from _search_rows(size._replace(rows=options.rows(size.rows)), generations)


def _search_rows(size: Size, generations: int):
    x, y = table(size.rows, size.inputs)
    layout, objective = Perceptron(size.inputs, size.nodes), size.objective("float64")
    on = np.ones((1, objective.layout.n_switches), dtype=bool)
    live, few_rows = objective.live(on), size.rows < 1_000
    start = np.random.default_rng(0).uniform(-1, 1, (size.individuals, live.sum()))

    def checked(search):
        """The peer's best network must have the loss that it claims under our kernels too."""
        weights = np.zeros(live.shape)
        weights[live], claimed = search()
        np.testing.assert_allclose(claimed, objective.loss(weights, on)[0], rtol=1e-3)
        return search

    for algorithm, peer, search, must in (
        ("de", "SciPy", scipy_search, 6),
        ("pso", "pyswarms", pyswarms_search, 6),
        ("ga", "DEAP", deap_search, 1.5 if few_rows else 3),
    ):
        losses = {"tuned": tuned_loss}
        if one_core() and size.rows < 10_000:  # beyond that it takes seconds, and tells no more
            losses["plain"] = plain_loss
        rivals = [
            (
                f"{peer}, {name} loss",
                functools.partial(search, loss(layout, x, y), start, generations),
                must,
            )
            for name, loss in losses.items()
        ]
        if algorithm != "ga":
            scan = evosax_search(algorithm, layout, x, y, start, generations)
            rivals.insert(0, ("evosax", scan, 1.5 if few_rows else 2))
        ours = functools.partial(size.regressor(algorithm, generations).fit, x, y)
        ours()
        own, *times = race(ours, *(checked(call) for _, call, _ in rivals))
        case = f"{size}, {generations} generations"
        for (name, _, least), theirs in zip(rivals, times, strict=True):
            yield faster(f"`{algorithm}`", case, own, name, theirs, least)


def _sphere(points):
    return np.vecdot(points, points)


def minimize(options: Options):
    cases = [
        (20, 5, 100),
        (100, 20, 200),
        (500, 100, 100),
        options.odd((15, 150), (3, 50), (50, 300)),
    ]
    for size, dimensions, generations in options.cases(cases):
        start = np.random.default_rng(0).uniform(-5, 5, (size, dimensions))
        ours = functools.partial(
            neuroevo.minimize,
            _sphere,
            [(-5, 5)] * dimensions,
            "de",
            batched=True,
            seed=0,
            population=size,
            generations=generations,
        )
        theirs = functools.partial(scipy_search, _sphere, start, generations, 5.0)
        assert ours().nfev == size * (generations + 1)
        theirs()
        own, other = race(ours, theirs)
        case = f"{size} points x {dimensions} dimensions, {generations} generations"
        yield faster("`minimize`, DE", case, own, "SciPy", other, 2)
