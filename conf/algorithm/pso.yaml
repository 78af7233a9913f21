# @package _global_
# Particle swarm optimisation.
defaults:
  - _self_
  - override /mutation: pso
  - override /selection: greedy
algorithm:
  name: pso
  budget: {generations: 100}
