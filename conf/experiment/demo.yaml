# @package _global_
# A short comparison of six algorithms on one plant, at equal evaluations.
repeats: 10
budget: {evaluations: 5000}
hydra:
  sweeper:
    params:
      algorithm: bp,ga,de,pso,debp,delm
      problem: lin_lee
