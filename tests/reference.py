"""Slow, obvious networks in NumPy, which the kernels are tested against."""

import numpy as np


def unit_value(activation, w, b, a, x, product_slopes):
    s = x @ w
    match activation:
        case "linear":
            return s + b
        case "tanh":
            return np.tanh(s + b)
        case "sigmoid":
            return 1 / (1 + np.exp(-(s + b)))
        case "sinusoid":
            return np.sin(s + b)
        case "wavelet":
            return (s + a) * np.exp(-((s + b) ** 2) / 2)
        case "product":
            powers = np.prod(np.maximum(1 + product_slopes * x, 1e-3) ** w, axis=-1)
            return np.clip(powers, np.exp(-30), np.exp(30))


def predict(layout, weights, mask, x, product_slopes=None):
    """One network's outputs for a row of inputs, or for rows of them."""
    n_inputs, n_outputs = layout.n_inputs, layout.n_outputs
    y = np.zeros((*x.shape[:-1], n_outputs)) + weights[:n_outputs]
    units = weights[n_outputs:].reshape(-1, n_inputs + 2 + n_outputs)
    switches = mask.reshape(-1, 1 + n_inputs)
    for activation, unit, switch in zip(layout.activations, units, switches, strict=True):
        if switch[0]:
            w, b, a = unit[:n_inputs] * switch[1:], unit[n_inputs], unit[n_inputs + 1]
            value = unit_value(activation, w, b, a, x, product_slopes)
            y += np.multiply.outer(value, unit[n_inputs + 2 :])
    return y


def free_run(network, signals, regressors, rows, restarts, fixed, basis=None):
    """The outputs at each step. `network` maps a row of regressors to a row of outputs."""
    outputs = []
    for row, restart in zip(rows, restarts, strict=True):
        if restart:
            seen = signals.copy()
        x = np.array([seen[row - lag, signal] for signal, lag in regressors])
        outputs.append(network(x if basis is None else basis @ x) + fixed[row])
        seen[row, -fixed.shape[1] :] = outputs[-1]
    return np.array(outputs)


def jacobian(function, weights, step=1e-6):
    """Values x weights, by central differences."""
    nudges = step * np.eye(len(weights))
    return np.transpose(
        [(function(weights + nudge) - function(weights - nudge)) / (2 * step) for nudge in nudges]
    )
