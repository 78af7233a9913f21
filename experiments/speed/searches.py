"""Whole searches, with the same population and generations on both sides."""

import contextlib
import functools
import random
import tempfile

import jax
import numpy as np
from deap import algorithms, base, tools
from evosax.algorithms import PSO, DifferentialEvolution
from scipy.optimize import differential_evolution

import neuroevo
from experiments.speed.jax_networks import row_forms
from experiments.speed.timing import Options, faster, one_core, race
from experiments.speed.workloads import LARGE, MEDIUM, SMALL, Size, table
from neuroevo import Layout

# Our defaults, which the peers are given too.
FACTOR, RATE, INERTIA, PULL = 0.6, 0.5, 0.7298, 1.49618


def numpy_loss(layout: Layout, x: np.ndarray, y: np.ndarray):
    """A population's loss in float32, in place, and in pieces that stay in the cache."""
    x, y = np.vstack([x.T, np.ones(len(x))]).astype(np.float32, "C"), y.T.astype(np.float32)
    at_once = max(1, 100_000 // (x.shape[1] * layout.n_units))

    def loss(weights):
        bias, inputs, biases, gains = layout.split(np.asarray(weights, np.float32))
        inputs, losses = np.concatenate([inputs, biases[..., :1]], axis=2), []
        for first in range(0, len(bias), at_once):
            some = slice(first, first + at_once)
            hidden = inputs[some] @ x
            errors = (gains[some].mT @ np.tanh(hidden, out=hidden))[:, 0] + (bias[some] - y)
            losses.append(np.vecdot(errors, errors))
        return np.concatenate(losses).astype(np.float64) / x.shape[1]

    return loss


def evosax_search(algorithm: str, layout: Layout, x, y, start, generations: int):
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
    cases = [(SMALL, 100), (MEDIUM, 50), (LARGE._replace(individuals=48), 20), (drawn, 100)]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for size, generations in options.cases(cases if one_core() else cases[:3]):
            yield from _search_rows(size._replace(rows=options.rows(size.rows)), generations)


def _search_rows(size: Size, generations: int):
    x, y = table(size.rows, size.inputs)
    objective = size.objective("float64")
    layout, on = objective.layout, np.ones((1, objective.layout.n_switches), dtype=bool)
    start = np.random.default_rng(0).uniform(-1, 1, (size.individuals, layout.n_weights))
    common, few_rows = (numpy_loss(layout, x, y), start, generations), size.rows < 1_000
    peers = {
        name: {
            "evosax": (
                evosax_search(name, layout, x, y, start, generations),
                1.5 if few_rows else 2,
            )
        }
        for name in ("de", "pso")
    }
    peers["de"]["SciPy"] = functools.partial(scipy_search, *common), 6
    peers["pso"]["pyswarms"] = functools.partial(pyswarms_search, *common), 6
    peers["ga"] = {"DEAP": (functools.partial(deap_search, *common), 1.5 if few_rows else 3)}
    for algorithm, rivals in peers.items():
        ours = functools.partial(size.regressor(algorithm, generations).fit, x, y)
        ours()
        for peer, (search, must) in rivals.items():
            weights, claimed = search()
            confirmed = objective.loss(np.array([weights], dtype=np.float64), on)
            np.testing.assert_allclose(claimed, confirmed[0], rtol=1e-3)
            own, theirs = race(ours, search)
            yield faster(algorithm, f"{size}, {generations} generations", own, peer, theirs, must)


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
