# @package _global_
# PSO on the weights, a jump on the switches, and a short local search after the jump.
defaults:
  - pso
  - _self_
  - override /topology_jump: jpso
  - override /local_search: backprop
algorithm:
  name: jpso
