"""Our DE beside SciPy's and our PSO beside pyswarms', on the BBOB suite.

    python -m experiments.bbob

Each pair has the same settings and evaluations. It exits with 1 if ours is significantly worse.
"""

from __future__ import annotations

import argparse
import contextlib
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import optimize, stats

from neuroevo import Floats, minimize
from neuroevo.analysis.report.statistics import LEVEL, holm
from neuroevo.tasks.function_problems import BBOB_BOUNDS, BBOB_FUNCTIONS, Bbob

POPULATION, GENERATIONS = 30, 100
EVALUATIONS = POPULATION * (GENERATIONS + 1)
FACTOR, RATE = 0.6, 0.5
INERTIA, PULL, VELOCITY_LIMIT = 0.7298, 1.49618, 0.2
SOLVED = 1e-8  # BBOB's final target: smaller gaps count as equal
LOW, HIGH = BBOB_BOUNDS

Method = Callable[[Bbob, int], float]


def ours(problem: Bbob, seed: int, **arguments: object) -> float:
    bounds = [BBOB_BOUNDS] * problem.dimensions
    arguments = {"population": POPULATION, "evaluations": EVALUATIONS} | arguments
    return minimize(problem, bounds, batched=True, seed=seed, **arguments).fun


def scipy_de(problem: Bbob, seed: int) -> float:
    rng = np.random.default_rng(seed)
    return optimize.differential_evolution(
        lambda columns: problem(columns.T),
        [BBOB_BOUNDS] * problem.dimensions,
        strategy="rand1bin",
        mutation=FACTOR,
        recombination=RATE,
        init=rng.uniform(LOW, HIGH, (POPULATION, problem.dimensions)),
        maxiter=GENERATIONS,
        tol=0,
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=rng,
    ).fun


def pyswarms_pso(problem: Bbob, seed: int, bound_handling: str) -> float:
    from pyswarms.single import GlobalBestPSO  # importing it writes a log file

    np.random.seed(seed)  # noqa: NPY002  (pyswarms has no generator of its own)
    fastest = VELOCITY_LIMIT * (HIGH - LOW)
    swarm = GlobalBestPSO(
        POPULATION,
        problem.dimensions,
        {"w": INERTIA, "c1": PULL, "c2": PULL},
        bounds=(np.full(problem.dimensions, LOW), np.full(problem.dimensions, HIGH)),
        bh_strategy=bound_handling,
        velocity_clamp=(-fastest, fastest),
    )
    return swarm.optimize(problem, GENERATIONS + 1, verbose=False)[0]


DE = {"de_rand_1": {"factor": FACTOR}, "binomial": {"rate": RATE}}
PSO = {"inertia": INERTIA, "cognitive": PULL, "social": PULL, "velocity_limit": VELOCITY_LIMIT}
METHODS: dict[str, Method] = {
    "de": partial(ours, algorithm="de", settings=DE),
    "de, resample": partial(ours, algorithm="de", settings=DE, bound_handling="resample"),
    "SciPy DE": scipy_de,
    "pso": partial(ours, algorithm="pso", settings={"pso": PSO}),
    "pyswarms, nearest": partial(pyswarms_pso, bound_handling="nearest"),
    "pyswarms, periodic": partial(pyswarms_pso, bound_handling="periodic"),
    "lshade": partial(ours, algorithm="lshade"),
    "cmaes": partial(ours, algorithm="cmaes"),
}
# Strays are brought back alike in the first pair of each kind, and by the defaults in the second.
PAIRS = [
    ("de, resample", "SciPy DE"),
    ("de", "SciPy DE"),
    ("pso", "pyswarms, nearest"),
    ("pso", "pyswarms, periodic"),
    ("lshade", "SciPy DE"),
    ("cmaes", "SciPy DE"),
]


def log_gaps(method: Method, dimensions: int, runs: int) -> Floats:
    """Functions x runs. Each run has an instance and a seed of its own."""
    gaps = [
        [
            method(
                Bbob(function=function, instance=run, dimensions=dimensions), 100 * run + function
            )
            for run in range(1, runs + 1)
        ]
        for function in range(1, BBOB_FUNCTIONS + 1)
    ]
    return np.log10(np.maximum(gaps, SOLVED))


def significant(p_values: Floats) -> int:
    """How many tests pass Holm's correction."""
    return sum(p < LEVEL for p in holm(p_values.tolist()))


def compare(own: Floats, peer: Floats) -> tuple[float, int, int, float]:
    """The ratio of gaps, the functions won and lost, and p for "worse over the whole suite"."""
    won, lost = (
        significant(np.nan_to_num(stats.mannwhitneyu(own, peer, True, side, axis=1).pvalue, nan=1))
        for side in ("less", "greater")
    )
    differences = own.mean(axis=1) - peer.mean(axis=1)
    worse = stats.wilcoxon(differences, alternative="greater").pvalue
    return 10 ** differences.mean(), won, lost, worse


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimensions", type=int, nargs="+", default=[5, 20])
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    print(f"{BBOB_FUNCTIONS} functions x {arguments.runs} runs, {EVALUATIONS} evaluations each\n")
    print("| Variables | Ours | Peer | Gap, ours / peer's | Functions won | Lost | p (worse) |")
    print("|---|---|---|---|---|---|---|")
    failed = False
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for size in arguments.dimensions:
            gaps = {name: log_gaps(run, size, arguments.runs) for name, run in METHODS.items()}
            for own, peer in PAIRS:
                ratio, won, lost, p = compare(gaps[own], gaps[peer])
                failed |= p < LEVEL
                print(f"| {size} | {own} | {peer} | {ratio:.2g} | {won} | {lost} | {p:.2f} |")
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
