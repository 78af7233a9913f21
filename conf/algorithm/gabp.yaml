# @package _global_
# The genetic algorithm, with backprop on every child.
defaults:
  - ga
  - _self_
  - override /local_search: backprop
algorithm:
  name: gabp
