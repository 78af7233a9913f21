"""The loss, gradient and free run of a population, beside JAX and the arithmetic peak."""

import functools
import itertools

import jax
import numba
import numpy as np

from experiments.speed.jax_networks import free_run_forms, row_forms
from experiments.speed.timing import Options, duration, faster, mean_row, one_core, race, row, timed
from experiments.speed.workloads import LARGE, MEDIUM, SMALL, Size
from neuroevo import ACTIVATIONS, NetworkObjective
from neuroevo.network.kernels import vectors

jax.config.update("jax_enable_x64", True)

TOLERANCES = {"float32": 1e-3, "float64": 1e-9}


def row_data(objective: NetworkObjective, precision: str) -> list[np.ndarray]:
    """Inputs, the logarithms that product units read, and targets, each signals x rows."""
    data, design = objective.task.data, objective.design
    x = data.features(design, design.rows)
    bases = np.maximum(1 + data.scaling.product_slopes[: x.shape[1]] * x, 1e-3)
    return [each.T.astype(precision, "C") for each in (x, np.log(bases), data.targets)]


def against_jax(ours, forms: list, arrays: list, precision: str) -> list[float]:
    """Our time and that of JAX's best form, each of which must give our answer."""
    expected = jax.tree.leaves(ours())
    arrays = [jax.device_put(np.asarray(array, precision)) for array in arrays]
    first_times = {}
    for form in forms:
        compiled = jax.jit(form).lower(*arrays).compile()

        def call(compiled=compiled):
            return jax.block_until_ready(compiled(*arrays))

        first_times[call], answer = timed(call)
        for theirs, own in zip(jax.tree.leaves(answer), expected, strict=True):
            assert theirs.dtype == precision
            np.testing.assert_allclose(theirs, own, atol=TOLERANCES[precision] * np.abs(own).max())
    hopeless = 2 * min(first_times.values()) + 0.05
    own, *peers = race(ours, *(call for call, first in first_times.items() if first < hopeless))
    return [own, min(peers)]


def _loss_rows(options: Options, sizes: list[Size], works=("loss", "gradient")):
    ratios = []
    for size, precision in itertools.product(options.cases(sizes), TOLERANCES):
        size = size._replace(rows=options.rows(size.rows))
        objective = size.objective(precision)
        weights, mask = size.population(objective)
        arrays = [weights, objective.live(mask), *row_data(objective, precision)]
        for work in works:
            call = functools.partial(getattr(objective, work), weights, mask)
            forms = row_forms(objective.layout, work == "gradient")
            ours, theirs = against_jax(call, forms, arrays, precision)
            ratios.append(theirs / ours)
            yield faster(f"{work}, {precision}", size, ours, "JAX", theirs, 2)
    yield mean_row("all of these", ratios, 2)


def loss(options: Options):
    drawn = Size(*options.odd((9, 90), (300, 9_000), (1, 14), (3, 30)))
    if not one_core():
        return _loss_rows(options, [SMALL, MEDIUM, LARGE, drawn])
    base = Size(*options.odd((15, 45), (900, 2_500), (3, 9), (7, 15)))
    others = [base._replace(activations=(name,)) for name in ACTIVATIONS if name != "tanh"]
    mixed = base._replace(nodes=3, activations=ACTIVATIONS, outputs=3, density=0.5)
    return _loss_rows(options, [SMALL, MEDIUM, LARGE, drawn, *others, mixed])


def _free_run_rows(options: Options, sizes: list[Size]):
    for size, precision in itertools.product(options.cases(sizes), TOLERANCES):
        size = size._replace(rows=options.rows(size.rows))
        objective = size.objective(precision, free_run=True)
        weights, mask = size.population(objective)
        data, rows = objective.task.data, objective.design.rows.rows
        x, measured = data.features(objective.design, rows), size.inputs - size.inputs // 2
        masked = weights * objective.live(mask)
        arrays = [masked, x[:, :measured], x[0, measured:], data.targets[rows, 0]]
        call = functools.partial(objective.loss, weights, mask)
        ours, theirs = against_jax(call, free_run_forms(objective.layout), arrays, precision)
        yield faster(f"free run, {precision}", size, ours, "JAX", theirs, 3)


def free_run(options: Options):
    drawn = Size(*options.odd((9, 90), (300, 5_000), (3, 12), (3, 20)))
    names = ("sigmoid", "sinusoid", "wavelet") if one_core() else ()
    others = [drawn._replace(activations=(name,), density=0.7) for name in names]
    return _free_run_rows(options, [SMALL, MEDIUM, LARGE._replace(rows=10_000), drawn, *others])


def no_avx512(options: Options):
    assert vectors.REGISTER_BYTES == 32
    yield from _loss_rows(options, [SMALL, MEDIUM], ["loss"])
    yield from _free_run_rows(options, [MEDIUM])


@numba.njit
def _only_multiply_and_add(start, repeats):
    """Twelve independent chains in registers, which keep every arithmetic unit busy."""
    a = vectors.load(vectors.zeros(start, vectors.WIDE), start, (0,))
    b, c = a + 1.0, a + 2.0
    for _ in range(repeats):
        a, b, c = a * 0.5 + 0.25, b * 0.5 + 0.25, c * 0.5 + 0.25
    return vectors.lane_sum(a + b + c)


# The multiplications and additions in `prescaled_tanh`. Its clipping, shift and division are not
# counted, though they take time.
TANH_FLOPS = {"float32": 14, "float64": 20}


def peak(options: Options):
    size = MEDIUM._replace(rows=options.rows(MEDIUM.rows))
    units = size.individuals * size.rows * size.nodes
    for precision, tanh_flops in TANH_FLOPS.items():
        start, repeats = np.linspace(0, 1, vectors.lanes(precision), dtype=precision), 100_000
        objective = size.objective(precision)
        weights, mask = size.population(objective)
        works = {"loss": (objective.loss, units * (2 * size.inputs + 2 + tanh_flops))}
        if precision == "float64":
            n = int(objective.live(mask[0]).sum()) + 1
            works["J'J"] = objective.normal_equations, size.individuals * size.rows * n * (n + 1)
        for work, (method, flops) in works.items():
            calls = (
                functools.partial(method, weights, mask),
                functools.partial(_only_multiply_and_add, start, repeats),
            )
            for call in calls:
                call()
            ours, bare = race(*calls)
            rate, most = flops / ours / 1e9, 6 * len(start) * repeats / bare / 1e9
            yield row(
                f"{work}, {precision}",
                size,
                f"{duration(ours)}, {rate:.0f} Gflop/s",
                f"peak: {most:.0f} Gflop/s",
                f"{rate / most:.0%}",
            )
