# @package _global_
# The default: evolves lags, states, units and connections, with nothing to tune.
defaults:
  - _self_
  - override /mates: nsga2
  - override /mutation: relag
  - override /crossover: graft
  - override /topology_jump: sprout
  - override /local_search: levenberg_marquardt
  - override /selection: nsga2
  - override /strategy: auto
algorithm:
  name: auto
  population: 10
  order:
    - mates
    - horizons
    - prune
    - mutation
    - states
    - crossover
    - topology_jump
    - immigrants
    - local_search
    - selection
  slots:
    horizons: {use: rehorizon}
    prune: {use: prune}
    states: {use: restate}
    immigrants: {use: immigrants}
  settings:
    prune: {share: 0.25, scored: false}
    sprout: {share: 0.6, proposals: 32, aligned: 0.35, reconnect: 0.15}
    levenberg_marquardt: {steps: 5, damping: 1.0e-4, tolerance: 1.0e-3, inherits: true}
  # The most nonlinear units of one network, and the activations to choose among.
  network: {nodes: 64, activations: [tanh, hinge, sinusoid, wavelet], density: 1.0}
  objective: {precision: float64, folds: 4}
