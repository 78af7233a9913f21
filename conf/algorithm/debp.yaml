# @package _global_
# Differential evolution, with backprop on every trial.
defaults:
  - de
  - _self_
  - override /local_search: backprop
algorithm:
  name: debp
