# @package _global_
# Table 1 of Subudhi, Jena and Gupta, for their five methods: neuroevo -m experiment=debp_paper
defaults:
  - override /problem: lin_lee
repeats: 30
algorithm:
  settings:
    de_rand_1: {factor: 0.6}
    binomial: {rate: 0.5}
    cxBlend: {probability: 1.0}
    mutGaussian: {indpb: 0.002}
    backprop: {rate: 0.55, steps: 10}
  budget: {generations: 100}
  network: {nodes: 21, activations: [tanh], bound: 1.0, spread: 1.0}
hydra:
  sweeper:
    params:
      algorithm: bp,ga,de,gabp,debp
