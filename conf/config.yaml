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
  - problem: lin_lee
  - network: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
repeats: 1  # seeds from `seed` on, each a run of its own
resume: false  # reuse finished runs and continue stopped ones
threads: null  # null: all cores, or a worker's share of them
figures: null  # figures and the MLflow model; null: for a single run, not in a sweep

hydra:
  # The job's name is the id of the sweep, so no two commands share a folder.
  run:
    dir: outputs/${hydra.job.name}
  sweep:
    dir: multirun/${hydra.job.name}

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
  states: null
objective:
  error: null
  horizon: null
  precision: null
  folds: null
