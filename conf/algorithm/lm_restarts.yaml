# @package _global_
# The baseline for auto: Levenberg-Marquardt from random structures, chosen on held-out rows.
defaults:
  - _self_
  - override /local_search: levenberg_marquardt
  - override /strategy: restarts
algorithm:
  name: lm_restarts
  population: 1
  settings:
    levenberg_marquardt: {steps: 5, damping: 1.0e-4, tolerance: 1.0e-3, inherits: true}
    restarts: {patience: 2, tolerance: 0.01}
  budget: {generations: 400}
  network: {nodes: 64, activations: [tanh, hinge, sinusoid, wavelet]}
  objective: {precision: float64, folds: 4}
