# @package _global_
# L-SHADE: differential evolution that tunes itself, on a population that shrinks.
defaults:
  - _self_
  - override /mutation: lshade
  - override /selection: shrinking
algorithm:
  name: lshade
  population: 100
  bound_handling: reflect
  budget: {evaluations: 20000}
