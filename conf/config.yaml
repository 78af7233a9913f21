defaults:
  - _self_
  - mates: none
  - mutation: none
  - crossover: none
  - topology_jump: none
  - local_search: none
  - selection: none
  - strategy: single
  - algorithm: auto

seed: 0

# What every recipe starts from.
algorithm:
  name: ???
  population: 20
  bound_handling: clip
  order: [mates, mutation, crossover, topology_jump, local_search, selection]
  slots: {}
  settings: {}
  budget: {}
  network: {}
  objective: {}

# In these three sections, null leaves the choice to the recipe.
budget:
  generations: null
  evaluations: null
  seconds: null
  target: null
network:
  nodes: null
  activations: null
  bound: null
  spread: null
  density: null
objective:
  error: null
  horizon: null
  precision: null
