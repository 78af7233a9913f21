# @package _global_
# Levenberg-Marquardt alone, from one random start.
defaults:
  - _self_
  - override /local_search: levenberg_marquardt
algorithm:
  name: lm
  population: 1
  budget: {generations: 40}
  objective: {precision: float64}
