# @package _global_
# jDE: differential evolution in which each individual carries its own F and crossover rate.
defaults:
  - de
  - _self_
  - override /mutation: jde
algorithm:
  name: jde
