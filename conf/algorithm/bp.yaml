# @package _global_
# Backprop alone, from one random start.
defaults:
  - _self_
  - override /local_search: backprop
algorithm:
  name: bp
  population: 1
  settings:
    backprop: {steps: 30}
  budget: {generations: 100}
