# @package _global_
# Does evolution pay? auto beside restarts, and without each of its operators, in the same time.
# neuroevo -m experiment=evolution, or on your own log: neuroevo fit FILE ... experiment=evolution
defaults:
  - override /problem: narendra_li
repeats: 5
budget: {seconds: 2, generations: 1000000}
algorithm:
  settings:
    auto: {effort: 100}  # so that the seconds end the search
hydra:
  sweeper:
    params:
      algorithm: >-
        auto,
        lm_restarts,
        'auto[mates=none]',
        'auto[algorithm.slots.horizons.use=none]',
        'auto[algorithm.slots.prune.use=none]',
        'auto[mutation=none]',
        'auto[algorithm.slots.states.use=none]',
        'auto[crossover=none]',
        'auto[topology_jump=none]',
        'auto[algorithm.slots.immigrants.use=none]',
        'auto[selection=selBest]'
