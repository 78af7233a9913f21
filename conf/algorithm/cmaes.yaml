# @package _global_
# CMA-ES with restarts. Each generation is drawn afresh, so no selection follows.
defaults:
  - _self_
  - override /mutation: cmaes
algorithm:
  name: cmaes
  budget: {generations: 300}
