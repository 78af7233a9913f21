# A baseline of Ismail and Jeng's Table I.
nodes: 14
activations: [sinusoid]
