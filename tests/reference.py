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
        case "hinge":
            return (s + b + np.sqrt((s + b) ** 2 + 1 / 16)) / 2
        case "product":
            powers = np.prod(np.maximum(1 + product_slopes * x, 1e-3) ** w, axis=-1)
            return np.clip(powers, np.exp(-30), np.exp(30))


def predict(layout, weights, mask, x, product_slopes=None):
    """One network's outputs for a row of inputs, or for rows of them."""
    n_inputs, n_outputs = layout.n_inputs, layout.n_outputs
    y = np.zeros((*x.shape[:-1], n_outputs)) + weights[:n_outputs]
    units = weights[n_outputs:].reshape(-1, n_inputs + 2 + n_outputs)
    switches = mask.reshape(-1, 1 + n_inputs + layout.gain_switches * n_outputs)
    for activation, unit, switch in zip(layout.activations, units, switches, strict=True):
        if switch[0]:
            w, b, a = unit[:n_inputs] * switch[1 : 1 + n_inputs], unit[n_inputs], unit[n_inputs + 1]
            value = unit_value(activation, w, b, a, x, product_slopes)
            feeds = switch[1 + n_inputs :] if layout.gain_switches else 1
            y += np.multiply.outer(value, unit[n_inputs + 2 :] * feeds)
    return y


def free_run(network, signals, regressors, rows, restarts, fixed, basis=None, observed=()):
    """The outputs and next states at each step. `network` maps a row of regressors to those."""
    n_signals, n_outputs, found = signals.shape[1], fixed.shape[1], []
    for step, (row, restart) in enumerate(zip(rows, restarts, strict=True)):
        if restart:  # innovations and states start at zero
            recent = range(max(0, row - max((lag for _, lag in regressors), default=0)), row)
            seen = {(k, i): value for k in recent for i, value in enumerate(signals[k])}
        seen |= {(row, i): value for i, value in enumerate(signals[row])}
        x = np.array([seen.get((row - lag, signal), 0.0) for signal, lag in regressors])
        own = network(x if basis is None else basis @ x)
        own[:n_outputs] += fixed[row]
        found.append(own)
        passed = signals[row, -n_outputs:] if len(observed) and observed[step] else own[:n_outputs]
        channels = [*passed, *(passed - own[:n_outputs]), *own[n_outputs:]]
        seen |= {(row, n_signals - n_outputs + i): value for i, value in enumerate(channels)}
    return np.array(found)


def jacobian(function, weights, step=1e-6):
    """Values x weights, by central differences."""
    nudges = step * np.eye(len(weights))
    return np.transpose(
        [(function(weights + nudge) - function(weights - nudge)) / (2 * step) for nudge in nudges]
    )
