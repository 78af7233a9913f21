# @package _global_
# The default of minimize: a local search, CMA-ES with restarts and L-SHADE share the budget.
defaults:
  - lshade
  - _self_
  - override /local_search: quasi_newton
  - override /strategy: portfolio
algorithm:
  name: portfolio
  population: 200
  # The strategy runs local_search and cma each on its own, and the other slots together.
  order: [mates, mutation, crossover, topology_jump, selection, local_search, cma]
  slots:
    cma: {use: active_cmaes}
  settings:
    quasi_newton: {steps: 3}
  objective: {precision: float64}
