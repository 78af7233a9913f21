# @package _global_
# The default: searches lags, connections, activations and size, with nothing to tune.
defaults:
  - _self_
  - override /local_search: levenberg_marquardt
  - override /strategy: auto
algorithm:
  name: auto
  population: 1
  settings:
    levenberg_marquardt: {steps: 8, damping: 1.0e-4, tolerance: 1.0e-5}
  # The most nonlinear units of one network, and the activations to choose among.
  network: {nodes: 64, activations: [tanh, sinusoid, wavelet]}
  objective: {precision: float64}
