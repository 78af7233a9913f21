# A baseline of Ismail and Jeng's Table I.
nodes: 12
activations: [sinusoid]
