"""The same networks in JAX, in several forms, of which the quickest is timed."""

import math

import jax
import jax.numpy as jnp

from neuroevo import Layout


def activate(name: str, s, b, a):
    match name:
        case "linear":
            return s + b
        case "tanh":
            return jnp.tanh(s + b)
        case "sigmoid":
            return jax.nn.sigmoid(s + b)
        case "sinusoid":
            return jnp.sin(s + b)
        case "wavelet":
            return (s + a) * jnp.exp(-0.5 * (s + b) ** 2)
        case "product":
            return jnp.exp(jnp.clip(s, -30, 30))


def by_matrix(matrix, x):
    return matrix @ x


def by_transposed(matrix, x):
    return (x.T @ matrix.T).T


def by_sums(matrix, x):
    """XLA fuses this with the activation, and so stores nothing between them."""
    return sum(matrix[:, i, None] * x[i] for i in range(len(x)))


def outputs(layout: Layout, weights, x, logarithms, product):
    """Outputs x rows of one network, from inputs x rows."""
    bias, inputs, biases, gains = layout.split(weights)
    y = bias[:, None]
    for i, name in enumerate(layout.activations[: layout.node_size]):
        own = slice(i, None, layout.node_size)
        s = product(inputs[own], logarithms if name == "product" else x)
        y += product(gains[own].T, activate(name, s, biases[own, :1], biases[own, 1:]))
    return y


def row_forms(layout: Layout, gradient: bool = False) -> list:
    """Functions of (weights, live weights, x, logarithms of x, y) for a whole population."""

    def form(product, most_values: float):
        """It takes as many networks at once as have that many values in their hidden layers."""

        def loss(weights, live, x, logarithms, y):
            return jnp.mean((outputs(layout, weights * live, x, logarithms, product) - y) ** 2)

        one = jax.value_and_grad(loss) if gradient else loss

        def whole(weights, live, *data):
            at_once = most_values / (layout.n_units * data[0].shape[1])
            if at_once >= len(weights):
                return jax.vmap(one, (0, 0, None, None, None))(weights, live, *data)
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
            return outputs(layout, weights, jnp.concatenate([u, past])[:, None], None, by_matrix)[
                0, 0
            ]

        return mean_error(network, first, lagged_inputs, y)

    def individuals_last(weights, lagged_inputs, first, y):
        bias, inputs, biases, gains = (part.T for part in layout.split(weights))

        def network(u, past):
            s = sum(w * x for w, x in zip(inputs, [*u, *past], strict=True))
            return bias[0] + (gains[0] * activate(layout.activations[0], s, *biases)).sum(axis=0)

        return mean_error(network, jnp.tile(first[:, None], len(weights)), lagged_inputs, y)

    return [jax.vmap(one, (0, None, None, None)), individuals_last]
