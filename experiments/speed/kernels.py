"""The loss, gradient and free run of a population, beside JAX."""

import functools

import jax
import numpy as np

from experiments.speed.jax_networks import free_run_forms, row_forms, state_forms
from experiments.speed.timing import Options, faster, race, timed
from experiments.speed.workloads import MEDIUM, WITH_STATES, Size, run_data
from neuroevo.network.kernels import vectors

jax.config.update("jax_enable_x64", True)

TOLERANCES = {"float32": 1e-3, "float64": 1e-9}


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


def _on_rows(size: Size, precision: str, work: str) -> list[float]:
    objective = size.objective(precision)
    weights, mask = size.population(objective)
    x, y = objective.design.features(objective.rows), objective.data.targets
    call = functools.partial(getattr(objective, work), weights, mask)
    arrays = [weights, objective.live(mask), x.T.copy(), y.T.copy()]
    return against_jax(call, row_forms(objective.layout, work == "gradient"), arrays, precision)


def _in_free_run(size: Size, precision: str) -> list[float]:
    objective = size.objective(precision, free_run=True)
    weights, mask = size.population(objective)
    inputs, first, y, lead = run_data(objective)
    layout, masked = objective.layout, weights * objective.live(mask)
    forms = state_forms(layout, lead) if size.states else free_run_forms(layout)
    arrays = [masked, inputs, y] if size.states else [masked, inputs, first, y]
    return against_jax(functools.partial(objective.loss, weights, mask), forms, arrays, precision)


def _rows(options: Options, works: list[str], remark: str = ""):
    size, with_states = (s._replace(rows=options.rows(s.rows)) for s in (MEDIUM, WITH_STATES))
    races = {
        "Loss": functools.partial(_on_rows, size, work="loss"),
        "Gradient": functools.partial(_on_rows, size, work="gradient"),
        "Free run on lags": functools.partial(_in_free_run, size),
        "Free run with 4 states": functools.partial(_in_free_run, with_states),
    }
    for work in works or races:
        pairs = (races[work](precision) for precision in TOLERANCES)
        yield faster(f"{work}{remark}, {size}, float32 / float64", "JAX", *pairs)


def population(options: Options):
    return _rows(options, [])


def avx2(options: Options):
    assert vectors.REGISTER_BYTES == 32
    return _rows(options, ["Loss", "Free run on lags"], " with AVX2 only")
