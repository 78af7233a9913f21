"""Whole searches, with the same population and generations on both sides."""

import functools
from typing import NamedTuple

import jax
import numpy as np
from evosax.algorithms import PSO, DifferentialEvolution
from scipy.optimize import differential_evolution

from experiments.speed.jax_networks import row_forms
from experiments.speed.timing import Options, faster, race
from experiments.speed.workloads import MEDIUM, TINY, Size, table

# Our defaults, which the peers are given too.
FACTOR, RATE, INERTIA, PULL = 0.6, 0.5, 0.7298, 1.49618


class Perceptron(NamedTuple):
    """The peers' layout of a tanh network, which spares them our unused second bias."""

    n_inputs: int
    n_units: int

    def split(self, weights):
        units = weights[..., 1:].reshape(*weights.shape[:-1], self.n_units, self.n_inputs + 2)
        return weights[..., :1], units[..., :-2], units[..., -2:-1], units[..., -1:]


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
        return lambda: form(start, live, x, y).block_until_ready()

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
            return method.tell(key, trials, form(trials, live, x, y), state, params)[0], None

        state = method.init(key, start, form(start, live, x, y), params)
        state = jax.lax.scan(step, state, jax.random.split(key, generations))[0]
        return state.best_solution, state.best_fitness

    compiled = search.lower(key := jax.random.key(0), start, x, y).compile()
    return lambda: jax.block_until_ready(compiled(key, start, x, y))


def scipy_search(loss, start, generations: int):
    found = differential_evolution(
        lambda columns: loss(columns.T),
        [(-100, 100)] * start.shape[1],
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


def _race(size: Size, generations: int, algorithm: str, peer: str) -> list[float]:
    x, y = table(size.rows, size.inputs)
    layout, objective = Perceptron(size.inputs, size.nodes), size.objective("float64")
    on = np.ones((1, objective.layout.n_switches), dtype=bool)
    live = objective.live(on)
    start = np.random.default_rng(0).uniform(-1, 1, (size.individuals, live.sum()))
    if peer == "evosax":
        theirs = evosax_search(algorithm, layout, x, y, start, generations)
    else:
        theirs = functools.partial(scipy_search, tuned_loss(layout, x, y), start, generations)
    # The peer's best network must have the loss that it claims under our kernels too.
    weights = np.zeros(live.shape)
    weights[live], claimed = theirs()
    np.testing.assert_allclose(claimed, objective.loss(weights, on)[0], rtol=1e-3)
    ours = functools.partial(size.regressor(algorithm, generations).fit, x, y)
    ours()
    return race(ours, theirs)


def searches(options: Options):
    medium = MEDIUM._replace(rows=options.rows(MEDIUM.rows))
    for size in (medium, TINY):
        pairs = (_race(size, 100, algorithm, "evosax") for algorithm in ("de", "pso"))
        yield faster(f"100 generations of `de` / `pso`, {size}", "evosax", *pairs)
    pair = _race(medium, 100, "de", "SciPy")
    yield faster(f"100 generations of `de`, {medium}", "SciPy on a tuned NumPy loss", pair)
