# @package _global_
# Differential evolution, with Levenberg-Marquardt on every trial.
defaults:
  - debp
  - _self_
  - override /local_search: levenberg_marquardt
algorithm:
  name: delm
  population: 10
  settings:
    levenberg_marquardt: {steps: 10}
  budget: {generations: 20}
  objective: {precision: float64}
