# @package _global_
# Differential evolution: rand/1 with binomial crossover.
defaults:
  - _self_
  - override /mutation: de_rand_1
  - override /crossover: binomial
  - override /selection: greedy
algorithm:
  name: de
  # Clipping piles weights up on the bounds, which costs accuracy with many variables.
  bound_handling: reflect
  budget: {generations: 100}
