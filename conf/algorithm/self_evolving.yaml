# @package _global_
# Ismail and Jeng's self-evolving network: the search chooses size, connections and activations.
defaults:
  - jpso
  - _self_
  - override /strategy: growing
algorithm:
  name: self_evolving
  population: 12
  order:
    - mates
    - mutation
    - crossover
    - topology_jump
    - reset_duplicates
    - reset_poorest
    - sprout
    - local_search
    - selection
    - prune
    - polish
  slots:
    reset_duplicates: {use: reset_duplicates, every: 3}
    reset_poorest: {use: reset_poorest, every: 3}
    # These two are not in the paper.
    sprout: {use: sprout}
    prune: {use: prune}
    # Step 6: more local search on the best particles.
    polish: {same_as: local_search, best: 2}
  settings:
    backprop: {steps: 80}
    levenberg_marquardt: {steps: 25, tolerance: 1.0e-3}
  budget: {evaluations: 300000}
  network: {nodes: 1, activations: [linear, sinusoid, sigmoid, wavelet], spread: 1.5}
  objective: {precision: float64}
