"""J'J beside the arithmetic peak, and beside plain code for a network with states."""

import functools
import tracemalloc

import numba
import numpy as np
from scipy import linalg

from experiments.speed.timing import Options, faster, race, row
from experiments.speed.workloads import MEDIUM, WITH_STATES, run_data
from neuroevo.network.kernels import vectors


@numba.njit
def _only_multiply_and_add(start, repeats):
    """Twelve independent chains in registers, which keep every arithmetic unit busy."""
    a = vectors.load(vectors.zeros(start, vectors.WIDE), start, (0,))
    b, c = a + 1.0, a + 2.0
    for _ in range(repeats):
        a, b, c = a * 0.5 + 0.25, b * 0.5 + 0.25, c * 0.5 + 0.25
    return vectors.lane_sum(a + b + c)


def _share_of_peak(options: Options) -> str:
    size = MEDIUM._replace(rows=options.rows(MEDIUM.rows))
    start, repeats = np.linspace(0, 1, vectors.lanes("float64")), 100_000
    objective = size.objective("float64")
    weights, mask = size.population(objective)
    n = int(objective.live(mask[0]).sum()) + 1
    calls = (
        functools.partial(objective.normal_equations, weights, mask),
        functools.partial(_only_multiply_and_add, start, repeats),
    )
    for call in calls:
        call()
    ours, bare = race(*calls, seconds=0.5)
    rate = size.individuals * size.rows * n * (n + 1) / ours / 1e9
    most = 6 * len(start) * repeats / bare / 1e9
    beside = f"the arithmetic peak: {most:.0f} Gflop/s"
    return row(f"J'J, {size}", f"{rate:.0f} Gflop/s", beside, f"{rate / most:.0%}")


@numba.njit(fastmath=True)
def _plain_run(bias, inputs, biases, gains, u, y, lead, errors, jacobian):
    """A free run in ordinary loops. Unless it is empty, `jacobian` is filled as well."""
    (n_units, n_inputs), n, n_read = inputs.shape, len(bias), u.shape[1]
    x, stride = np.zeros(n_inputs), n_inputs + 2 + n
    past, now = np.zeros((n, jacobian.shape[1])), np.zeros((n, jacobian.shape[1]))
    found, slopes = np.empty(n), np.empty((n, n))
    for k in range(len(y)):
        x[:n_read], found[:], slopes[:], now[:] = u[k], bias, 0.0, 0.0
        for unit in range(n_units):
            z, at = biases[unit, 0], n + unit * stride
            for i in range(n_inputs):
                z += inputs[unit, i] * x[i]
            value = z if unit < n else np.tanh(z)
            for output in range(n):
                found[output] += gains[unit, output] * value
                if len(jacobian):
                    slope = gains[unit, output] * (1.0 if unit < n else 1 - value * value)
                    for i in range(n_inputs):
                        now[output, at + i] = slope * x[i]
                    now[output, at + n_inputs] = slope
                    now[output, at + n_inputs + 2 + output], now[output, output] = value, 1.0
                    for i in range(n):
                        slopes[output, i] += slope * inputs[unit, n_read + i]
        for output in range(n if len(jacobian) else 0):
            for i in range(n):
                for weight in range(now.shape[1]):
                    now[output, weight] += slopes[output, i] * past[i, weight]
        errors[k], innovation = found[0] - y[k], -1.0 if k < lead else 0.0
        x[n_read:] = found
        x[n_read] = innovation * errors[k]
        if len(jacobian):
            for weight in range(now.shape[1]):
                jacobian[k, weight] = now[0, weight]
                now[0, weight] *= innovation
        past, now = now, past


def _step(options: Options) -> str:
    """Each side forms J'J, solves for a step and runs the result."""
    size = WITH_STATES._replace(individuals=1, rows=options.rows(WITH_STATES.rows))
    objective = size.objective("float64", free_run=True)
    weights, mask = size.population(objective)
    live, (u, _, y, lead) = objective.live(mask)[0], run_data(objective)

    def moved(curvature, gradient):
        step, damped = np.zeros_like(weights), curvature + np.eye(len(gradient))
        step[0, live] = linalg.cho_solve(linalg.cho_factor(damped), gradient)
        return weights - step

    def ours():
        (found,) = objective.normal_equations(weights, mask)
        return objective.loss(moved(*found[2:]), mask)[0]

    def run(weights, n_rows: int):
        errors, jacobian = np.empty(len(y)), np.empty((n_rows, len(live)))
        parts = map(np.ascontiguousarray, objective.layout.split(weights[0] * live))
        _plain_run(*parts, u, y, lead, errors, jacobian)
        return errors[lead:], jacobian[lead:]

    def plain():
        errors, jacobian = run(weights, len(y))
        curvature, gradient = (jacobian.T @ jacobian)[live][:, live], (errors @ jacobian)[live]
        return np.mean(run(moved(curvature / len(errors), gradient / len(errors)), 0)[0] ** 2)

    np.testing.assert_allclose(ours(), plain(), rtol=1e-6)
    work = f"A Levenberg-Marquardt step with 4 states, {size}"
    return faster(work, "plain numba and BLAS", race(ours, plain))


def _memory(options: Options) -> str:
    size = WITH_STATES._replace(individuals=1, rows=options.rows(100_000), nodes=40)
    objective = size.objective("float64", free_run=True)
    weights, mask = size.population(objective)
    n_live = int(objective.live(mask).sum())
    objective.normal_equations(weights, mask)
    tracemalloc.start()
    objective.normal_equations(weights, mask)
    peak, whole = tracemalloc.get_traced_memory()[1] / 1e6, 8 * size.rows * n_live / 1e6
    tracemalloc.stop()
    work = f"Memory for J'J with 4 states, {size.rows:,} rows x {n_live} weights"
    return row(work, f"{peak:.0f} MB", f"the Jacobian: {whole:.0f} MB", f"{whole / peak:.0f}x")


def jacobian(options: Options):
    return (each(options) for each in (_share_of_peak, _step, _memory))
