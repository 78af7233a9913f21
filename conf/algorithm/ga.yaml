# @package _global_
# A genetic algorithm of DEAP's operators, with elitism.
defaults:
  - _self_
  - override /mates: selTournament
  - override /crossover: cxBlend
  - override /mutation: mutGaussian
  - override /selection: elitism
algorithm:
  name: ga
  order: [mates, crossover, mutation, topology_jump, local_search, selection]
  budget: {generations: 100}
