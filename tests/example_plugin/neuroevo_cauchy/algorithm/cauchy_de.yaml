# @package _global_
# Differential evolution's crossover and selection, on heavy-tailed mutants.
defaults:
  - de
  - _self_
  - override /mutation: cauchy
algorithm:
  name: cauchy_de
  settings:
    cauchy: {scale: 5e-2}
