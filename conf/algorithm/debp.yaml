# @package _global_
# Differential evolution, with backprop on every trial.
defaults:
  - de
  - _self_
  - override /local_search: backprop
algorithm:
  name: debp
  # A trial must win against a parent that backprop has already refined. Short differences,
  # mostly kept whole, do little harm to it, and many steps repair the rest.
  settings:
    de_rand_1: {factor: 0.3}
    binomial: {rate: 0.9}
    backprop: {steps: 50}
  budget: {generations: 30}
  network: {spread: 0.3}
