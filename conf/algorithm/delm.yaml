# @package _global_
# Differential evolution, with Levenberg-Marquardt on every trial.
defaults:
  - de
  - _self_
  - override /local_search: levenberg_marquardt
algorithm:
  name: delm
  budget: {generations: 20}
  objective: {precision: float64}
