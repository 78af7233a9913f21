"""The same tanh networks in JAX, in several forms, of which the quickest is timed."""

import math

import jax
import jax.numpy as jnp

from neuroevo import Layout


def by_matrix(matrix, x):
    return matrix @ x


def by_transposed(matrix, x):
    return (x.T @ matrix.T).T


def by_sums(matrix, x):
    """XLA fuses this with the activation, and so stores nothing between them."""
    return sum(matrix[:, i, None] * x[i] for i in range(len(x)))


def outputs(layout: Layout, weights, x, product):
    """Outputs x rows of one network, from inputs x rows."""
    bias, inputs, biases, gains = layout.split(weights)
    return bias[:, None] + product(gains.T, jnp.tanh(product(inputs, x) + biases[:, :1]))


def row_forms(layout: Layout, gradient: bool = False) -> list:
    """Functions of (weights, live weights, x, y) for a whole population."""

    def form(product, most_values: float):
        """It takes as many networks at once as have that many values in their hidden layers."""

        def loss(weights, live, x, y):
            return jnp.mean((outputs(layout, weights * live, x, product) - y) ** 2)

        one = jax.value_and_grad(loss) if gradient else loss

        def whole(weights, live, *data):
            at_once = most_values / (layout.n_units * data[0].shape[1])
            if at_once >= len(weights):
                return jax.vmap(one, (0, 0, None, None))(weights, live, *data)
            size = math.gcd(len(weights), 1 << int(at_once).bit_length())
            pairs = weights, live
            return jax.lax.map(
                lambda w: one(*w, *data), pairs, batch_size=size if size > 1 else None
            )

        return whole

    # One network at a time keeps the hidden layer in the cache.
    forms = [form(by_matrix, 8e6), form(by_transposed, 8e6), form(by_matrix, 0)]
    # The gradient of the sums makes a pass for each weight, and never wins.
    return forms if gradient else [*forms, form(by_sums, math.inf)]


def free_run_forms(layout: Layout) -> list:
    """Functions of (weights, steps x lagged inputs, first lagged outputs, y), for one output."""

    def mean_error(network, past, lagged_inputs, y):
        def step(carry, now):
            past, total = carry
            output = network(now[0], past)
            return (
                jnp.concatenate([output[None], past[:-1]]),
                total + (output - now[1]) ** 2,
            ), None

        return jax.lax.scan(step, (past, jnp.zeros_like(past[0])), (lagged_inputs, y))[0][1] / len(
            y
        )

    def one(weights, lagged_inputs, first, y):
        def network(u, past):
            return outputs(layout, weights, jnp.concatenate([u, past])[:, None], by_matrix)[0, 0]

        return mean_error(network, first, lagged_inputs, y)

    def individuals_last(weights, lagged_inputs, first, y):
        bias, inputs, biases, gains = (part.T for part in layout.split(weights))

        def network(u, past):
            s = sum(w * x for w, x in zip(inputs, [*u, *past], strict=True))
            return bias[0] + (gains[0] * jnp.tanh(s + biases[0])).sum(axis=0)

        return mean_error(network, jnp.tile(first[:, None], len(weights)), lagged_inputs, y)

    return [jax.vmap(one, (0, None, None, None)), individuals_last]


def state_forms(layout: Layout, lead: int) -> list:
    """Functions of (weights, steps x lagged inputs, y). The first `lead` steps are observed."""
    n = layout.n_outputs  # the first so many units are linear

    def matrices(weights):
        """The linear units are folded into one matrix before the run."""
        bias, inputs, biases, gains = layout.split(weights)
        affine = jnp.column_stack([inputs, biases[:, 0]])
        return (gains[:n].T @ affine[:n]).at[:, -1].add(bias), affine[n:], gains[n:].T

    def mean_error(product, direct, inner, outer, lagged_inputs, y):
        one = jnp.ones((1, *direct.shape[2:]), y.dtype)

        def step(carry, now):
            (memory, total), (u, measured, observed) = carry, now
            x = jnp.concatenate([jnp.multiply.outer(u, one[0]), memory, one])
            found = product(direct, x) + product(outer, jnp.tanh(product(inner, x)))
            miss = measured - found[0]
            memory = jnp.concatenate([(miss * observed)[None], found[1:]])
            return (memory, total + (1 - observed) * miss**2), None

        start = jnp.zeros_like(direct[:, 0]), 0 * one[0]
        steps = lagged_inputs, y, (jnp.arange(len(y)) < lead).astype(y.dtype)
        return jax.lax.scan(step, start, steps)[0][1] / (len(y) - lead)

    def alone(weights, *data):
        return mean_error(by_matrix, *matrices(weights), *data)

    def individuals_last(weights, *data):
        def product(matrix, x):
            return sum(matrix[:, i] * x[i] for i in range(len(x)))

        return mean_error(product, *jax.vmap(matrices, out_axes=-1)(weights), *data)

    return [jax.vmap(alone, (0, None, None)), individuals_last]
